/*
 * Keeps a value for each group of calls or requests:
 *     struct call_groups groups = CALL_GROUPS(BY_FILE | BY_CALL, struct call_sums);
 * Files are grouped by path, because file systems reuse inode numbers at once.
 */
#pragma once

#include "base/pool.h"
#include "calls/report/call_scan.h"

enum call_grouping {
    BY_PROCESS = 1 << 0,
    BY_THREAD = 1 << 1,
    BY_FILE = 1 << 2,
    BY_LINE = 1 << 3,
    BY_STACK = 1 << 4,
    BY_CALL = 1 << 5,
    BY_SYSCALL = 1 << 6,
};

/* What is unknown, or not grouped by, is 0. It has no padding, and equal texts are one pointer. */
struct call_group {
    const char *process, *file, *function, *line;
    const struct stack *stack;
    u64 bucket; /* the caller's own */
    u32 host, pid, tid;
    u16 call, syscall;
};

struct call_groups {
    u32 by;
    size_t value_size;
    struct pool keys, texts;
    struct idmap known_texts; /* from the address of a session's text or frame to the pool's text */
    VEC(u8) values;
};

#define CALL_GROUPS(grouping, type) ((struct call_groups){(grouping), sizeof(type)})

/* The value, zeroed if it is new. NULL when out of memory. Earlier values may move. */
void *call_groups__get(struct call_groups *groups, const struct call_subject *subject, u64 bucket);
const struct call_group *call_groups__key(const struct call_groups *groups, size_t number);
void *call_groups__value(const struct call_groups *groups, size_t number);
void call_groups__free(struct call_groups *groups);

static inline size_t call_groups__count(const struct call_groups *groups)
{
    return pool__count(&groups->keys);
}
