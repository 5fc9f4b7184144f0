/* How the threads of a DPDK program polled their receive queues. */
#pragma once

#include "result/record.h"

#define DPDK_TOPIC "DPDK"
#define DPDK_DROPS_TOPIC "DPDK drops"

/* Batches of more packets than this are counted together, as LARGEST_BATCH + 1. */
#define LARGEST_BATCH 512

/* One thread on one queue. */
struct dpdk_poller_record {
    u64 id;
    u64 task;
    u16 port, queue;
    const char *device; /* the port's name, which for a real one is its PCI address */
};

/* The calls of rte_eth_rx_burst in one interval: counts[i] of them returned batches[i] packets. */
struct dpdk_polls_record {
    s64 time_ns;
    u64 duration_ns;
    u64 poller;
    u64 packets;
    struct list batches, counts;
};

/* A span in which a thread polled, and for how much of it all its queues were empty. */
struct dpdk_spin_record {
    s64 time_ns;
    u64 duration_ns;
    u64 task;
    u64 spin_ns;
};

/* What a port's driver counted in one interval. */
struct dpdk_port_record {
    s64 time_ns;
    u64 duration_ns;
    u32 pid;
    u16 port;
    u64 packets;
    u64 missed;    /* dropped because a receive ring was full */
    u64 errors;    /* dropped as damaged */
    u64 no_buffer; /* failures to allocate an mbuf, which are not packets */
};

extern const struct record_type dpdk_poller_type, dpdk_polls_type, dpdk_spin_type, dpdk_port_type;
