#include "result/records/stuck.h"

/* clang-format off */
RECORD_TYPE(stuck,
    FIELD(stuck, time_ns, TIME, "ns"),
    FIELD(stuck, age_ns, UINT, "ns"),
    FIELD(stuck, kind, UINT, ""),
    FIELD(stuck, flags, UINT, ""),
    FIELD(stuck, count, UINT, ""),
    FIELD(stuck, disk, ID, ""),
    FIELD(stuck, sector, DELTA, "sectors"),
    FIELD(stuck, bytes, UINT, "bytes"),
    FIELD(stuck, op, UINT, ""),
    FIELD(stuck, origin, ID, ""),
    FIELD(stuck, task, ID, ""),
    FIELD(stuck, stack, ID, ""),
    FIELD(stuck, file, ID, ""),
    FIELD(stuck, wait_kind, UINT, ""),
    FIELD(stuck, command, UINT, ""));
/* clang-format on */
