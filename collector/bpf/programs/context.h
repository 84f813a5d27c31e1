/* Whether a program runs for the current task, or in an interrupt that merely struck it. */
#pragma once

#include "kernel.h"
#include "ring.h"

/* As in a tracepoint's common_flags. */
enum { IN_HARDIRQ = 0x08, IN_SOFTIRQ = 0x10 };

#define SERVING_SOFTIRQ 0x100

/* The bits of the preemption count that count hard interrupts. */
const volatile u32 hardirq_mask = 0;
/*
 * x86 keeps that count in a per-CPU variable, whose address only some kernels disclose. This is its
 * distance from the CPU's run queue, which any task leads to.
 */
const volatile s64 preempt_count_from_runqueue = 0;

static __always_inline u32 preempt_count(struct cpu *cpu)
{
    u32 count = 0;

    if (!is_x86)
        return bpf_get_current_task_btf()->thread_info.preempt_count;
    if (!cpu->preempt_count_address) {
        struct task_struct *current = (void *)bpf_get_current_task();
        u64 runqueue = (u64)BPF_CORE_READ(current, se.cfs_rq, rq);

        if (!runqueue)
            return 0;
        cpu->preempt_count_address = runqueue + preempt_count_from_runqueue;
    }
    bpf_probe_read_kernel(&count, sizeof count, (void *)cpu->preempt_count_address);
    return count;
}

static __always_inline u32 interrupt_context(struct cpu *cpu)
{
    u32 count = preempt_count(cpu);
    u32 softirqs = count;
    struct task_struct *current = NULL;

    if (bpf_core_field_exists(current->softirq_disable_cnt))
        softirqs = bpf_get_current_task_btf()->softirq_disable_cnt;
    return (count & hardirq_mask ? IN_HARDIRQ : 0) | (softirqs & SERVING_SOFTIRQ ? IN_SOFTIRQ : 0);
}
