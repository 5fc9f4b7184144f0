/*
 * A user's own collector, run by VTune's protocol: afresh for each of start, pause, resume and
 * stop, one at a time. A run that fails or hangs costs a warning. All calls accept NULL.
 */
#pragma once

#include "collect/inherited.h"
#include "result/directory.h"

/* The folder of a result into which it writes its CSV files. */
#define CUSTOM_DATA_FOLDER "data"

struct custom;
struct writer;

/* `target` is the pid that the collector is told of, or 0. The pointers must outlive it. */
int custom__open(const char *command, pid_t target, const struct result_dir *dir,
                 struct writer *writer, const struct inherited *inherited, struct custom **custom);
/* `event` must be a string literal. */
void custom__tell(struct custom *custom, const char *event);
/* Moves things on without blocking. Returns whether a run is under way. */
bool custom__tick(struct custom *custom);
/* Waits for every run so far. */
void custom__wait(struct custom *custom);
void custom__close(struct custom *custom);
