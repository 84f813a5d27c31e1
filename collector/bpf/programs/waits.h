/*
 * Evidence for the long sleeps of all threads. The recorder picks those that concern its target.
 *
 * A switch only notes its time. A wakeup that ends a long sleep writes what the sleeper waited for,
 * while its registers and kernel stack are still as it left them. Its own memory and the result can
 * be read only in its own context, so they follow as its system call or its page fault returns.
 * While system calls are too frequent for that hook, the memory alone follows as the thread
 * resumes.
 */
#pragma once

#include "context.h"
#include "files.h"
#include "ids.h"
#include "kernel.h"
#include "python.h"
#include "wait_rates.h"

/* A sleep of at least this length is long. With 0, all that follows is left out. */
const volatile u64 long_wait_ns = 0;
/* Whether stacks are also sampled as threads leave their CPUs. */
const volatile bool samples_departures = false;
/* The recorder, unless it is the target. */
const volatile u32 ignored_pid = 0;

#define SYSCALLS 512
enum subject { NOTHING, DESCRIPTOR, PATH_FIRST, PATH_SECOND, EPOLL, POLL, SELECT };
const volatile u8 syscall_subjects[SYSCALLS] = {};

#define PAGE_BYTES 4096
#define STACK_PAGES 7
#define KERNEL_FRAMES 64
#define POLLED_ENTRIES 64
#define SELECT_WORDS 16
#define ENOSYS 38
#define POLLIN 1
#define POLLOUT 4
#define PF_KTHREAD 0x00200000
/* A pause that begins this soon after a refused lock is that of a loop which retries. */
#define RETRY_NS 1000000
/* Of short uninterruptible sleeps, one gets evidence for about every 4 ms that they last. */
#define SHORT_SLEEP_BITS 22
enum {
    TASK_INTERRUPTIBLE = 1,
    TASK_UNINTERRUPTIBLE = 2,
    TASK_STOPPED = 4,
    TASK_TRACED = 8,
    TASK_NOLOAD = 0x400,
    TASK_FROZEN = 0x8000,
};

enum wait_kind { WAKER, WOKEN, RETURNED, DEPARTED };
enum {
    HAS_STACKS = 1,
    WILL_RETURN = 2,
    BY_INTERRUPT = 4,
    COPY_IS_FULL = 8,
    HAS_RESULT = 16,
    FROZEN_V1 = 32,
    FROZEN_V2 = 64,
    /* With these two, `waker_ids` are the sender's or the holder's. */
    STOPPED_BY_SIGNAL = 128,
    RETRIES_LOCK = 256,
    /* It also stands in for a context of interrupts. */
    UNSEEN_WAKER = 512,
};

/* src/waits.rs has the same struct. What is not used at its end is not sent. */
struct wait_record {
    u16 kind;
    u16 flags;
    s32 syscall; /* Negative outside one. */
    u64 ids;
    u64 waker_ids;
    u64 start_ns; /* 0 for a sleep from before the recording. */
    u64 end_ns;
    u64 site;
    s64 result; /* For a departure, how many it stands for; for a stop, the signal. */
    u64 arguments[4];
    u64 ip, sp, fp, lr;
    u32 cpu;
    u32 kernel_bytes;
    struct file_facts file;
    u64 kernel_stack[KERNEL_FRAMES];
    u8 user_stack[STACK_PAGES * PAGE_BYTES];
};

struct wait_cpu {
    u64 lost;
    struct rate stacks;
};

/* A thread is in a table at its kernel's id, less the upper bits. */
#define SLEEP_BITS 18
#define RETURN_BITS 16
#define RING_BYTES (8 << 20)

#define WAIT_MAP(name, map_type, entries, value_type)                                              \
    struct {                                                                                       \
        __uint(type, map_type);                                                                    \
        __uint(max_entries, entries);                                                              \
        __type(key, u32);                                                                          \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")

/* When it fell asleep, above the four upper bits of its id. 0 until it is first seen. */
WAIT_MAP(rs_sleeps, BPF_MAP_TYPE_ARRAY, 1 << SLEEP_BITS, u64);
#define AWAKE 1
/* Its id, above IN_FAULT and HAS_STACKS, while the return of its call or fault is awaited. */
#define IN_FAULT 2
WAIT_MAP(rs_returns, BPF_MAP_TYPE_ARRAY, 1 << RETURN_BITS, u32);
WAIT_MAP(rs_wait_cpus, BPF_MAP_TYPE_PERCPU_ARRAY, 1, struct wait_cpu);
/* The scheduler's hooks run with interrupts off, and share one. Each other hook has its own. */
enum hook { IN_SCHEDULER, ON_RETURN, ON_RESUME, ON_FAULT, HOOKS };
WAIT_MAP(rs_wait_drafts, BPF_MAP_TYPE_PERCPU_ARRAY, HOOKS, struct wait_record);

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_BYTES);
} rs_waits SEC(".maps");

