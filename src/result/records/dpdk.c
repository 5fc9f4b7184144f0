#include "result/records/dpdk.h"

/* clang-format off */
RECORD_TYPE(dpdk_poller,
    FIELD(dpdk_poller, id, ID, ""),
    FIELD(dpdk_poller, task, ID, ""),
    FIELD(dpdk_poller, port, UINT, ""),
    FIELD(dpdk_poller, queue, UINT, ""),
    FIELD(dpdk_poller, device, TEXT, ""));
RECORD_TYPE(dpdk_polls,
    FIELD(dpdk_polls, time_ns, TIME, "ns"),
    FIELD(dpdk_polls, duration_ns, UINT, "ns"),
    FIELD(dpdk_polls, poller, ID, ""),
    FIELD(dpdk_polls, packets, UINT, ""),
    FIELD(dpdk_polls, batches, LIST, "packets"),
    FIELD(dpdk_polls, counts, LIST, ""));
RECORD_TYPE(dpdk_spin,
    FIELD(dpdk_spin, time_ns, TIME, "ns"),
    FIELD(dpdk_spin, duration_ns, UINT, "ns"),
    FIELD(dpdk_spin, task, ID, ""),
    FIELD(dpdk_spin, spin_ns, UINT, "ns"));
RECORD_TYPE(dpdk_port,
    FIELD(dpdk_port, time_ns, TIME, "ns"),
    FIELD(dpdk_port, duration_ns, UINT, "ns"),
    FIELD(dpdk_port, pid, UINT, ""),
    FIELD(dpdk_port, port, UINT, ""),
    FIELD(dpdk_port, packets, UINT, ""),
    FIELD(dpdk_port, missed, UINT, "packets"),
    FIELD(dpdk_port, errors, UINT, "packets"),
    FIELD(dpdk_port, no_buffer, UINT, ""));
/* clang-format on */
