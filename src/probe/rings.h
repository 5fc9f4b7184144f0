/* One ring for each CPU, and the handlers of their events. Private to src/probe. */
#pragma once

#include "base/vec.h"
#include "probe/probe.h"

struct rings {
    VEC(struct ring_map) maps;
    size_t bytes; /* of each */
    u64 drained_bytes;
    struct {
        event_handler handle;
        void *context;
    } handlers[EVENT_KINDS];
};

/* How many rings a machine gets: a power of two. */
u32 rings__count(u32 cpus);
/* Makes the rings and puts them into the array of maps `outer_fd`. */
int rings__open(struct rings *rings, int outer_fd, u32 count, u64 bytes);
int rings__watch(const struct rings *rings, int epoll_fd);
void rings__drain(struct rings *rings);
void rings__close(struct rings *rings);
