/* Records which rank each process belongs to, since a rank's command is often a wrapper script. */
#pragma once

#include "probe/collector.h"

struct rank_processes;

/* Without BPF only the ranks' own commands are known, and the result says so. */
int rank_processes__open(struct collector_env *env, struct rank_processes **processes);
/* A rank's command, before it can fork. */
void rank_processes__add(struct rank_processes *processes, u32 rank, pid_t pid);
void rank_processes__tick(struct rank_processes *processes);
/* Accepts NULL. */
void rank_processes__close(struct rank_processes *processes);