static __always_inline struct wait_cpu *wait_cpu(void)
{
    u32 only = 0;

    return bpf_map_lookup_elem(&rs_wait_cpus, &only);
}

/* The odd factors keep neighbouring threads out of each other's cache lines. */
static __always_inline u64 *sleep_of(u32 tid)
{
    u32 index = tid * 73 & ((1 << SLEEP_BITS) - 1);

    return bpf_map_lookup_elem(&rs_sleeps, &index);
}

static __always_inline u32 *return_of(u32 tid)
{
    u32 index = tid * 73 & ((1 << RETURN_BITS) - 1);

    return bpf_map_lookup_elem(&rs_returns, &index);
}

/* While the reader is behind, stacks are left out first, so that the waits themselves still fit. */
static __always_inline bool ring_is_over(u64 bytes)
{
    return bpf_ringbuf_query(&rs_waits, BPF_RB_AVAIL_DATA) > bytes;
}

static __always_inline struct wait_record *draft(u32 which, enum wait_kind kind, u64 ids)
{
    struct wait_record *record = bpf_map_lookup_elem(&rs_wait_drafts, &which);

    if (record) {
        __builtin_memset(record, 0, offsetof(struct wait_record, file.name));
        record->kind = kind;
        record->ids = ids;
        record->syscall = -1;
        record->cpu = bpf_get_smp_processor_id();
    }
    return record;
}

/* A word of struct pt_regs, whose layout is part of each architecture's ABI. */
static __always_inline u64 saved(void *registers, u32 on_x86, u32 on_arm64)
{
    u64 value = 0;

    bpf_probe_read_kernel(&value, sizeof value, (u64 *)registers + (is_x86 ? on_x86 : on_arm64));
    return value;
}

#define SAVED_IP(registers) saved(registers, 16, 32)
#define SAVED_SP(registers) saved(registers, 19, 31)
#define SAVED_SYSCALL(registers) ((s32)saved(registers, 15, 35))

static __always_inline bool is_kernel_thread(struct task_struct *task)
{
    return task->flags & PF_KTHREAD;
}

static __noinline void read_registers(struct wait_record *record, void *registers)
{
    record->ip = SAVED_IP(registers);
    record->sp = SAVED_SP(registers);
    record->fp = saved(registers, 4, 29);
    record->lr = is_x86 ? 0 : saved(registers, 0, 30);
    record->arguments[0] = saved(registers, 14, 34);
    record->arguments[1] = saved(registers, 13, 1);
    record->arguments[2] = saved(registers, 12, 2);
    record->arguments[3] = saved(registers, 7, 3);
    /* A 32-bit program numbers its calls differently. */
    record->syscall = record->sp >> 32 ? SAVED_SYSCALL(registers) : -1;
}

static __always_inline enum subject subject_of(struct wait_record *record)
{
    u64 number = (u32)record->syscall;

    barrier_var(number);
    return number < SYSCALLS ? syscall_subjects[number] : NOTHING;
}

