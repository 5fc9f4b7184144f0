#include "result/records/cpu.h"

/* clang-format off */
RECORD_TYPE(cpu,
    FIELD(cpu, cpu, UINT, ""),
    FIELD(cpu, node, INT, ""));
RECORD_TYPE(cpu_span,
    FIELD(cpu_span, time_ns, TIME, "ns"),
    FIELD(cpu_span, duration_ns, UINT, "ns"),
    FIELD(cpu_span, online, LIST, ""),
    FIELD(cpu_span, cpus, LIST, ""),
    FIELD(cpu_span, active_ns, LIST, "ns"),
    FIELD(cpu_span, iowait_ns, LIST, "ns"),
    FIELD(cpu_span, blocked_ns, UINT, "ns"),
    FIELD(cpu_span, stalled_ns, UINT, "ns"));
RECORD_TYPE(faults,
    FIELD(faults, time_ns, TIME, "ns"),
    FIELD(faults, duration_ns, UINT, "ns"),
    FIELD(faults, task, ID, ""),
    FIELD(faults, birth, UINT, ""),
    FIELD(faults, minor, UINT, ""),
    FIELD(faults, major, UINT, ""));
RECORD_TYPE(fault_site,
    FIELD(fault_site, time_ns, TIME, "ns"),
    FIELD(fault_site, duration_ns, UINT, "ns"),
    FIELD(fault_site, task, ID, ""),
    FIELD(fault_site, stack, ID, ""),
    FIELD(fault_site, file, ID, ""),
    FIELD(fault_site, anonymous, UINT, ""),
    FIELD(fault_site, minor, UINT, ""),
    FIELD(fault_site, major, UINT, ""));
/* clang-format on */
