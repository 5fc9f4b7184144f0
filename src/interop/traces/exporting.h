/* What the exporters of traces and profiles share. */
#pragma once

#include "interop/interop.h"

enum export_option {
    TAKES_METRIC = 1 << 0,
    TAKES_INTERVAL = 1 << 1,
    TAKES_VIEW = 1 << 2,
    TAKES_LIMIT = 1 << 3,
};

/* Refuses the options that would have no effect. `takes` holds enum export_option values. */
int export_job__check(const struct export_job *job, const char *format, u32 takes);
/* The same for a format that holds only the block requests of one host. */
int export_job__check_requests(const struct export_job *job, const char *format);
/* Warns if the result lacks some of its events, which the other tool could not tell. */
int export_job__warn_of_losses(const struct export_job *job);
/* A time of the session on its first host's monotonic clock, since formats have none before 0. */
u64 export_job__clock(const struct export_job *job, s64 time_ns);
