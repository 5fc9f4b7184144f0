#include "result/records/calls.h"

/* clang-format off */
#define SUM(member, unit) \
    {#member, FIELD_UINT, unit, offsetof(struct call_total_record, sums.member), sizeof(u64)}

RECORD_TYPE(call,
    FIELD(call, time_ns, TIME, "ns"),
    FIELD(call, duration_ns, UINT, "ns"),
    FIELD(call, task, ID, ""),
    FIELD(call, stack, ID, ""),
    FIELD(call, file, ID, ""),
    FIELD(call, new_file, ID, ""),
    FIELD(call, offset, DELTA, "bytes"),
    FIELD(call, size, UINT, "bytes"),
    FIELD(call, result, INT, ""),
    FIELD(call, flags, UINT, ""),
    FIELD(call, call, UINT, ""),
    FIELD(call, syscall, UINT, ""),
    FIELD(call, other_end_ns, UINT, "ns"),
    FIELD(call, filled_bytes, UINT, "bytes"));
RECORD_TYPE(call_total,
    FIELD(call_total, time_ns, TIME, "ns"),
    FIELD(call_total, span_ns, UINT, "ns"),
    FIELD(call_total, task, ID, ""),
    FIELD(call_total, stack, ID, ""),
    FIELD(call_total, file, ID, ""),
    FIELD(call_total, call, UINT, ""),
    FIELD(call_total, syscall, UINT, ""),
    FIELD(call_total, flags, UINT, ""),
    FIELD(call_total, region_shift, UINT, ""),
    SUM(count, ""),
    SUM(errors, ""),
    SUM(bytes, "bytes"),
    SUM(duration_ns, "ns"),
    SUM(max_ns, "ns"),
    SUM(device_calls, ""),
    SUM(sequential, ""),
    SUM(strided, ""),
    SUM(random, ""),
    SUM(aligned, ""),
    SUM(low, "bytes"),
    SUM(high, "bytes"),
    FIELD(call_total, sizes, LIST, ""),
    FIELD(call_total, durations, LIST, ""),
    FIELD(call_total, region_calls, LIST, ""),
    FIELD(call_total, region_bytes, LIST, "bytes"),
    SUM(hits, ""),
    SUM(misses, ""),
    SUM(filled_bytes, "bytes"));
/* clang-format on */

const char *call__name(u32 call)
{
    static const char *const names[CALL_COUNT] = {
        "other",     "open",     "close",   "read",     "write",  "seek",  "sync",
        "truncate",  "allocate", "stat",    "rename",   "unlink", "mmap",  "writeback",
        "lock",      "getdents", "access",  "mkdir",    "mknod",  "chmod", "chown",
        "utimensat", "link",     "symlink", "readlink", "statfs", "xattr",
    };

    return names[call < CALL_COUNT ? call : CALL_OTHER];
}

_Static_assert(SYSCALL_COUNT <= 256, "records hold it in a byte");

const char *syscall__name(u32 syscall)
{
#define X(name, ...) #name,
    static const char *const names[SYSCALL_COUNT] = {"unknown", EACH_SYSCALL(X, X, X, X)};
#undef X

    return names[syscall < SYSCALL_COUNT ? syscall : SYSCALL_unknown];
}
