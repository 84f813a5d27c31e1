/* What a descriptor leads to: a path, an inode, or a socket's addresses. */
#pragma once

#include "file_types.h"
#include "wait_notes.h"

#define S_IFMT 0170000
#define S_IFSOCK 0140000
enum { AF_UNIX = 1, AF_INET = 2, AF_INET6 = 10, IPPROTO_TCP = 6 };

#define MAX_PATH_DEPTH 24
#define MAX_COMPONENT_BYTES 256
/* A path that has reached this length gets no further component. */
#define MAX_PATH_BYTES 512
#define UNIX_PATH_BYTES 108

enum { HAS_TCP_FACTS = 1, NAGLE_APPLIED = 2, RETRANSMITTED_HERE = 4, RETRANSMITTED_SYN = 8 };

/* src/waits.rs has the same struct. */
struct file_facts {
    u64 inode;
    u32 mode; /* 0 if there is no file. */
    u32 filesystem;
    u16 family;
    u16 protocol;
    u16 local_port;
    u16 peer_port; /* In network order. */
    u8 local_address[16];
    u8 peer_address[16];
    u32 backlog; /* A socket that was accepted has its listener's. */
    u16 socket_state;
    u16 is_path_whole;
    u64 sent_ns;          /* TCP: when it last sent data, or 0 if it never has. */
    u64 retransmitted_ns; /* When either end last did. */
    u64 tcp_flags;
    u32 polled_events;
    u32 name_bytes;
    /* A path's components, last first, each with a NUL. For a Unix socket, its two addresses. */
    char name[MAX_PATH_BYTES + MAX_COMPONENT_BYTES];
};

static __always_inline struct file *file_of(struct task_struct *task, u32 fd)
{
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct file *file = NULL;

    if (fd < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof file, BPF_CORE_READ(table, fd) + fd);
    return file;
}

/* The path within the mount namespace that the file was opened in. */
static __always_inline void describe_path(struct file *file, struct file_facts *facts)
{
    struct dentry *entry = BPF_CORE_READ(file, f_path.dentry);
    struct mount *mount = (void *)BPF_CORE_READ(file, f_path.mnt) - FIELD_OFFSET(mount, mnt);

    for (int depth = 0; depth < MAX_PATH_DEPTH; depth++) {
        /* Going through memory lets the verifier merge the rounds' states. */
        u64 at = *(volatile u32 *)&facts->name_bytes;

        if (at >= MAX_PATH_BYTES)
            return;
        if (entry == BPF_CORE_READ(mount, mnt.mnt_root)) {
            struct mount *parent = BPF_CORE_READ(mount, mnt_parent);

            if (parent == mount)
                goto whole;
            entry = BPF_CORE_READ(mount, mnt_mountpoint);
            mount = parent;
            continue;
        }

        long len = bpf_probe_read_kernel_str(facts->name + at, MAX_COMPONENT_BYTES,
                                             BPF_CORE_READ(entry, d_name.name));
        struct dentry *parent = BPF_CORE_READ(entry, d_parent);

        if (len <= 0)
            return;
        facts->name_bytes += len;
        if (parent == entry)
            goto whole;
        entry = parent;
    }
    return;
whole:
    facts->is_path_whole = true;
}

static __always_inline void copy_unix_address(struct unix_sock *socket, char *to)
{
    struct unix_address *address = BPF_CORE_READ(socket, addr);
    u64 len = (u32)BPF_CORE_READ(address, len) - sizeof(u16);

    /* A failed read fills its destination with zeros. */
    bpf_probe_read_kernel(to, UNIX_PATH_BYTES, NULL);
    barrier_var(len);
    if (len <= UNIX_PATH_BYTES)
        bpf_probe_read_kernel(to, len, (void *)&address->name + sizeof(u16));
}

