/*
 * The Python frames of the current thread, read at the moment at which its native stack is taken.
 *
 * A code object is described when it is first met, so that its names outlast it and its process.
 * collector/stacks/src/python has the layouts, and makes the same walk from outside.
 */
#pragma once

#include "context.h"
#include "ids.h"
#include "kernel.h"
#include "wait_rates.h"

#define PYTHON_PROCESSES 4096
#define PYTHON_THREADS 2048
#define PYTHON_FRAMES 512
#define PYTHON_NAME_BYTES 256
#define PYTHON_FILE_BYTES 512
#define PYTHON_LINES_BYTES 16384
/* On one CPU, so many programs can interrupt each other. */
#define PYTHON_DRAFTS 4
#define PYTHON_THREAD_BITS 12
#define PYTHON_CODE_BITS 15
/* A code object is described anew every 17 s, so that the recorder can forget it. */
#define PYTHON_EPOCH_BITS 34
/* The position of a frame that stands for an entry from C. Its key is an address on the C stack. */
#define PYTHON_ENTRY 0x7fffffff
/* From 3.12 on, the frames of this owner and of higher ones are such entries. */
#define PYTHON_OWNED_BY_C 3

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct thread_struct___x86 {
    unsigned long fsbase;
};

struct task_struct___x86 {
    struct thread_struct___x86 thread;
};

struct thread_struct___arm64 {
    struct {
        unsigned long tp_value;
    } uw;
};

struct task_struct___arm64 {
    struct thread_struct___arm64 thread;
};

#pragma clang attribute pop

/* `Interpreter` in collector/stacks/src/python_layout.rs. */
struct python_interpreter {
    u64 head;
    u16 minor;
    u16 interpreter_next, interpreter_threads;
    u16 thread_next, thread_id, thread_frame;
    u16 frame_bytes, frame_previous, frame_code, frame_position, frame_owner;
    u16 code_bytes, code_name, code_file, code_lines, code_first_line, code_instructions;
    u16 object_bytes, text_kind_bit, ascii_bytes;
};

enum python_kind { PYTHON_OF_WAIT, PYTHON_OF_SAMPLE, PYTHON_CODE };

/* src/python.rs has the same two structs. What is not used at their end is not sent. */
struct python_stack {
    u32 kind;
    u32 count;
    u64 ids;
    u64 time_ns;
    u64 sp;
    struct {
        u64 key;
        s64 position;
    } frames[PYTHON_FRAMES];
};

struct python_code {
    u32 kind;
    u32 first_line;
    u64 ids;
    u64 key;
    u64 address;
    /* The length in bytes above two bits for the width of a character; negative if unreadable. */
    s32 name_size, file_size;
    s64 lines_bytes;
    u8 name[PYTHON_NAME_BYTES];
    u8 file[PYTHON_FILE_BYTES];
    u8 lines[PYTHON_LINES_BYTES];
};

struct python_draft {
    u64 is_taken;
    struct python_interpreter layout;
    u64 thread_pointer, interpreter, thread, c_frame, frame;
    u8 object[256 + 8];
    struct python_stack stack;
    struct python_code code;
};

#define PYTHON_MAP(name, map_type, entries, value_type)                                            \
    struct {                                                                                       \
        __uint(type, map_type);                                                                    \
        __uint(max_entries, entries);                                                              \
        __type(key, u32);                                                                          \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")

PYTHON_MAP(rs_pythons, BPF_MAP_TYPE_HASH, PYTHON_PROCESSES, struct python_interpreter);
PYTHON_MAP(rs_py_drafts, BPF_MAP_TYPE_PERCPU_ARRAY, PYTHON_DRAFTS, struct python_draft);
/* Caches: a thread's state by the low bits of its id, and the keys of the code that was sent. */
PYTHON_MAP(rs_py_threads, BPF_MAP_TYPE_ARRAY, 1 << PYTHON_THREAD_BITS, u64);
PYTHON_MAP(rs_py_codes, BPF_MAP_TYPE_ARRAY, 1 << PYTHON_CODE_BITS, u64);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 20);
} rs_py_stacks SEC(".maps");

#define PYTHON_FIELD(draft, type, field) (*(type *)(draft->object + (u8)draft->layout.field))

/* 0 if it cannot be read. */
static __always_inline u64 user_word(u64 address)
{
    u64 word;

    bpf_probe_read_user(&word, sizeof word, (void *)address);
    return word;
}

