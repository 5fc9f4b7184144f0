/* Whom a collection records: a command, running processes, a job's ranks, or everything. */
#pragma once

#include "collect/attach.h"
#include "collect/launch.h"
#include "probe/collector.h"

struct job_host;

/* Zero it, and set `job` if the ranks of a job take the place of the command. */
struct targets {
    struct job_host *job;
    struct launch command;
    struct attachment attachment;
    bool attaching, ended;
};

/* Checks what can be checked before the slow work of opening the collectors. */
int targets__find(struct targets *targets, const struct collect_options *options);
/* Makes them targets of the probe and the stacks. Commands are forked, and held. */
int targets__hold(struct targets *targets, struct collector_env *env,
                  const struct inherited *inherited);
void targets__release(struct targets *targets);
/* Sets `ended` once the targets are gone, and records how they ended. Does not block. */
void targets__poll(struct targets *targets, struct collector_env *env, s64 now_ns);
/* At the end: says so in the result if no chosen container ever ran. */
void targets__note_absence(const struct targets *targets, const struct collector_env *env);
/* The last use of the probe and the writer. */
void targets__stop(struct targets *targets);
/* Leaves a running command running, and `job` open. */
void targets__free(struct targets *targets);

/* Makes a process that is held before its exec a target from that exec on. */
int targets__add_held(struct collector_env *env, pid_t pid);
