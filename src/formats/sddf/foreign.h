/* Makes the definitions and totals that a trace from another tool does not bring along. */
#pragma once

#include "result/records/call_totals.h"

struct foreign_trace {
    struct writer *writer;
    struct idmap tasks, files;
    struct call_totals totals;
    s64 end_ns;
};

/* `file` is the trace's own number, or negative for none. `name` is NULL except in an open. */
int foreign_trace__add(struct foreign_trace *trace, struct call_record *call, u32 processor,
                       s32 file, const char *name);
/* Writes the last totals and the end mark. */
int foreign_trace__finish(struct foreign_trace *trace);
void foreign_trace__free(struct foreign_trace *trace);
