/* A task's ids as the recorder sees them. */
#pragma once

#include "kernel.h"

#define MAX_PID_NAMESPACE_LEVEL 32

/* The inode of the recorder's pid namespace, or 0 in the initial one. */
const volatile u32 pid_namespace = 0;

static __always_inline struct upid *upid_at(struct pid *pid, u32 level)
{
    return (void *)pid->numbers + (u64)level * bpf_core_type_size(struct upid);
}

static __noinline u64 ids_in_namespace(struct task_struct *task)
{
    struct pid *thread = BPF_CORE_READ(task, thread_pid);
    u32 level = BPF_CORE_READ(thread, level);

    for (u32 above = 0; above < MAX_PID_NAMESPACE_LEVEL && above < level; above++) {
        struct upid *tid = upid_at(thread, level - above);

        if (BPF_CORE_READ(tid, ns, ns.inum) == pid_namespace) {
            struct upid *pid =
                upid_at(BPF_CORE_READ(task, group_leader, thread_pid), level - above);

            return (u64)BPF_CORE_READ(pid, nr) << 32 | (u32)BPF_CORE_READ(tid, nr);
        }
    }
    return 0;
}

/* pid << 32 | tid in the recorder's namespace, or 0 for a task outside it. */
static __always_inline u64 local_ids(struct task_struct *task)
{
    return pid_namespace ? ids_in_namespace(task) : (u64)task->tgid << 32 | (u32)task->pid;
}
