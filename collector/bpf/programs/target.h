/* Which threads are the target's, and the rings of the programs that watch only those. */
#pragma once

#include "ids.h"
#include "kernel.h"

/* All threads count, but for those of the recorder. */
const volatile bool follows_all = false;
const volatile u32 recorder_pid = 0;

/* A bit for each thread id in the recorder's namespace, each ring's losses, and a switch. */
#define MEMBER_WORDS (1 << 16)
enum target_ring { PROCESS_RING, SYSCALL_RING, STRETCH_RING };
#define CALLS_ARE_ON (MEMBER_WORDS + 3)

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, CALLS_ARE_ON + 1);
    __type(key, u32);
    __type(value, u64);
} rs_target SEC(".maps");

/* The loader enlarges those that are used. */
#define TARGET_RING(name)                                                                          \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_RINGBUF);                                                        \
        __uint(max_entries, 1 << 12);                                                              \
    } name SEC(".maps")

#define TARGET_ARRAY(name, map_type, entries, value_type)                                          \
    struct {                                                                                       \
        __uint(type, map_type);                                                                    \
        __uint(max_entries, entries);                                                              \
        __type(key, u32);                                                                          \
        __type(value, value_type);                                                                 \
    } name SEC(".maps")

enum { RING_PRODUCER_POSITION = 3, RING_HEADER_BYTES = 8, WAKEUP_BYTE_BITS = 19 };

static __always_inline u64 *target_word(u32 index)
{
    return bpf_map_lookup_elem(&rs_target, &index);
}

static __always_inline u64 *member_word(u32 tid)
{
    return target_word(tid / 64 % MEMBER_WORDS);
}

static __always_inline bool is_member(u64 ids)
{
    if (follows_all)
        return ids && ids >> 32 != recorder_pid;
    u64 *word = member_word(ids);
    return word && *word >> (ids & 63) & 1;
}

static __always_inline u64 *losses_of(enum target_ring ring)
{
    return target_word(MEMBER_WORDS + ring);
}

/* Wakes the reader once for every 512 KiB, since a wakeup costs an interrupt. */
static __always_inline bool send_record(void *ring, void *record, u64 len)
{
    u64 position = bpf_ringbuf_query(ring, RING_PRODUCER_POSITION);
    u64 next = position + RING_HEADER_BYTES + (len + 7) / 8 * 8;
    u64 wakeup = (position ^ next) >> WAKEUP_BYTE_BITS ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
    return !bpf_ringbuf_output(ring, record, len, wakeup);
}

static __always_inline void count_loss(enum target_ring ring)
{
    u64 *losses = losses_of(ring);
    if (losses)
        __sync_fetch_and_add(losses, 1);
}
