/* Intervals and counters that came from outside, through `platio import`. */
#pragma once

#include "result/record.h"

enum imported_kind {
    IMPORTED_INTERVAL = 0,
    IMPORTED_TOTAL = 1,   /* a sample of a running total */
    IMPORTED_INSTANT = 2, /* a sample of a value at that moment */
    IMPORTED_KIND_COUNT,
};

struct imported_record {
    /* From the start of its result. Not a FIELD_TIME: outside data must not lengthen the run. */
    s64 since_start_ns;
    u64 duration_ns; /* of a sample: until the next one of its counter, or 0 for the last */
    u8 kind;
    const char *name, *source;
    u32 pid, tid; /* 0 where it belongs to none */
    double value;
    double increase; /* of a total over the duration; NAN for the last, and where it falls */
};

/* One file that was imported. Files that hold the same data have the same digest. */
struct import_record {
    const char *source;
    u64 digest;
};

extern const struct record_type imported_type, import_type;
extern const char *const imported_kind_names[IMPORTED_KIND_COUNT];
