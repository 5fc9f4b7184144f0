/* What the exporters share. */
#pragma once

#include "formats/formats.h"

/* Refuses wrong usage, such as options that would have no effect. It needs no session. */
int exporter__check(const struct exporter *exporter, const struct export_job *job);
/*
 * For an exporter's `check`: sees each name of a list of views, and refuses an --interval that none
 * of them uses. `check` sets the view of a name, if it stands for one.
 */
int export_job__check_views(const struct export_job *job, const char *list,
                            int (*check)(const struct export_job *job, const char *name,
                                         const struct view **view));
/* Refuses a session that does not suit a format with only the block requests of one host. */
int export_job__check_requests(const struct export_job *job, const char *format);
/* Warns if the result lacks some of its events, which the other tool could not tell. */
int export_job__warn_of_losses(const struct export_job *job);
/* A time of the session on its first host's monotonic clock, since formats have none before 0. */
u64 export_job__clock(const struct export_job *job, s64 time_ns);
