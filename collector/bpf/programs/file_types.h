/* What the programs use of the kernel's files and sockets. */
#pragma once

#include "kernel.h"

#define FIELD_OFFSET(type, field) bpf_core_field_offset(((struct type *)0)->field)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
    struct list_head *next;
};

struct rb_node {
    struct rb_node *rb_right, *rb_left;
};

struct rb_root {
    struct rb_node *rb_node;
};

struct rb_root_cached {
    struct rb_root rb_root;
};

struct qstr {
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct super_block {
    unsigned long s_magic;
};

struct file_lock_context {
    struct list_head flc_flock, flc_posix;
};

/* Since Linux 6.9. */
struct file_lock_core {
    struct list_head flc_list;
    unsigned char flc_type;
    int flc_pid;
};

struct file_lock___before_6_9 {
    struct list_head fl_list;
    unsigned char fl_type;
    unsigned int fl_pid;
};

struct vm_area_struct {
    struct file *vm_file;
};

struct inode {
    struct file_lock_context *i_flctx;
    u16 i_mode;
    struct super_block *i_sb;
    unsigned long i_ino;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    void *private_data;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct eventpoll {
    struct list_head rdllist;
    struct rb_root_cached rbr;
};

struct epoll_filefd {
    struct file *file;
};

struct epoll_event {
    u32 events;
};

struct epitem {
    struct rb_node rbn;
    struct list_head rdllink;
    struct epoll_filefd ffd;
    struct epoll_event event;
};

struct in6_addr {
    u8 bytes[16];
};

struct sock_common {
    __be32 skc_daddr, skc_rcv_saddr;
    __be16 skc_dport;
    u16 skc_num, skc_family;
    u8 skc_state;
    struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock {
    u16 sk_protocol;
    u32 sk_max_ack_backlog;
};

struct tcp_sock {
    u64 first_tx_mstamp;
    u32 snd_nxt, snd_sml;
    u8 nonagle : 4;
};

struct socket {
    struct sock *sk;
};

struct sockaddr_un {
    u16 sun_family;
};

struct unix_address {
    int len;
    struct sockaddr_un name[0];
};

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};

#pragma clang attribute pop
