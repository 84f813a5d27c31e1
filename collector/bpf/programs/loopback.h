/*
 * A packet over loopback or veth is delivered by a softirq before its sender's call returns. That
 * softirq is part of the call, and interrupts nobody: it gets no events, and its wakeups are the
 * sender's. On a busy server such softirqs would be most of all events.
 */
#pragma once

#include "context.h"
#include "ring.h"

#define NET_RX 3

enum delivery { NO_DELIVERY, DELIVERY_DUE, DELIVERING };

/* This is cheaper than reading the context for each packet. The next exit mends a missed one. */
static __always_inline void loopback_on_interrupt(struct cpu *cpu, u32 context, bool is_entry)
{
    if (is_entry)
        cpu->open_interrupts |= context;
    else
        cpu->open_interrupts &= ~context;
}

static __always_inline void loopback_on_packet(struct cpu *cpu)
{
    if (!cpu->open_interrupts)
        cpu->delivery = DELIVERY_DUE;
}

/* A packet may be steered to another CPU, and then the next softirq here is not for it. */
static __always_inline void loopback_on_other_work(struct cpu *cpu)
{
    if (cpu->delivery == DELIVERY_DUE)
        cpu->delivery = NO_DELIVERY;
}

/* Whether this entry or exit of a softirq is that of a delivery. */
static __always_inline bool loopback_takes(struct cpu *cpu, bool is_entry, u32 vector)
{
    bool is_taken = vector == NET_RX && cpu->delivery == (is_entry ? DELIVERY_DUE : DELIVERING);

    if (is_taken && is_entry)
        cpu->delivery = DELIVERING;
    else if (cpu->delivery == DELIVERING)
        cpu->delivery = NO_DELIVERY;
    return is_taken;
}

/* The interrupts that a wakeup comes from. */
static __always_inline u32 waker_context(struct cpu *cpu)
{
    u32 context = interrupt_context(cpu);

    return cpu->delivery == DELIVERING ? context & ~IN_SOFTIRQ : context;
}
