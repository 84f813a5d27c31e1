/*
 * The programs on the scheduler's and the interrupts' tracepoints. Each bears its tracepoint's name
 * after `rs_`, and writes one record. `cargo xtask codegen` compiles this file.
 */

#include "context.h"
#include "ids.h"
#include "kernel.h"
#include "loopback.h"
#include "processes.h"
#include "ring.h"
#include "stretches.h"
#include "syscalls.h"
#include "waits.h"

/* The helpers that read the kernel's memory need a licence that is compatible with the GPL. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* One run in 256 is timed, for the estimate of the recording's cost. Its own time picks it. */
#define UNTIMED_BITS 0xff00
/* A longer run was interrupted. */
#define MAX_RUN_NS 50000

/* Null unless this CPU is being recorded. */
static __always_inline struct cpu *recorded_cpu(void)
{
    u32 number = bpf_get_smp_processor_id();
    struct cpu *cpu = bpf_map_lookup_elem(&rs_cpus, &number);

    return cpu && cpu->enabled ? cpu : NULL;
}

/* Adds the current task to the record, and publishes it. */
static __always_inline void submit(struct cpu *cpu, struct slot *slot, struct task_struct *current,
                                   u32 tag)
{
    u64 ids = (u64)current->tgid << 32 | (u32)current->pid;

    slot->record->kernel_tid = ids;
    if (pid_namespace) {
        if (cpu->current_kernel_ids != ids) {
            cpu->current_local_ids = ids_in_namespace(current);
            barrier();
            cpu->current_kernel_ids = ids;
        }
        ids = cpu->current_local_ids;
    }
    slot->record->local_ids = ids;
    publish(slot, tag);
}

static __always_inline int end_run(struct cpu *cpu, struct slot *slot)
{
    /* The product spreads neighbouring times over all values. */
    if (!((u32)slot->time_ns * 0x9e3779b1u >> 16 & UNTIMED_BITS)) {
        u64 run_ns = bpf_ktime_get_ns() - slot->time_ns;

        if (run_ns < MAX_RUN_NS) {
            __sync_fetch_and_add(&cpu->timed_ns, run_ns);
            __sync_fetch_and_add(&cpu->timed_runs, 1);
        }
    }
    return 0;
}

static __always_inline void copy_name(u64 *to, struct task_struct *task)
{
    const u64 *from = (const u64 *)task->comm;

    to[0] = from[0];
    to[1] = from[1];
}

SEC("tp_btf/sched_switch")
int rs_sched_switch(u64 *arguments)
{
    bool preempts = arguments[0];
    struct task_struct *prev = (void *)arguments[1], *next = (void *)arguments[2];
    u32 prev_state = arguments[3];
    struct cpu *cpu = recorded_cpu();
    struct slot slot;

    if (!cpu)
        return 0;
    loopback_on_other_work(cpu);
    reserve(cpu, &slot, KIND_SWITCH);
    if (slot.record) {
        slot.record->swap.next_tid = next->pid;
        slot.record->swap.prev_state = prev_state | prev->exit_state;
        slot.record->swap.prev_priority = prev->prio + 1;
        slot.record->swap.next_priority = next->prio + 1;
        copy_name(slot.record->swap.prev_name, prev);
        copy_name(slot.record->swap.next_name, next);
        submit(cpu, &slot, prev, KIND_SWITCH | preempts << 16);
    }
    waits_on_switch(arguments, prev, preempts ? 0 : prev_state, next, slot.time_ns);
    return end_run(cpu, &slot);
}

static __always_inline int on_task(enum kind kind, u64 *arguments, u32 next_cpu)
{
    struct task_struct *task = (void *)arguments[0];
    struct cpu *cpu = recorded_cpu();
    struct slot slot;

    if (!cpu)
        return 0;
    reserve(cpu, &slot, kind);

    u32 context = waker_context(cpu);

    if (slot.record) {
        copy_name(slot.record->task.name, task);
        slot.record->task.tid = task->pid;
        slot.record->task.priority = task->prio;
        slot.record->task.cpu = task->thread_info.cpu;
        slot.record->task.next_cpu = next_cpu;
        submit(cpu, &slot, bpf_get_current_task_btf(), kind | context << 8);
    }
    if (kind == KIND_WAKING)
        waits_on_waking(arguments, task, slot.time_ns, context);
    /* Some kernels leave events out. This does nothing after a waking that was seen. */
    if (kind == KIND_WAKEUP)
        waits_on_waking(arguments, task, slot.time_ns, UNSEEN_WAKER);
    return end_run(cpu, &slot);
}

