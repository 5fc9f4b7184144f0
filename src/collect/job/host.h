/* The recording side of a job: admits the ranks on this host, and knows when all are done. */
#pragma once

#include "collect/job/job.h"
#include "probe/collector.h"

struct job_host;

/* Takes over `listener`. NULL when out of memory. */
struct job_host *job_host__new(const struct job *job, int listener);
/* Waits a short while for the ranks, and makes their held commands targets. */
int job_host__gather(struct job_host *host, struct collector_env *env);
/* Lets their commands run. */
void job_host__release(struct job_host *host);
/* Returns 0, or when the last rank exited, once no other can come. Does not block. */
s64 job_host__tick(struct job_host *host, s64 now_ns);
/* The last use of `env`. Later ranks cannot join. */
void job_host__stop(struct job_host *host);
/* Answers the ranks that still wait: with the pending message if `err` is not 0. Accepts NULL. */
void job_host__close(struct job_host *host, int err);
