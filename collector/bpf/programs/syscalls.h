/*
 * The entries and returns of the target's system calls. The recorder pairs them.
 *
 * A descriptor's path or addresses are sent once, under a key that later calls repeat.
 */
#pragma once

#include "files.h"
#include "ring.h"
#include "target.h"
#include "wait_rates.h"

#define CALL_NUMBERS 512
#define FILE_KEYS (1 << 14)

/* Where a call names its resource. src/target.rs has the same enum. */
enum call_resource {
    CALL_SKIPPED,
    CALL_PLAIN,
    CALL_DESCRIPTOR,
    CALL_DESCRIPTOR_AFTER,
    CALL_PATH_FIRST,
    CALL_PATH_SECOND,
    CALL_PROGRAM,
};
const volatile u8 call_resources[CALL_NUMBERS] = {};
/* What becomes of the calls that have no place in that table. */
const volatile u8 other_calls = CALL_SKIPPED;

enum call_edge { CALL_ENTERED, CALL_RETURNED, CALL_FILE };
#define IS_32_BIT (1 << 15)
#define RT_SIGRETURN (is_x86 ? 15 : 139)

/* src/target_records.rs has the same struct. A path or a `struct file_facts` may follow it. */
struct call_head {
    u64 time_ns;
    u64 ids;
    u64 value; /* The key of an entry's file, or 0; the result of a return; the key of a file. */
    u16 edge;
    u16 number;
    u32 losses; /* Of the ring, so far. */
};

struct call_record {
    struct call_head head;
    union {
        char path[MAX_PATH_BYTES];
        struct file_facts file;
    };
};

TARGET_RING(rs_syscalls);
/* One for entries and one for returns. */
TARGET_ARRAY(rs_call_drafts, BPF_MAP_TYPE_PERCPU_ARRAY, 2, struct call_record);
/* The keys that were sent. */
TARGET_ARRAY(rs_file_keys, BPF_MAP_TYPE_ARRAY, 1, u64);

/* Words of struct pt_regs, whose layout is part of each architecture's ABI. */
static __always_inline u64 register_at(void *registers, u32 on_x86, u32 on_arm64)
{
    u64 value = 0;
    bpf_probe_read_kernel(&value, sizeof value, (u64 *)registers + (is_x86 ? on_x86 : on_arm64));
    return value;
}

#define FIRST_ARGUMENT(registers) register_at(registers, 14, 34)
#define SECOND_ARGUMENT(registers) register_at(registers, 13, 1)
#define CALL_NUMBER(registers) ((s32)register_at(registers, 15, 35))

static __always_inline bool is_32_bit(void *registers)
{
    u64 mode = register_at(registers, 17, 33);
    return is_x86 ? (u16)mode == 0x23 : mode & 0x10;
}

static __always_inline enum call_resource resource_of_call(u64 number)
{
    barrier_var(number);
    return number < CALL_NUMBERS ? call_resources[number] : other_calls;
}

/* It changes with whatever would change the description, but for the renaming of a directory. */
static __always_inline u64 key_of_file(struct file *file)
{
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    struct dentry *entry = BPF_CORE_READ(file, f_path.dentry);
    u64 key = mix((u64)entry, BPF_CORE_READ(inode, i_ino)), detail = 0;
    if ((BPF_CORE_READ(inode, i_mode) & S_IFMT) == S_IFSOCK) {
        struct socket *socket = BPF_CORE_READ(file, private_data);
        struct sock_common *common = (void *)BPF_CORE_READ(socket, sk);
        /* Both ports. */
        bpf_core_read(&detail, 4, &common->skc_dport);
        detail = detail << 8 | BPF_CORE_READ(common, skc_state);
    } else {
        /* The name's hash and length. */
        bpf_core_read(&detail, 8, &entry->d_name);
        key = mix(key, (u64)BPF_CORE_READ(entry, d_parent));
    }
    return mix(mix(key, detail), 0) | 1;
}

