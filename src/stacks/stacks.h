/*
 * Follows the targets' mappings, feeds unwind tables to the kernel, and writes each stack with
 * its symbols. stacks.bpf.h is the kernel's side. The slow work has threads of its own.
 */
#pragma once

#include <sys/types.h>

#include "base/types.h"

struct probe;
struct stacks;
struct writer;

struct stacks_options {
    bool keep_source;
    uid_t uid; /* source text is read with this user's rights */
    gid_t gid;
};

/* `probe` may be NULL; if not, call this before loading any object that takes stacks. */
int stacks__open(struct writer *writer, struct probe *probe, const struct stacks_options *options,
                 struct stacks **stacks);
/* Follows a process and its later children: one that is running, or one held before its exec. */
int stacks__follow(struct stacks *stacks, pid_t pid);
int stacks__follow_everything(struct stacks *stacks);
/* After the last event: waits until every stack is written. */
void stacks__finish(struct stacks *stacks);
/* Accepts NULL. */
void stacks__close(struct stacks *stacks);
