/*
 * Raw tracepoint programs that are attached only while they are needed. Attaching and detaching can
 * wait for RCU, for longer than a ring holds, so during collection a thread of their own does it.
 * So their links are kept here: the attachments of objects.h belong to the main thread.
 */
#pragma once

#include <pthread.h>

#include "base/types.h"

struct bpf_object;
struct bpf_program;
struct probe;

#define MOST_SWITCHED_HOOKS 4

struct hook_switch {
    struct {
        const char *tracepoint;
        int program_fd, link_fd;
    } hooks[MOST_SWITCHED_HOOKS];
    size_t count;

    pthread_t thread;
    bool busy, attaching, done;
    int err;
};

/* Adds a program of a loaded object, unless it was left out. It has a tally as in probe__attach. */
int hook_switch__add(struct hook_switch *hooks, struct probe *probe, struct bpf_object *object,
                     struct bpf_program *program, const char *name);
/* Whether all of them are attached, and none is being detached. */
bool hook_switch__is_on(const struct hook_switch *hooks);
/* Attaches them at once. */
int hook_switch__attach(struct hook_switch *hooks);
/* Takes the next step towards the wanted state, and reports the failure of the last. */
int hook_switch__follow(struct hook_switch *hooks, bool wanted);
/* Detaches them at once. Accepts one that is all zeroes. */
void hook_switch__close(struct hook_switch *hooks);
