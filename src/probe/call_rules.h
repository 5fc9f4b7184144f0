/* Where each call keeps its file, size and offset, from the rows of syscall_table.h. */
#pragma once

#include "result/records/calls.h"

enum rule_action {
    ACTION_NONE,
    ACTION_PLAIN, /* on a descriptor, or on no file */
    ACTION_OPEN,
    ACTION_PATH,   /* on a path, and perhaps a second one */
    ACTION_MAPPED, /* on the file that is mapped at an address */
    ACTION_LINK,   /* on two paths; it may give an open file its name */
    ACTION_COPY,
    ACTION_AIO_SUBMIT,
    ACTION_AIO_REAP,
    ACTION_BATCH, /* no file call itself, but those that it submits share its stack */
};

/* How to read a call. Arguments are numbered from 1; 0 means that it has none of that kind. */
struct call_rule {
    u8 action, call, syscall;
    u8 fd, path, size;
    union {
        u8 offset;
        u8 address; /* for ACTION_MAPPED */
    };
    union {
        u8 vector;      /* an array of `size` iovecs, or of AIO's control blocks or events */
        u8 is_vectored; /* of an asynchronous operation, which has no numbered arguments */
    };
    u8 flags;    /* a write's RWF_..., or those of a sync or an mmap */
    u8 waits_if; /* no argument: a sync with none of these flags is a writeback */
    u8 second_fd;
    union {
        u8 second_path;   /* the new one */
        u8 second_offset; /* of a copy's destination */
    };
} __attribute__((aligned(8)));

#define SYSCALL_RULES 512
#define URING_RULES 64
#define AIO_RULES 16

/* By the number of a system call, and by opcode. */
extern const struct call_rule syscall_rules[SYSCALL_RULES], aio_rules[AIO_RULES],
    uring_rules[URING_RULES];
