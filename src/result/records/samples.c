#include "result/records/samples.h"

/* clang-format off */
RECORD_TYPE(pmu_event,
    FIELD(pmu_event, id, ID, ""),
    FIELD(pmu_event, name, TEXT, ""),
    FIELD(pmu_event, measure, UINT, ""),
    FIELD(pmu_event, flags, UINT, ""),
    FIELD(pmu_event, precise, UINT, ""),
    FIELD(pmu_event, frequency, UINT, "Hz"),
    FIELD(pmu_event, period, UINT, "events"));
RECORD_TYPE(sample,
    FIELD(sample, time_ns, TIME, "ns"),
    FIELD(sample, event, ID, ""),
    FIELD(sample, task, ID, ""),
    FIELD(sample, stack, ID, ""),
    FIELD(sample, kernel_stack, ID, ""),
    FIELD(sample, place, ID, ""),
    FIELD(sample, weight, DELTA, "events"),
    FIELD(sample, cpu, UINT, ""));
RECORD_TYPE(event_count,
    FIELD(event_count, time_ns, TIME, "ns"),
    FIELD(event_count, duration_ns, UINT, "ns"),
    FIELD(event_count, event, ID, ""),
    FIELD(event_count, count, UINT, "events"),
    FIELD(event_count, value, UINT, "events"),
    FIELD(event_count, enabled_ns, UINT, "ns"),
    FIELD(event_count, running_ns, UINT, "ns"));
RECORD_TYPE(loop,
    FIELD(loop, id, ID, ""),
    FIELD(loop, parent, ID, ""),
    FIELD(loop, function, TEXT, ""),
    FIELD(loop, module, TEXT, ""),
    FIELD(loop, address, UINT, ""),
    FIELD(loop, ranges, LIST, ""),
    FIELD(loop, source, TEXT, ""),
    FIELD(loop, first_line, UINT, ""),
    FIELD(loop, last_line, UINT, ""));
/* clang-format on */