static __always_inline void describe_tcp(struct tcp_sock *tcp, struct file_facts *facts)
{
    enum { TCP_NAGLE_OFF = 1 };
    struct note *note = note_of(RETRANSMISSION, connection_id(facts->local_port, facts->peer_port));

    if (note) {
        facts->retransmitted_ns = note->time_ns;
        facts->tcp_flags =
            (note->who == (u64)tcp ? RETRANSMITTED_HERE : 0) | (note->what ? RETRANSMITTED_SYN : 0);
    }
    if (!bpf_core_field_exists(tcp->first_tx_mstamp))
        return;
    facts->tcp_flags |= HAS_TCP_FACTS;
    facts->sent_ns = BPF_CORE_READ(tcp, first_tx_mstamp) * 1000;
    /* That algorithm notes the end of each small segment. */
    if (!(BPF_CORE_READ_BITFIELD_PROBED(tcp, nonagle) & TCP_NAGLE_OFF) &&
        BPF_CORE_READ(tcp, snd_sml) == BPF_CORE_READ(tcp, snd_nxt))
        facts->tcp_flags |= NAGLE_APPLIED;
}

static __always_inline void describe_socket(struct socket *socket, struct file_facts *facts)
{
    struct sock *sock = BPF_CORE_READ(socket, sk);
    struct sock_common *common = (void *)sock;

    facts->family = BPF_CORE_READ(common, skc_family);
    facts->socket_state = BPF_CORE_READ(common, skc_state);
    facts->protocol = BPF_CORE_READ(sock, sk_protocol);
    facts->backlog = BPF_CORE_READ(sock, sk_max_ack_backlog);
    facts->local_port = BPF_CORE_READ(common, skc_num);
    facts->peer_port = BPF_CORE_READ(common, skc_dport);
    if (facts->family == AF_INET) {
        bpf_core_read(facts->local_address, 4, &common->skc_rcv_saddr);
        bpf_core_read(facts->peer_address, 4, &common->skc_daddr);
    } else if (facts->family == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
        bpf_core_read(facts->local_address, 16, &common->skc_v6_rcv_saddr);
        bpf_core_read(facts->peer_address, 16, &common->skc_v6_daddr);
    } else if (facts->family == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
        struct unix_sock *local = (void *)sock;

        copy_unix_address(local, facts->name);
        copy_unix_address((void *)BPF_CORE_READ(local, peer), facts->name + UNIX_PATH_BYTES);
        facts->name_bytes = 2 * UNIX_PATH_BYTES;
    }
    if (facts->protocol == IPPROTO_TCP && (facts->family == AF_INET || facts->family == AF_INET6))
        describe_tcp((void *)sock, facts);
}

/* `facts` is clear. The verifier checks a global function once, however many calls it has. */
__noinline int describe_file(u64 address, struct file_facts *facts)
{
    struct file *file = (void *)address;
    struct inode *inode = BPF_CORE_READ(file, f_inode);

    if (!facts || !inode)
        return 0;
    facts->inode = BPF_CORE_READ(inode, i_ino);
    facts->mode = BPF_CORE_READ(inode, i_mode) | 1 << 16;
    facts->filesystem = BPF_CORE_READ(inode, i_sb, s_magic);
    if ((facts->mode & S_IFMT) == S_IFSOCK)
        describe_socket(BPF_CORE_READ(file, private_data), facts);
    else
        describe_path(file, facts);
    return 0;
}

/* The member of an epoll instance that has just become ready, or else its only member, or itself.
 */
static __always_inline struct file *epoll_member(struct file *file, u32 *events)
{
    struct eventpoll *epoll = BPF_CORE_READ(file, private_data);
    void *ready = BPF_CORE_READ(epoll, rdllist.next);
    struct rb_node *root = BPF_CORE_READ(epoll, rbr.rb_root.rb_node);
    struct epitem *item;

    if (ready && ready != &epoll->rdllist)
        item = ready - FIELD_OFFSET(epitem, rdllink);
    else if (root && !BPF_CORE_READ(root, rb_left) && !BPF_CORE_READ(root, rb_right))
        item = (void *)root - FIELD_OFFSET(epitem, rbn);
    else
        return file;
    *events = BPF_CORE_READ(item, event.events);
    return BPF_CORE_READ(item, ffd.file);
}
