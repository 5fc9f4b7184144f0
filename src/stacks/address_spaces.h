/*
 * Which code lay at which address of each process, and when. Stacks are looked at after the fact,
 * so what exec, dlopen and exit have replaced is remembered for a few seconds.
 */
#pragma once

#include "stacks/runtimes.h"

struct mapping {
    u64 start, end;
    u64 base; /* an address less this is an offset in the binary */
    s64 since_ns;
    struct binary *binary;
};

struct mappings {
    struct mapping *items;
    size_t count, capacity;
};

/* An address space, from a fork or an exec up to the next exec. */
struct address_space {
    s64 since_ns;
    struct mappings mappings; /* oldest first; later ones hide earlier ones */
    struct binary *generated;
    struct loaded_runtimes runtimes;
    struct address_space *older;
};

struct followed_process {
    u32 pid, parent;
    struct address_space *space;
    s64 ended_ns;   /* when its first thread did, or 0 */
    s64 read_ns;    /* when /proc was last read for it */
    int maps_error; /* why that failed, or 0 */
    bool suspect;   /* some of its mappings may be unknown */
    u64 epoch;      /* the kernel's latest, or 0 */
    u64 layout;     /* of its last code map */
    s64 published_ns;
    bool outdated; /* the kernel lacks its latest code map */
};

struct address_spaces {
    struct idmap by_pid; /* to struct address_space, which moves when another is added */
    struct binaries binaries;
    bool everything;
    s64 swept_ns;
};

#define ADDRESS_SPACES ((struct address_spaces){IDMAP(struct followed_process), BINARIES})

void address_spaces__free(struct address_spaces *spaces);
/* Starts to follow a process if it is new, from what /proc says. NULL when out of memory. */
struct followed_process *address_spaces__adopt(struct address_spaces *spaces, u32 pid);
/* Follows every process from now on. One that does its I/O and ends cannot be looked up later. */
void address_spaces__adopt_all(struct address_spaces *spaces);
/* Reads /proc again and dates what is new there from `since_ns`; false if it is too soon. */
bool address_spaces__reread(struct address_spaces *spaces, struct followed_process *process,
                            s64 since_ns);

/* These take events in order of time, and ignore processes that are not followed. */
void address_spaces__fork(struct address_spaces *spaces, u32 parent, u32 pid, s64 time_ns);
void address_spaces__exec(struct address_spaces *spaces, u32 pid, s64 time_ns);
void address_spaces__exit(struct address_spaces *spaces, u32 pid, s64 time_ns);
void address_spaces__map(struct address_spaces *spaces, const struct mapping_event *event);
/* Forgets what was replaced or ended before `horizon_ns`. */
void address_spaces__sweep(struct address_spaces *spaces, s64 horizon_ns);

/* The one that the process had at that time, or NULL. */
struct address_space *followed_process__space(const struct followed_process *process, s64 time_ns);
/* NULL if no known code lay there. */
const struct mapping *followed_process__find(const struct followed_process *process, s64 time_ns,
                                             u64 address);
/* Sets `flat` to the present mappings, sorted and without overlaps. It holds no references. */
int followed_process__flatten(const struct followed_process *process, struct mappings *flat);
