/*
 * Parallel jobs. Each rank's platio only runs its command (member.h). The first on a host also
 * forks one process that records them all (host.h), so that any rank can exit when its command
 * does, as launchers expect.
 */
#pragma once

#include "probe/collect_options.h"

struct job {
    u32 rank;
    u32 size, local_size; /* ranks in all, and on this host; 0 if the launcher does not tell */
    const char *launcher;
    u64 channel; /* the same for ranks of one job and user that ask for the same result */
};

/* What a member tells the host. */
enum job_message {
    JOB_JOIN = 1, /* numbers: its rank, and the pid of its held command */
    JOB_EXIT,     /* numbers: the command's status */
};

/* 1 if this process is one of several ranks that share a collection, 0 if not, or -errno. */
int job__detect(const struct collect_options *options, struct job *job);
