/* For collectors that sum events up into records, and write those now and then. */
#pragma once

#include "base/idmap.h"
#include "result/writer.h"

/* Widens a record's stretch of time to take in [begin_ns, end_ns]. A time of 0 is no stretch. */
static inline void span__extend(s64 *time_ns, u64 *duration_ns, s64 begin_ns, s64 end_ns)
{
    end_ns = MAX(end_ns, *time_ns + (s64)*duration_ns);
    *time_ns = *time_ns ? MIN(*time_ns, begin_ns) : begin_ns;
    *duration_ns = end_ns - *time_ns;
}

/* Writes a map whose values are records, and empties it. */
static inline void writer__add_all(struct writer *writer, const struct record_type *type,
                                   struct idmap *records)
{
    const void *record;

    idmap_each(record, records)
        writer__add(writer, type, record);
    idmap__free(records);
}
