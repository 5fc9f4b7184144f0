/*
 * Asks a process's telemetry socket for its ports' packets and drops, which only the driver knows.
 * Nothing here waits: questions go out at one call, and their answers are read at later ones.
 */
#pragma once

#include <sys/types.h>

#include "dpdk/record/region.h"

struct telemetry;
struct writer;

/* `from_zero` if the ports' counters began within this recording. */
int telemetry__open(pid_t pid, const char *runtime_dir, bool from_zero, struct writer *writer,
                    struct telemetry **telemetry);
void telemetry__close(struct telemetry *telemetry);

/* Asks about the ports that run, unless earlier questions are unanswered. */
void telemetry__ask(struct telemetry *telemetry, const struct shared_process *process);
/* Records the answers that have come. */
void telemetry__receive(struct telemetry *telemetry);
/* After a pause: the next answers are only a starting point. */
void telemetry__restart(struct telemetry *telemetry);
