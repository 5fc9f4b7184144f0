/*
 * libplatio-dpdk.so, which runs inside other people's programs. It needs only libc, prints nothing,
 * keeps no descriptor open, and does nothing in a process that has no DPDK.
 */
#pragma once

#include <sched.h>

#include "dpdk/record/region.h"

#define EXPORTED __attribute__((visibility("default")))

/* What a callback is registered with. Never freed, as a callback is never removed. */
struct rx_queue {
    struct shared_poller *poller; /* of the thread that polled last */
    const struct region *full;    /* the one that had no room for it */
    const char *device;
    bool hooked;
};

/* polls.c */

/* Counts into `region` from now on. Returns the process's entry, or NULL if there is no room. */
struct shared_process *polls__begin(struct region *region);
/* The region that was last begun, or NULL. */
struct region *polls__region(void);
/* In the child of a fork. */
void polls__forget_thread(void);
void polls__init_queue(struct rx_queue *queue, const char *device);
/* Takes the CPUs on which threads have polled out of `cpus`. */
void polls__avoid(cpu_set_t *cpus);
u16 polls__on_receive(u16 port, u16 queue, void **packets, u16 received, u16 room, void *rx_queue);

/* ports.c: all that calls into DPDK */

/* Whether DPDK's functions were found. `everywhere` also searches privately loaded modules. */
bool ports__find_dpdk(bool everywhere);
int ports__start(u16 port);
/* Registers the callback on each of the port's queues that lacks it. */
void ports__hook(u16 port);
/* Hooks the ports that started since the last look, and tells platio which ones run. */
void ports__look(struct shared_process *process);
bool ports__any_hooked(void);
/* In the child of a fork. */
void ports__reset_lock(void);

/* The entry points. */
EXPORTED int rte_eth_dev_start(u16 port);
EXPORTED void platio_dpdk_attach_1(struct region *region);
EXPORTED void *platio_dpdk_load(void *region);