#define TASK_PROGRAM(name, kind, next_cpu)                                                         \
    SEC("tp_btf/" #name) int rs_##name(u64 *arguments)                                             \
    {                                                                                              \
        return on_task(kind, arguments, next_cpu);                                                 \
    }

TASK_PROGRAM(sched_waking, KIND_WAKING, 0)
TASK_PROGRAM(sched_wakeup, KIND_WAKEUP, 0)
TASK_PROGRAM(sched_wakeup_new, KIND_WAKEUP_NEW, 0)
TASK_PROGRAM(sched_migrate_task, KIND_MIGRATE, arguments[1])

static __always_inline int on_interrupt(enum kind kind, bool is_entry, s32 number,
                                        struct irqaction *action, s32 result)
{
    bool is_soft = kind == KIND_SOFTIRQ_ENTRY || kind == KIND_SOFTIRQ_EXIT;
    u32 context = is_soft ? IN_SOFTIRQ : IN_HARDIRQ;
    struct cpu *cpu = recorded_cpu();
    struct slot slot;

    if (!cpu)
        return 0;
    loopback_on_interrupt(cpu, context, is_entry);
    if (is_soft && loopback_takes(cpu, is_entry, number)) {
        cpu->silent_runs++;
        return 0;
    }
    if (kind == KIND_IRQ_ENTRY)
        loopback_on_other_work(cpu);
    reserve(cpu, &slot, kind);
    if (slot.record) {
        slot.record->interrupt.number = number;
        slot.record->interrupt.result = result;
        if (kind == KIND_IRQ_ENTRY)
            bpf_probe_read_kernel_str(slot.record->interrupt.name,
                                      sizeof slot.record->interrupt.name, action->name);
        submit(cpu, &slot, bpf_get_current_task_btf(), kind | context << 8);
    }
    return end_run(cpu, &slot);
}

#define INTERRUPT_PROGRAM(name, kind, is_entry, action, result)                                    \
    SEC("tp_btf/" #name) int rs_##name(u64 *arguments)                                             \
    {                                                                                              \
        return on_interrupt(kind, is_entry, arguments[0], (void *)action, result);                 \
    }

#define INTERRUPT_PROGRAMS(name, NAME)                                                             \
    INTERRUPT_PROGRAM(name##_entry, KIND_##NAME##_ENTRY, true, NULL, 0)                            \
    INTERRUPT_PROGRAM(name##_exit, KIND_##NAME##_EXIT, false, NULL, 0)

INTERRUPT_PROGRAM(irq_handler_entry, KIND_IRQ_ENTRY, true, arguments[1], 0)
INTERRUPT_PROGRAM(irq_handler_exit, KIND_IRQ_EXIT, false, NULL, arguments[2])
INTERRUPT_PROGRAMS(softirq, SOFTIRQ)
INTERRUPT_PROGRAMS(local_timer, LOCAL_TIMER)
INTERRUPT_PROGRAMS(reschedule, RESCHEDULE)
INTERRUPT_PROGRAMS(call_function, CALL_FUNCTION)
INTERRUPT_PROGRAMS(call_function_single, CALL_FUNCTION_SINGLE)

/* The rest write no events, and are attached only for the evidence of waits. */

#define CALLS_PER_WAKEUP 4096
#define EAGAIN 11

SEC("tp_btf/sys_exit")
int rs_sys_exit(u64 *arguments)
{
    struct cpu *cpu = recorded_cpu();

    if (cpu && ++cpu->system_calls % CALLS_PER_WAKEUP == 0)
        wake_wait_reader();
    waits_on_return(ON_RETURN, arguments[1]);
    return 0;
}

static __always_inline int on_resume(void)
{
    struct cpu *cpu = recorded_cpu();

    if (cpu)
        cpu->silent_runs++;
    waits_on_return(ON_RESUME, 0);
    return 0;
}

SEC("tp_btf/sched_exit_tp")
int rs_sched_exit_tp(void)
{
    return on_resume();
}

/* Before Linux 6.15, which added that tracepoint. */
SEC("kprobe")
int rs_finish_task_switch(void)
{
    return on_resume();
}

/* The context is struct bpf_perf_event_data: the user's registers, a period and the address. */
SEC("perf_event")
int rs_major_fault(void *context)
{
    u64 address;

    if (is_x86)
        asm volatile("%0 = *(u64 *)(%1 + 22 * 8)" : "=r"(address) : "r"(context));
    else
        asm volatile("%0 = *(u64 *)(%1 + 35 * 8)" : "=r"(address) : "r"(context));
    waits_on_major_fault(address);
    return 0;
}

SEC("tp_btf/signal_generate")
int rs_signal_generate(u64 *arguments)
{
    note_signal(arguments[0], (void *)arguments[2]);
    return 0;
}

SEC("tp_btf/tcp_retransmit_skb")
int rs_tcp_retransmit_skb(u64 *arguments)
{
    note_retransmission((void *)arguments[0]);
    return 0;
}

static __always_inline int on_file_lock(u64 *arguments, bool is_flock)
{
    if (recorded_cpu() && (s32)arguments[2] == -EAGAIN) {
        void *registers = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());

        note_refused_lock((void *)arguments[0], is_flock, saved(registers, 14, 34));
    }
    return 0;
}

SEC("tp_btf/posix_lock_inode")
int rs_posix_lock_inode(u64 *arguments)
{
    return on_file_lock(arguments, false);
}

/* It also serves to measure what it costs to call a program. */
SEC("tp_btf/flock_lock_inode")
int rs_flock_lock_inode(u64 *arguments)
{
    return on_file_lock(arguments, true);
}

SEC("tp_btf/netif_rx")
int rs_netif_rx(void)
{
    struct cpu *cpu = recorded_cpu();

    if (cpu) {
        cpu->silent_runs++;
        loopback_on_packet(cpu);
    }
    return 0;
}
