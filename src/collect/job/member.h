/* One rank of a job: it has its command recorded by the host's collection. */
#pragma once

#include "collect/job/job.h"

struct job_host;

/* Records the job, in a process of its own. It must close `host`. */
typedef void (*job_recorder)(void *context, struct job_host *host);

/*
 * Joins the collection, first forking a process for `record` if there is none, and runs the
 * command. Returns its status as a shell would, or -errno if it never started or recording failed.
 */
int member__run(const struct job *job, const struct collect_options *options, job_recorder record,
                void *context);