/* Sets the draft's innermost frame, if this is a state of the current thread that has one. */
static __noinline bool python_enter_thread(struct python_draft *draft, u64 thread)
{
    /* A pthread_t is the thread pointer on x86, and lies just below it on arm64. */
    if (draft->thread_pointer - user_word(thread + draft->layout.thread_id) >= 4096)
        return false;
    draft->frame = user_word(thread + draft->layout.thread_frame);
    draft->c_frame = draft->frame;
    if (draft->layout.minor == 11)
        draft->frame = user_word(draft->c_frame + 8);
    else if (draft->layout.minor == 12)
        draft->frame = user_word(draft->c_frame);
    return draft->frame;
}

static long python_try_thread(u32 index __attribute__((unused)), struct python_draft **context)
{
    struct python_draft *draft = *context;

    if (draft->thread) {
        if (python_enter_thread(draft, draft->thread))
            return 1;
        draft->thread = user_word(draft->thread + draft->layout.thread_next);
        return 0;
    }
    if (!draft->interpreter)
        return 1;
    draft->thread = user_word(draft->interpreter + draft->layout.interpreter_threads);
    draft->interpreter = user_word(draft->interpreter + draft->layout.interpreter_next);
    return 0;
}

/* Copies the start of a compact str, and returns its size. `max_bytes` is a power of two. */
static __always_inline s32 python_text(struct python_draft *draft, u64 text, u8 *to, u64 max_bytes)
{
    enum { ASCII = 16, UTF8_FIELDS_BYTES = 16 };
    struct python_interpreter *layout = &draft->layout;
    u64 state = user_word(text + layout->object_bytes + 16) >> (layout->text_kind_bit & 31);
    u64 width_bits = (state & 7) / 2, len = user_word(text + layout->object_bytes) << width_bits;
    u64 data = text + layout->ascii_bytes;

    if (!(state & ASCII))
        data += UTF8_FIELDS_BYTES + (layout->minor < 12) * 8;
    len = len < max_bytes ? len : max_bytes - 4;
    barrier_var(len);
    len &= max_bytes - 1;
    return !(state & 7) || bpf_probe_read_user(to, len, (void *)data) ? -1 : len << 2 | width_bits;
}

/* The draft's `object` holds the code object. Returns 0 if it was sent. */
__noinline int python_send_code(struct python_draft *draft, u64 address, u64 key)
{
    if (!draft)
        return 1;

    struct python_code *code = &draft->code;
    u64 lines = PYTHON_FIELD(draft, u64, code_lines) + draft->layout.object_bytes;
    u64 len = user_word(lines);

    code->kind = PYTHON_CODE;
    code->first_line = PYTHON_FIELD(draft, u32, code_first_line);
    code->ids = draft->stack.ids;
    code->key = key;
    code->address = address;
    code->name_size =
        python_text(draft, PYTHON_FIELD(draft, u64, code_name), code->name, PYTHON_NAME_BYTES);
    code->file_size =
        python_text(draft, PYTHON_FIELD(draft, u64, code_file), code->file, PYTHON_FILE_BYTES);
    code->lines_bytes = len;
    len = len < PYTHON_LINES_BYTES ? len : 0;
    barrier_var(len);
    len &= PYTHON_LINES_BYTES - 1;
    if (!len || bpf_probe_read_user(code->lines, len, (void *)lines + 16))
        code->lines_bytes = -1;
    return bpf_ringbuf_output(&rs_py_stacks, code, offsetof(struct python_code, lines) + len,
                              BPF_RB_NO_WAKEUP);
}

static __always_inline void python_push(struct python_draft *draft, u64 key, s32 position)
{
    u64 count = draft->stack.count;

    barrier_var(count);
    if (count < PYTHON_FRAMES) {
        draft->stack.frames[count].key = key;
        draft->stack.frames[count].position = position;
        draft->stack.count++;
    }
}

