/* The command lines and exit statuses of the target's processes, and who joins the target. */
#pragma once

#include "target.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct mm_struct {
    unsigned long arg_start, arg_end;
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
    int group_exit_code;
};

#pragma clang attribute pop

#define MAX_ARGUMENT_BYTES (16 << 10)

enum process_change { FORKED, EXECUTED, EXITED };

/* src/target_records.rs has the same struct. */
struct process_record {
    u64 time_ns;
    u32 change;
    u32 pid;
    s32 value; /* The parent of a fork; the status of an exit, as `wait` gives it. */
    u32 unused;
    char arguments[MAX_ARGUMENT_BYTES];
};

TARGET_RING(rs_processes);
/* One for each program that copies arguments, since either can preempt the other. */
TARGET_ARRAY(rs_process_drafts, BPF_MAP_TYPE_PERCPU_ARRAY, 2, struct process_record);

static __noinline void send_process(enum process_change change, u32 pid, s32 value)
{
    u32 which = change == EXITED;
    struct process_record *record = bpf_map_lookup_elem(&rs_process_drafts, &which);
    struct mm_struct *memory = bpf_get_current_task_btf()->mm;
    if (!record)
        return;
    record->time_ns = bpf_ktime_get_ns();
    record->change = change;
    record->pid = pid;
    record->value = value;
    u64 start = BPF_CORE_READ(memory, arg_start), len = BPF_CORE_READ(memory, arg_end) - start;
    barrier_var(len);
    if (len > MAX_ARGUMENT_BYTES)
        len = MAX_ARGUMENT_BYTES;
    if (bpf_probe_read_user(record->arguments, len, (void *)start))
        len = 0;
    if (!send_record(&rs_processes, record, offsetof(struct process_record, arguments) + len))
        count_loss(PROCESS_RING);
}

/* It runs in the parent with interrupts off, so unlike a program on the fork it is never skipped.
 */
SEC("tp_btf/sched_wakeup_new")
int rs_task_born(u64 *arguments)
{
    u64 parent = local_ids(bpf_get_current_task_btf()), child = local_ids((void *)arguments[0]);
    u64 *word = member_word(child), bit = 1ull << (child & 63);
    if (!word || !child)
        return 0;
    if (!is_member(parent)) {
        /* The id may have been a member's before. */
        if (*word & bit)
            __sync_fetch_and_xor(word, bit);
        return 0;
    }
    __sync_fetch_and_or(word, bit);
    u64 record[] = {bpf_ktime_get_ns(), child >> 32 << 32 | FORKED, parent >> 32};
    if (child >> 32 != parent >> 32 && !send_record(&rs_processes, record, sizeof record))
        count_loss(PROCESS_RING);
    return 0;
}

SEC("tp_btf/sched_process_exec")
int rs_process_exec(void)
{
    u64 ids = local_ids(bpf_get_current_task_btf());
    if (is_member(ids))
        send_process(EXECUTED, ids >> 32, 0);
    return 0;
}

/* The arguments are copied again, for a title that the process gave itself meanwhile. */
SEC("tp_btf/sched_process_exit")
int rs_process_exit(void)
{
    struct task_struct *current = bpf_get_current_task_btf();
    u64 ids = local_ids(current);
    if (is_member(ids) && !current->signal->live.counter)
        send_process(EXITED, ids >> 32, current->signal->group_exit_code ?: current->exit_code);
    return 0;
}
