/*
 * One ring of fixed-size records for each CPU, in arrays that the recorder maps.
 * src/layout.rs has the same structs.
 *
 * Only its own CPU writes a ring, so a program that runs with interrupts off needs no atomic
 * operation. A record is whole once its tag, which is written last, has the ring's present lap.
 */
#pragma once

#include "kernel.h"

enum kind {
    KIND_SWITCH,
    KIND_WAKING,
    KIND_WAKEUP,
    KIND_WAKEUP_NEW,
    KIND_MIGRATE,
    KIND_IRQ_ENTRY,
    KIND_IRQ_EXIT,
    KIND_SOFTIRQ_ENTRY,
    KIND_SOFTIRQ_EXIT,
    KIND_LOCAL_TIMER_ENTRY,
    KIND_LOCAL_TIMER_EXIT,
    KIND_RESCHEDULE_ENTRY,
    KIND_RESCHEDULE_EXIT,
    KIND_CALL_FUNCTION_ENTRY,
    KIND_CALL_FUNCTION_EXIT,
    KIND_CALL_FUNCTION_SINGLE_ENTRY,
    KIND_CALL_FUNCTION_SINGLE_EXIT,
    KIND_LOST,
};

struct record {
    u64 time_ns;
    u32 tag; /* From the lowest byte: kind, context, whether a switch preempts, lap. */
    u32 kernel_tid;
    u64 local_ids;
    union {
        struct {
            u32 next_tid;
            u16 prev_state;
            u8 prev_priority; /* Both plus 1, since that of a deadline task is -1. */
            u8 next_priority;
            u64 prev_name[2];
            u64 next_name[2];
        } swap;
        struct {
            u64 name[2];
            u32 tid;
            s32 priority;
            u32 cpu;
            u32 next_cpu;
        } task;
        struct {
            s32 number;
            s32 result;
            char name[32];
        } interrupt;
        u64 lost;
    };
};

struct cpu {
    u32 enabled;
    u32 first_slot;
    u64 head;
    u64 tail;
    u64 lost;
    u64 lost_in_ring; /* What the newest KIND_LOST record says. */
    u64 preempt_count_address;
    u64 current_kernel_ids;
    u64 current_local_ids;
    u64 timed_ns;
    u64 timed_runs;
    u64 silent_runs; /* Of the programs that write no event, but that on system calls. */
    u64 system_calls;
    u32 delivery;
    u32 open_interrupts; /* Those whose entry was seen, and not yet their exit. */
    u64 lost_by_kind[19];
};

_Static_assert(sizeof(struct record) == 64, "a record is one cache line");
_Static_assert(sizeof(struct cpu) == 256, "no two CPUs share a cache line");

/* The loader sizes both arrays. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct cpu);
} rs_cpus SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct record);
} rs_records SEC(".maps");

/* The numbers of the CPUs whose rings should be read. An array cannot wake anybody. */
struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 1 << 16);
} rs_wakeups SEC(".maps");

/* A ring has 1 << slot_bits records, and its reader is woken after each 1 << wakeup_bits. */
const volatile u32 slot_bits = 0;
const volatile u32 wakeup_bits = 0;
const volatile bool is_x86 = false;

#define RESERVE_ATTEMPTS 3

/* A place in a ring. */
struct slot {
    struct record *record;
    u64 position;
    u64 time_ns;
};

/* Leaves `record` null if the ring is full. Times never go back within a ring. */
static __always_inline void take_slot(struct cpu *cpu, struct slot *slot, bool is_interruptible)
{
    slot->record = NULL;
#pragma unroll
    for (int attempt = 0; attempt < RESERVE_ATTEMPTS; attempt++) {
        u64 head = *(volatile u64 *)&cpu->head;

        slot->time_ns = bpf_ktime_get_ns();
        if ((head - *(volatile u64 *)&cpu->tail) >> slot_bits)
            return;
        if (!is_interruptible)
            cpu->head = head + 1;
        else if (__sync_val_compare_and_swap(&cpu->head, head, head + 1) != head)
            continue;

        u32 index = cpu->first_slot + (head & ((1u << slot_bits) - 1));

        slot->position = head;
        slot->record = bpf_map_lookup_elem(&rs_records, &index);
        return;
    }
}

/* Hands the record to the reader. */
static __always_inline void publish(struct slot *slot, u32 tag)
{
    tag |= (u32)((slot->position >> slot_bits) + 1) << 24;
    slot->record->time_ns = slot->time_ns;
    barrier();
    if (is_x86)
        *(volatile u32 *)&slot->record->tag = tag;
    else
        __sync_lock_test_and_set(&slot->record->tag, tag);

    if (((slot->position + 1) & ((1u << wakeup_bits) - 1)) == 0) {
        u32 number = bpf_get_smp_processor_id();

        bpf_ringbuf_output(&rs_wakeups, &number, sizeof number, BPF_RB_FORCE_WAKEUP);
    }
}

/* Takes a slot for an event, or counts the event as lost. The first after a loss says so first. */
static __always_inline void reserve(struct cpu *cpu, struct slot *slot, enum kind kind)
{
    bool is_interruptible = kind == KIND_SOFTIRQ_ENTRY || kind == KIND_SOFTIRQ_EXIT;
    u64 lost = cpu->lost;

    if (__builtin_expect(lost != cpu->lost_in_ring, 0)) {
        take_slot(cpu, slot, is_interruptible);
        if (!slot->record)
            goto full;
        slot->record->lost = lost;
        publish(slot, KIND_LOST);
        cpu->lost_in_ring = lost;
    }
    take_slot(cpu, slot, is_interruptible);
    if (slot->record)
        return;
full:
    cpu->lost_by_kind[kind]++;
    __sync_fetch_and_add(&cpu->lost, 1);
}
