/* Bounds on how often stacks are taken. CPUs update the counts without a lock: they may be a little
 * off. */
#pragma once

#include "kernel.h"

/* Stacks a second: for the waits of one site whose lengths have the same power of two, and on one
 * CPU. */
#define SITE_STACKS 32
#define CPU_STACKS 250
/* About a second, and the 17 for which the longest wait is remembered. */
#define SECOND_BITS 30
#define LONGEST_BITS 34

struct rate {
    u64 period;
    u64 amount;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1 << 14);
    __type(key, u64);
    __type(value, struct rate);
} rs_wait_rates SEC(".maps");

static __always_inline u64 mix(u64 a, u64 b)
{
    u64 product = (a ^ a >> 29) * 0x9e3779b97f4a7c15ull;

    return product + b;
}

/* Without branches, each of which would multiply the verifier's work. */
static __always_inline u64 log2(u64 value)
{
    u64 log = 0;

#pragma unroll
    for (u64 bits = 32; bits; bits /= 2) {
        u64 step = -(value >> bits);

        barrier_var(step);
        step = (step >> 63) * bits;
        value >>= step;
        log += step;
    }
    return log;
}

static __always_inline struct rate *rate_of(u64 key)
{
    struct rate *rate = bpf_map_lookup_elem(&rs_wait_rates, &key), none = {};

    if (rate)
        return rate;
    bpf_map_update_elem(&rs_wait_rates, &key, &none, 0);
    return bpf_map_lookup_elem(&rs_wait_rates, &key);
}

static __always_inline void enter_period(struct rate *rate, u64 period)
{
    if (rate->period != period)
        *rate = (struct rate){.period = period};
}

static __always_inline u64 count_in_second(struct rate *rate, u64 now_ns)
{
    enter_period(rate, now_ns >> SECOND_BITS);
    return ++rate->amount;
}

/* The longest wait of a process at a site always does, however many others there are. No other does
 * without `of_cpu`. */
static __noinline bool deserves_stacks(u64 site, u32 pid, u64 wait_ns, u64 now_ns,
                                       struct rate *of_cpu)
{
    u64 key = mix(site, log2(wait_ns));
    struct rate *of_site = rate_of(key), *longest = rate_of(mix(key, pid));

    if (!of_site || !longest)
        return true;

    bool has_room = count_in_second(of_site, now_ns) <= SITE_STACKS && of_cpu &&
                    count_in_second(of_cpu, now_ns) <= CPU_STACKS;

    enter_period(longest, now_ns >> LONGEST_BITS);
    if (wait_ns <= longest->amount)
        return has_room;
    longest->amount = wait_ns;
    return true;
}

/*
 * Takes a site's first departures of each second, and then half as many whenever their count has
 * doubled. Returns how many this one stands for, or 0 if it is not picked.
 */
static __always_inline u64 pick_departure(u64 site, u64 now_ns)
{
    struct rate *rate = rate_of(~site);
    u64 weight = rate ? 1ull << log2(count_in_second(rate, now_ns) / SITE_STACKS) : 1;

    return bpf_get_prandom_u32() & (weight - 1) ? 0 : weight;
}
