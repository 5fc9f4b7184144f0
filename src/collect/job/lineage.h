/* Records which rank each process belongs to, since a rank's command is often a wrapper script. */
#pragma once

#include "probe/collector.h"

struct lineage;

/* Without BPF only the ranks' own commands are known, and the result says so. */
int lineage__open(struct collector_env *env, struct lineage **lineage);
/* A rank's command, before it can fork. */
void lineage__add(struct lineage *lineage, u32 rank, pid_t pid);
void lineage__tick(struct lineage *lineage);
/* Accepts NULL. */
void lineage__close(struct lineage *lineage);
