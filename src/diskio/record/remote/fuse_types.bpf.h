/* What the hooks read of FUSE's protocol and structures. */
#pragma once

#include "diskio/record/kernel.bpf.h"

/* These and the next structure are part of the kernel's interface. */
enum {
    FUSE_LOOKUP = 1,
    FUSE_OPEN = 14,
    FUSE_READ = 15,
    FUSE_WRITE = 16,
    FUSE_RELEASE = 18,
    FUSE_FSYNC = 20,
    FUSE_FLUSH = 25,
    FUSE_INIT = 26,
    FUSE_OPENDIR = 27,
    FUSE_RELEASEDIR = 29,
    FUSE_FSYNCDIR = 30,
    FUSE_CREATE = 35,
    FUSE_DESTROY = 38,
    FUSE_POLL = 40,
    FUSE_NOTIFY_REPLY = 41,
    FUSE_COPY_FILE_RANGE = 47,
    FUSE_SYNCFS = 50,
    FUSE_COPY_FILE_RANGE_64 = 53,
};

/* How the argument of a read or a write begins. */
struct transfer {
    u64 handle, offset;
    u32 size, flags;
};

enum fuse_req_flag {
    FR_BACKGROUND,
    FR_FINISHED,
};

struct fuse_in_arg {
    const void *value;
} CORE;

struct fuse_arg {
    unsigned int size;
    void *value;
} CORE;

struct fuse_args {
    struct fuse_in_arg in_args[1];
    struct fuse_arg out_args[1];
} CORE;

struct fuse_args_pages {
    struct fuse_args args;
    void **folios;
} CORE;

struct fuse_args_pages___6_12 {
    void **pages;
} CORE;

struct fuse_io_priv {
    struct kiocb *iocb;
} CORE;

struct fuse_io_args {
    struct fuse_args_pages ap;
    struct fuse_io_priv *io;
} CORE;

struct fuse_writepage_args {
    struct fuse_io_args ia;
    struct inode *inode;
} CORE;

struct fuse_conn {
    struct list_head mounts;
    struct fuse_chan *chan;
} CORE;

struct fuse_conn___6_12 {
    unsigned int max_background, num_background;
} CORE;

struct fuse_chan {
    struct fuse_conn *conn;
    unsigned int max_background, num_background;
} CORE;

struct fuse_mount {
    struct fuse_conn *fc;
    struct super_block *sb;
    struct list_head fc_entry;
} CORE;

struct fuse_in_header {
    u32 len, opcode;
    u64 nodeid;
} CORE;

struct fuse_out_header {
    u32 len;
    s32 error;
    u64 unique;
} CORE;

struct fuse_req {
    struct fuse_args *args;
    struct {
        struct {
            int counter;
        } refs;
    } count;
    unsigned long flags;
    struct {
        struct fuse_in_header h;
    } in;
    struct {
        struct fuse_out_header h;
    } out;
    struct fuse_chan *chan;
} CORE;

struct fuse_req___6_12 {
    struct fuse_mount *fm;
} CORE;

struct super_block___fuse {
    struct fuse_mount *s_fs_info;
} CORE;