/* Moves to the caller. Returns 1 if there is none. */
__noinline int python_step(struct python_draft *draft)
{
    if (!draft || !draft->frame || draft->stack.count >= PYTHON_FRAMES)
        return 1;

    u64 frame = draft->frame, minor = draft->layout.minor;

    if (bpf_probe_read_user(draft->object, (u8)draft->layout.frame_bytes, (void *)frame))
        return 1;

    /* From 3.14 on, the low bits of a reference are tags. */
    u64 code = PYTHON_FIELD(draft, u64, frame_code) & ~7ull;
    u64 position = PYTHON_FIELD(draft, u64, frame_position);
    u8 owner = PYTHON_FIELD(draft, u8, frame_owner);

    draft->frame = PYTHON_FIELD(draft, u64, frame_previous);
    if (minor >= 12 && owner >= PYTHON_OWNED_BY_C) {
        python_push(draft, frame, PYTHON_ENTRY);
        return 0;
    }
    if (bpf_probe_read_user(draft->object, (u8)draft->layout.code_bytes, (void *)code))
        return 1;

    /* An address is soon used again, but hardly with all the same parts. */
    u64 key = mix(mix(draft->stack.ids >> 32, draft->stack.time_ns >> PYTHON_EPOCH_BITS), code);

    key = mix(mix(key, PYTHON_FIELD(draft, u64, code_name)), PYTHON_FIELD(draft, u64, code_file));
    key = mix(key, PYTHON_FIELD(draft, u64, code_lines));
    key = mix(key, PYTHON_FIELD(draft, u32, code_first_line));

    u32 index = mix(key, 0) >> (64 - PYTHON_CODE_BITS);
    u64 *sent = bpf_map_lookup_elem(&rs_py_codes, &index);

    if (sent && *sent != key && !python_send_code(draft, code, key))
        *sent = key;
    if (minor >= 11)
        position -= code + draft->layout.code_instructions;
    python_push(draft, key, position);
    /* In 3.11 the field says whether C called this frame. */
    if (minor == 11 && owner) {
        python_push(draft, draft->c_frame, PYTHON_ENTRY);
        draft->c_frame = user_word(draft->c_frame + 16);
    }
    return 0;
}

static long python_next_frame(u32 index __attribute__((unused)), struct python_draft **context)
{
    return python_step(*context) ? 1 : 0;
}

static __always_inline struct python_draft *python_take_draft(void)
{
#pragma unroll
    for (u32 index = 0; index < PYTHON_DRAFTS; index++) {
        u32 key = index;
        struct python_draft *draft = bpf_map_lookup_elem(&rs_py_drafts, &key);

        if (draft && !__sync_lock_test_and_set(&draft->is_taken, 1))
            return draft;
    }
    return NULL;
}

/* Sends the Python frames of the current thread, if its process is known to have any. */
__noinline int python_send_stack(u32 kind, u64 sp)
{
    struct task_struct *task = bpf_get_current_task_btf();
    u64 ids = local_ids(task);
    u32 pid = ids >> 32, slot = ids & ((1 << PYTHON_THREAD_BITS) - 1);
    struct python_interpreter *layout = bpf_map_lookup_elem(&rs_pythons, &pid);

    if (!layout)
        return 0;

    u64 *thread = bpf_map_lookup_elem(&rs_py_threads, &slot);
    struct python_draft *draft = thread ? python_take_draft() : NULL, *context = draft;

    if (!draft)
        return 0;
    draft->layout = *layout;
    draft->stack.kind = kind;
    draft->stack.count = 0;
    draft->stack.ids = ids;
    draft->stack.time_ns = bpf_ktime_get_ns();
    draft->stack.sp = sp;
    draft->thread_pointer =
        is_x86 ? BPF_CORE_READ((struct task_struct___x86 *)task, thread.fsbase)
               : BPF_CORE_READ((struct task_struct___arm64 *)task, thread.uw.tp_value);
    draft->frame = draft->thread = 0;
    if (!python_enter_thread(draft, *thread)) {
        draft->interpreter = user_word(layout->head);
        bpf_loop(PYTHON_THREADS, python_try_thread, &context, 0);
        *thread = draft->thread;
    }
    bpf_loop(PYTHON_FRAMES, python_next_frame, &context, 0);

    u64 len = offsetof(struct python_stack, frames) + draft->stack.count * 16ull;

    barrier_var(len);
    if (len <= sizeof draft->stack)
        bpf_ringbuf_output(&rs_py_stacks, &draft->stack, len, BPF_RB_NO_WAKEUP);
    draft->is_taken = 0;
    return 0;
}

/* Joins the sampled events once a Python process has turned up. With 1, the sample is kept. */
SEC("perf_event")
int rs_py_sample(void)
{
    python_send_stack(PYTHON_OF_SAMPLE, 0);
    return 1;
}