/* Returns the key, or 0. With `is_forced` the file is sent for the thread's present call. */
static __noinline u64 send_file(struct call_record *record, u32 fd, bool is_forced)
{
    struct file *file = file_of(bpf_get_current_task_btf(), fd);
    if (!file)
        return 0;
    u64 key = key_of_file(file);
    u32 index = key >> 32 & (FILE_KEYS - 1);
    u64 *sent = bpf_map_lookup_elem(&rs_file_keys, &index);
    if (!sent || (*sent == key && !is_forced))
        return key;
    __builtin_memset(&record->file, 0, offsetof(struct file_facts, name));
    describe_file((u64)file, &record->file);
    record->head.edge = CALL_FILE;
    record->head.value = is_forced ? 0 : key;
    u64 len = offsetof(struct call_record, file.name) + record->file.name_bytes;
    barrier_var(len);
    if (len <= sizeof *record && send_record(&rs_syscalls, record, len) && !is_forced)
        *sent = key;
    return key;
}

static __always_inline u64 read_path(struct call_record *record, u64 address)
{
    long len = bpf_probe_read_user_str(record->path, sizeof record->path, (void *)address);
    return len > 1 ? len : 0;
}

static __always_inline int on_call(enum call_edge edge, void *registers, s64 number_or_result)
{
    u64 ids = local_ids(bpf_get_current_task_btf());
    u64 *is_on = target_word(CALLS_ARE_ON);
    if (!is_member(ids) || !is_on || !*is_on)
        return 0;
    /* A call that restores a signal's context has forgotten its number by its return. */
    u64 number = (u16)(edge == CALL_ENTERED ? number_or_result : CALL_NUMBER(registers));
    if (is_32_bit(registers))
        number |= IS_32_BIT;
    enum call_resource resource = resource_of_call(number == 0xffff ? RT_SIGRETURN : number);
    u32 which = edge;
    struct call_record *record = bpf_map_lookup_elem(&rs_call_drafts, &which);
    u64 *losses = losses_of(SYSCALL_RING), path_bytes = 0, value = number_or_result;
    if (resource == CALL_SKIPPED || !record || !losses)
        return 0;

    record->head.ids = ids;
    if (edge == CALL_ENTERED) {
        value = resource == CALL_DESCRIPTOR ? send_file(record, FIRST_ARGUMENT(registers), 0) : 0;
        if (resource == CALL_PROGRAM)
            path_bytes = read_path(record, FIRST_ARGUMENT(registers));
        record->head.time_ns = bpf_ktime_get_ns();
    } else {
        record->head.time_ns = bpf_ktime_get_ns();
        /* Only now is a path sure to be in memory. An empty one stands for the descriptor. */
        if (resource == CALL_PATH_FIRST)
            path_bytes = read_path(record, FIRST_ARGUMENT(registers));
        else if (resource == CALL_PATH_SECOND)
            path_bytes = read_path(record, SECOND_ARGUMENT(registers));
        if (resource == CALL_DESCRIPTOR_AFTER || (resource == CALL_PATH_SECOND && !path_bytes))
            send_file(record, FIRST_ARGUMENT(registers), true);
    }
    record->head.value = value;
    record->head.edge = edge;
    record->head.number = number;
    record->head.losses = *losses;
    barrier_var(path_bytes);
    if (path_bytes > MAX_PATH_BYTES)
        path_bytes = 0;
    /* The lower half counts all records, and the upper half the returns among them. */
    if (!send_record(&rs_syscalls, record, sizeof record->head + path_bytes))
        __sync_fetch_and_add(losses, (u64)edge << 32 | 1);
    return 0;
}

SEC("tp_btf/sys_enter")
int rs_call_enter(u64 *arguments)
{
    return on_call(CALL_ENTERED, (void *)arguments[0], arguments[1]);
}

SEC("tp_btf/sys_exit")
int rs_call_return(u64 *arguments)
{
    return on_call(CALL_RETURNED, (void *)arguments[0], arguments[1]);
}
