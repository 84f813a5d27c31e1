/*
 * Long stretches in the life of the target's threads, which may be stalls.
 *
 * A thread's idle site is the place at which it spends most of its sleep. The recorder hears of
 * each long sleep, and of each long time between two sleeps at the idle site.
 */
#pragma once

#include "syscalls.h"
#include "target.h"
#include "wait_rates.h"

const volatile u64 long_stretch_ns = 0;

#define WATCHED_THREADS (1 << 16)
/* Another site takes over after this much more sleep than the idle site had. */
#define MAX_LEAD_NS 2000000000ll

/* src/layout.rs has the same struct, to find the stretches that do not end. */
struct watched_thread {
    u64 ids;
    u64 asleep_since_ns; /* 0 while it is awake. */
    u64 site;            /* Of its present or last sleep. */
    u64 idle_site;
    s64 idle_lead_ns;
    u64 stretch_since_ns;
};

/* src/target_records.rs has the same struct. */
struct stretch_record {
    u64 start_ns;
    u64 end_ns;
    u64 ids;
    u64 site;  /* 0 unless it is one sleep. */
    u64 state; /* That of the sleep. */
    u64 name[2];
};

TARGET_RING(rs_stretches);

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct watched_thread);
} rs_watched SEC(".maps");

static __always_inline struct watched_thread *watched(struct task_struct *task)
{
    u64 ids = local_ids(task);
    u32 index = ids & (WATCHED_THREADS - 1);
    struct watched_thread *thread = is_member(ids) ? bpf_map_lookup_elem(&rs_watched, &index) : 0;
    if (thread && thread->ids != ids)
        *thread = (struct watched_thread){.ids = ids, .stretch_since_ns = bpf_ktime_get_ns()};
    return thread;
}

static __noinline void send_stretch(struct task_struct *task, u64 start_ns, u64 end_ns, u64 site)
{
    struct stretch_record record = {start_ns, end_ns, local_ids(task), site >> 8, site & 0xff, {}};
    bpf_core_read(record.name, sizeof record.name, &task->comm);
    if (!send_record(&rs_stretches, &record, sizeof record))
        count_loss(STRETCH_RING);
}

SEC("tp_btf/sched_switch")
int rs_stretch_sleep(u64 *arguments)
{
    struct task_struct *task = (void *)arguments[1];
    u32 state = arguments[3];
    struct watched_thread *thread = state && !(bool)arguments[0] ? watched(task) : NULL;
    if (!thread)
        return 0;
    /* The workers of one pool have the same instruction and depth of stack. */
    void *registers = (void *)bpf_task_pt_regs(task);
    u64 place = mix(register_at(registers, 16, 32), register_at(registers, 19, 31) & 0xfff);
    u64 now_ns = bpf_ktime_get_ns();
    thread->site = mix(place, CALL_NUMBER(registers)) << 8 | (state & 0xff);
    thread->asleep_since_ns = now_ns;
    if (thread->site == thread->idle_site || !thread->idle_site || task->exit_state) {
        if (now_ns - thread->stretch_since_ns >= long_stretch_ns)
            send_stretch(task, thread->stretch_since_ns, now_ns, 0);
        thread->stretch_since_ns = now_ns;
    }
    return 0;
}

SEC("tp_btf/sched_wakeup")
int rs_stretch_wake(u64 *arguments)
{
    struct task_struct *task = (void *)arguments[0];
    struct watched_thread *thread = watched(task);
    if (!thread || !thread->asleep_since_ns)
        return 0;
    u64 now_ns = bpf_ktime_get_ns(), since_ns = thread->asleep_since_ns;
    s64 slept_ns = now_ns - since_ns;
    bool is_long = slept_ns >= (s64)long_stretch_ns;
    thread->asleep_since_ns = 0;
    if (is_long) {
        if (since_ns - thread->stretch_since_ns >= long_stretch_ns)
            send_stretch(task, thread->stretch_since_ns, since_ns, 0);
        send_stretch(task, since_ns, now_ns, thread->site);
    }
    thread->idle_lead_ns += thread->site == thread->idle_site ? slept_ns : -slept_ns;
    if (thread->idle_lead_ns < 0) {
        thread->idle_site = thread->site;
        thread->idle_lead_ns = 0;
    } else if (thread->idle_lead_ns > MAX_LEAD_NS) {
        thread->idle_lead_ns = MAX_LEAD_NS;
    }
    if (is_long || thread->site == thread->idle_site)
        thread->stretch_since_ns = now_ns;
    return 0;
}
