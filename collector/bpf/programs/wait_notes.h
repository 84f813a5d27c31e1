/*
 * Rare events that explain a wait which ends later: a stop signal, a refused file lock, a
 * retransmission. Each is kept under a key that the end of that wait can form.
 */
#pragma once

#include "file_types.h"
#include "ids.h"

enum note_kind { STOP_SIGNAL, REFUSED_LOCK, RETRANSMISSION };

struct note {
    u64 time_ns;
    u64 who;  /* The ids of the sender or the holder, or the socket that sent again. */
    u64 what; /* The signal, the lock's descriptor, or whether it was a SYN. */
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1 << 12);
    __type(key, u64);
    __type(value, struct note);
} rs_wait_notes SEC(".maps");

static __always_inline void put_note(enum note_kind kind, u32 id, u64 who, u64 what)
{
    struct note note = {bpf_ktime_get_ns(), who, what};
    u64 key = (u64)kind << 32 | id;

    bpf_map_update_elem(&rs_wait_notes, &key, &note, 0);
}

static __always_inline struct note *note_of(enum note_kind kind, u32 id)
{
    u64 key = (u64)kind << 32 | id;

    return bpf_map_lookup_elem(&rs_wait_notes, &key);
}

/* The same at both ends of a connection. */
static __always_inline u32 connection_id(u16 local_port, __be16 peer_port)
{
    u32 a = local_port, b = __builtin_bswap16(peer_port);

    return a < b ? a << 16 | b : b << 16 | a;
}

static __always_inline void note_retransmission(struct sock_common *socket)
{
    enum { TCP_SYN_SENT = 2 };
    u32 id = connection_id(BPF_CORE_READ(socket, skc_num), BPF_CORE_READ(socket, skc_dport));

    put_note(RETRANSMISSION, id, (u64)socket, BPF_CORE_READ(socket, skc_state) == TCP_SYN_SENT);
}

static __always_inline void note_signal(u32 signal, struct task_struct *receiver)
{
    enum { SIGSTOP = 19, SIGTTOU = 22 };

    if (signal >= SIGSTOP && signal <= SIGTTOU)
        put_note(STOP_SIGNAL, receiver->tgid, local_ids(bpf_get_current_task_btf()), signal);
}

#define LOCKS_SEARCHED 6

/* Another process with a lock in the list at `head`: one that writes, if there is one. */
static __noinline u32 lock_holder(struct list_head *head, u32 own_pid)
{
    enum { F_WRLCK = 1 };
    struct list_head *entry = BPF_CORE_READ(head, next);
    u32 holder = 0;

    for (int i = 0; i < LOCKS_SEARCHED && entry && entry != head; i++) {
        s32 pid;
        u8 type;

        if (bpf_core_type_exists(struct file_lock_core)) {
            struct file_lock_core *lock = (void *)entry - FIELD_OFFSET(file_lock_core, flc_list);

            pid = BPF_CORE_READ(lock, flc_pid), type = BPF_CORE_READ(lock, flc_type);
        } else {
            struct file_lock___before_6_9 *lock =
                (void *)entry - FIELD_OFFSET(file_lock___before_6_9, fl_list);

            pid = BPF_CORE_READ(lock, fl_pid), type = BPF_CORE_READ(lock, fl_type);
        }
        if (pid > 0 && (u32)pid != own_pid) {
            if (type == F_WRLCK)
                return pid;
            holder = pid;
        }
        entry = BPF_CORE_READ(entry, next);
    }
    return holder;
}

static __always_inline void note_refused_lock(struct inode *inode, bool is_flock, u32 fd)
{
    struct file_lock_context *locks = BPF_CORE_READ(inode, i_flctx);
    u64 ids = bpf_get_current_pid_tgid();
    /* A lock has its holder's pid of the initial namespace only. */
    u64 pid = pid_namespace
                  ? 0
                  : lock_holder(is_flock ? &locks->flc_flock : &locks->flc_posix, ids >> 32);

    put_note(REFUSED_LOCK, ids, pid << 32 | pid, fd);
}