/* Sends the record, and with `with_user_stack` the current thread's memory from `sp` up. */
__noinline int send_wait(struct wait_record *record, u64 with_user_stack)
{
    if (!record)
        return 0;

    u64 len = offsetof(struct wait_record, file.name) + record->file.name_bytes;

    if (with_user_stack && ring_is_over(RING_BYTES / 4 * 3))
        with_user_stack = false;
    if (record->kernel_bytes || with_user_stack)
        len = offsetof(struct wait_record, user_stack);
    if (with_user_stack) {
        u64 skipped = record->sp & (PAGE_BYTES - 1), page = record->sp - skipped;
        u64 first = PAGE_BYTES - skipped;

        python_send_stack(PYTHON_OF_WAIT, record->sp);
        /* A page at a time, since a read fails as a whole at the top of the stack. */
        barrier_var(first);
        if (first > PAGE_BYTES ||
            bpf_probe_read_user(record->user_stack, first, (void *)record->sp))
            goto send;
        len += first;
        for (u64 i = 0; i < STACK_PAGES - 1; i++) {
            page += PAGE_BYTES;
            if (bpf_probe_read_user(record->user_stack + first + i * PAGE_BYTES, PAGE_BYTES,
                                    (void *)page))
                goto send;
            len += PAGE_BYTES;
        }
        record->flags |= COPY_IS_FULL;
    }
send:;
    bool is_filling = ring_is_over(RING_BYTES / 8);
    struct wait_cpu *cpu = wait_cpu();

    barrier_var(len);
    if (len <= sizeof *record && cpu &&
        bpf_ringbuf_output(&rs_waits, record, len,
                           is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
        __sync_fetch_and_add(&cpu->lost, 1);
    return 0;
}

static __always_inline void take_own_kernel_stack(void *context, struct wait_record *record)
{
    long len = bpf_get_stack(context, record->kernel_stack, sizeof record->kernel_stack, 0);

    record->kernel_bytes = len > 0 ? len : 0;
}

/* The workers of one pool have the same instruction and depth of stack, in different stacks. */
static __always_inline u64 site_of(u64 ip, u64 sp, u32 syscall)
{
    return mix(mix(ip, sp & (PAGE_BYTES - 1)), syscall);
}

static __noinline void send_departure(void *context, struct task_struct *task, u32 state,
                                      u64 now_ns)
{
    void *registers = (void *)bpf_task_pt_regs(task);
    s32 syscall = SAVED_SYSCALL(registers);
    struct wait_cpu *cpu = wait_cpu();
    bool is_optional = !samples_departures && !(state & (TASK_STOPPED | TASK_TRACED));

    /* Without a return to wait for, the stack has to be taken before the sleep. */
    if (!cpu || (is_optional && syscall >= 0))
        return;

    u64 site = state && syscall >= 0 ? site_of(SAVED_IP(registers), SAVED_SP(registers), syscall)
                                     : mix(task->tgid, state);
    u64 weight = pick_departure(site, now_ns);

    if (!weight || ring_is_over(RING_BYTES / 2) ||
        (is_optional && count_in_second(&cpu->stacks, now_ns) > CPU_STACKS))
        return;

    struct wait_record *record = draft(IN_SCHEDULER, DEPARTED, local_ids(task));

    if (!record || !record->ids || record->ids >> 32 == ignored_pid)
        return;
    record->start_ns = now_ns;
    record->result = weight;
    read_registers(record, registers);
    if (samples_departures)
        take_own_kernel_stack(context, record);
    send_wait(record, true);
}

/* `state` is 0 for a thread that stays runnable. */
static __always_inline void waits_on_switch(void *context, struct task_struct *prev, u32 state,
                                            struct task_struct *next, u64 now_ns)
{
    if (!long_wait_ns)
        return;

    u32 prev_tid = prev->pid, next_tid = next->pid;
    u64 *sleep;

    if (state && (sleep = sleep_of(prev_tid)))
        *sleep = now_ns << 4 | prev_tid >> SLEEP_BITS;
    if (next_tid && (sleep = sleep_of(next_tid)))
        *sleep = AWAKE;
    if ((samples_departures || (state && !(state & TASK_INTERRUPTIBLE))) &&
        !is_kernel_thread(prev) && !prev->exit_state)
        send_departure(context, prev, state, now_ns);
}

static __always_inline void send_waker(void *context, u64 sleeper_ids, u64 waker_ids, u64 now_ns)
{
    struct task_struct *current = bpf_get_current_task_btf();
    struct wait_record *record = draft(IN_SCHEDULER, WAKER, sleeper_ids);
    bool has_user_stack = waker_ids && !is_kernel_thread(current);

    if (!record)
        return;
    record->end_ns = now_ns;
    if (has_user_stack)
        read_registers(record, (void *)bpf_task_pt_regs(current));
    take_own_kernel_stack(context, record);
    send_wait(record, has_user_stack);
}

/* What the thread's state and the notes tell of a sleep on no descriptor. */
static __always_inline void add_circumstances(struct wait_record *record, struct task_struct *task,
                                              u32 state)
{
    struct note *note;

    if (state & TASK_FROZEN) {
        record->flags |= FROZEN_V1;
    } else if (state & TASK_STOPPED && (note = note_of(STOP_SIGNAL, task->tgid))) {
        record->flags |= STOPPED_BY_SIGNAL;
        record->waker_ids = note->who;
        record->result = note->what;
    } else if (record->syscall < 0) {
        if (state & TASK_INTERRUPTIBLE && bpf_core_field_exists(task->frozen) &&
            BPF_CORE_READ_BITFIELD_PROBED(task, frozen))
            record->flags |= FROZEN_V2;
    } else if (record->flags & BY_INTERRUPT && !(state & TASK_UNINTERRUPTIBLE) &&
               (note = note_of(REFUSED_LOCK, task->pid)) &&
               record->start_ns - note->time_ns < RETRY_NS) {
        record->flags |= RETRIES_LOCK;
        record->waker_ids = note->who;
        describe_file((u64)file_of(task, note->what), &record->file);
    }
}

static __noinline void send_woken(void *context, struct task_struct *task, u64 start_ns, u64 now_ns,
                                  u32 interrupts)
{
    struct task_struct *current = bpf_get_current_task_btf();
    struct wait_cpu *cpu = wait_cpu();
    u32 state = task->__state, tid = task->pid;
    bool has_user = !is_kernel_thread(task);
    u64 ids = local_ids(task);

    /* A kernel thread sleeps in these two ways while it has no work. */
    if (!cpu || !ids || ids >> 32 == ignored_pid || tid == (u32)current->pid ||
        (!has_user && state & (TASK_INTERRUPTIBLE | TASK_NOLOAD)))
        return;

    void *registers = (void *)bpf_task_pt_regs(task);
    bool is_by_thread = !interrupts;
    u64 waker_ids = is_by_thread ? local_ids(current) : 0;
    u64 site = has_user
                   ? site_of(SAVED_IP(registers), SAVED_SP(registers), SAVED_SYSCALL(registers))
                   : mix(tid, 0);
    bool has_stacks = deserves_stacks(mix(site, state), task->tgid, now_ns - start_ns, now_ns,
                                      ring_is_over(RING_BYTES / 2) ? NULL : &cpu->stacks);

    if (has_stacks && interrupts != UNSEEN_WAKER && (waker_ids || !is_by_thread))
        send_waker(context, ids, waker_ids, now_ns);

    struct wait_record *record = draft(IN_SCHEDULER, WOKEN, ids);

    if (!record)
        return;
    record->waker_ids = waker_ids;
    record->start_ns = start_ns;
    record->end_ns = now_ns;
    record->site = mix(mix(site, state), task->tgid);
    record->flags = (has_stacks ? HAS_STACKS : 0) | (is_by_thread ? 0 : BY_INTERRUPT) |
                    (interrupts & UNSEEN_WAKER);
    if (has_user)
        read_registers(record, registers);
    /* It was stopped or frozen on its way out of a call. x86 has -ENOSYS in place of a result. */
    if (state & (TASK_STOPPED | TASK_TRACED) || (is_x86 && (s64)saved(registers, 10, 0) != -ENOSYS))
        record->syscall = -1;

    enum subject subject = subject_of(record);
    u32 *awaited = return_of(tid);

    if (subject == DESCRIPTOR || subject == EPOLL) {
        struct file *file = file_of(task, record->arguments[0]);

        if (file && subject == EPOLL)
            file = epoll_member(file, &record->file.polled_events);
        describe_file((u64)file, &record->file);
    }
    if (has_user && (!record->file.mode || state & TASK_FROZEN))
        add_circumstances(record, task, state);
    if (awaited && has_user && (record->syscall >= 0 || state & TASK_UNINTERRUPTIBLE)) {
        u32 mark = tid << 2 | (record->syscall < 0 ? IN_FAULT : 0);

        *awaited = ((*awaited & ~HAS_STACKS) == mark ? *awaited : mark) | has_stacks;
        record->flags |= WILL_RETURN;
    }
    if (has_stacks) {
        long len = bpf_get_task_stack(task, record->kernel_stack, sizeof record->kernel_stack, 0);

        record->kernel_bytes = len > 0 ? len : 0;
    }
    send_wait(record, false);
}

static __always_inline void waits_on_waking(void *context, struct task_struct *task, u64 now_ns,
                                            u32 interrupts)
{
    u32 tid = task->pid;
    u64 *sleep = long_wait_ns ? sleep_of(tid) : NULL;

    if (!sleep)
        return;

    u64 noted = *sleep, start_ns = noted >> 4;

    if (noted == AWAKE || (noted && (noted & 15) != tid >> SLEEP_BITS))
        return;
    *sleep = AWAKE;

    s64 slept_ns = now_ns - start_ns;

    if (slept_ns >= (s64)long_wait_ns ||
        ((task->__state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE &&
         (s64)(mix(now_ns, 0) >> (64 - SHORT_SLEEP_BITS)) < slept_ns))
        send_woken(context, task, start_ns, now_ns, interrupts);
}

/* The first descriptor that `poll` found ready, or the only one that it was given. */
static __always_inline s32 polled(struct wait_record *record, bool has_returned)
{
    if (!has_returned && record->arguments[1] != 1)
        return -1;
    for (u64 i = 0; i < POLLED_ENTRIES && i < record->arguments[1]; i++) {
        struct {
            s32 fd;
            u16 events, ready;
        } entry;

        if (bpf_probe_read_user(&entry, sizeof entry, (u64 *)record->arguments[0] + i))
            break;
        if (entry.ready || record->arguments[1] == 1) {
            record->file.polled_events =
                has_returned && entry.ready ? entry.ready & entry.events : entry.events;
            return entry.fd;
        }
    }
    return -1;
}

/* The lowest descriptor in a set that `select` returned, or the only one that it was given. */
static __always_inline s32 selected(struct wait_record *record, u64 set, u32 events,
                                    bool has_returned)
{
    for (u64 i = 0; i < SELECT_WORDS && i * 64 < (u32)record->arguments[0]; i++) {
        u64 word = 0;

        bpf_probe_read_user(&word, sizeof word, (u64 *)set + i);
        if (word) {
            if (!has_returned && word & (word - 1))
                break;
            record->file.polled_events = events;
            return i * 64 + log2(word & -word);
        }
    }
    return -1;
}

static __noinline void send_returned(u32 hook, s64 result, bool has_stacks)
{
    struct task_struct *current = bpf_get_current_task_btf();
    struct wait_record *record = draft(hook, RETURNED, local_ids(current));
    bool has_returned = hook == ON_RETURN;
    s32 fd = -1;

    if (!record)
        return;
    record->result = result;
    record->flags = has_returned ? HAS_RESULT : 0;
    read_registers(record, (void *)bpf_task_pt_regs(current));

    enum subject subject = subject_of(record);

    if (subject == PATH_FIRST || subject == PATH_SECOND) {
        u64 path = subject == PATH_FIRST ? record->arguments[0] : record->arguments[1];
        long len = bpf_probe_read_user_str(record->file.name, MAX_PATH_BYTES, (void *)path);

        record->file.name_bytes = len > 0 ? len : 0;
    } else if (subject == POLL) {
        fd = polled(record, has_returned);
    } else if (subject == SELECT && (result > 0 || !has_returned)) {
        fd = selected(record, record->arguments[1], POLLIN, has_returned);
        if (fd < 0)
            fd = selected(record, record->arguments[2], POLLOUT, has_returned);
    }
    if (fd >= 0)
        describe_file((u64)file_of(current, fd), &record->file);
    send_wait(record, has_stacks);
}

/* Whether the current thread's return is awaited, which it then is no longer. */
static __always_inline bool take_awaited(u32 in_fault, bool *has_stacks)
{
    u32 tid = bpf_get_current_task_btf()->pid;
    u32 *awaited = return_of(tid);

    /* The idle task's id, 0, would match an empty entry. */
    if (!tid || !awaited || (*awaited & ~HAS_STACKS) != (tid << 2 | in_fault))
        return false;
    *has_stacks = *awaited & HAS_STACKS;
    *awaited = 0;
    return true;
}

static __always_inline void waits_on_return(enum hook hook, s64 result)
{
    bool has_stacks;

    if (take_awaited(0, &has_stacks))
        send_returned(hook, result, has_stacks);
}

static long take_mapped_file(struct task_struct *task, struct vm_area_struct *area, u64 *file)
{
    (void)task;
    *file = (u64)BPF_CORE_READ(area, vm_file);
    return 0;
}

static __always_inline void waits_on_major_fault(u64 address)
{
    struct task_struct *current = bpf_get_current_task_btf();
    struct wait_record *record;
    bool has_stacks;
    u64 file = 0;

    if (!take_awaited(IN_FAULT, &has_stacks))
        return;
    bpf_find_vma(current, address, take_mapped_file, &file, 0);
    if (!(record = draft(ON_FAULT, RETURNED, local_ids(current))))
        return;
    read_registers(record, (void *)bpf_task_pt_regs(current));
    record->syscall = -1;
    describe_file(file, &record->file);
    send_wait(record, has_stacks);
}

/* An empty record, which has the reader look at how frequent system calls are. */
static __always_inline void wake_wait_reader(void)
{
    u64 nothing = 0;

    bpf_ringbuf_output(&rs_waits, &nothing, sizeof nothing, BPF_RB_FORCE_WAKEUP);
}
