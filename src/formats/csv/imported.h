/* Imported intervals and samples, placed on the session's timeline. */
#pragma once

#include "query/filter.h"
#include "result/records/imported.h"

/* Returns as a session_visitor does. */
typedef int (*imported_visitor)(void *context, const struct imported_record *record, u32 host,
                                s64 time_ns);

/* Visits the well-formed records that overlap the filter's time range and have its pid. */
int imported__scan(struct session *session, const struct filter *filter, imported_visitor visit,
                   void *context);
