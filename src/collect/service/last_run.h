/*
 * With --save-on-slow, the same command must start again whatever became of the last run. That
 * run's result, if -r names it, becomes NAME.previous in place of the one before, unless that
 * holds an incident that still cannot be saved.
 */
#pragma once

#include "collect/service/save_folder.h"
#include "result/directory.h"

/* Gets the chance to save an incident that the last run did not. */
typedef int (*incident_rescuer)(void *context, const struct snapshot *snapshot,
                                const struct incident *incident);

/* Frees the name, unless it is that of something else. Fails if that run still goes on. */
int last_run__set_aside(const char *pattern, const char *tag, uid_t uid, incident_rescuer rescue,
                        void *context);

/* Marks a new result as one to set aside. It is in use until the returned descriptor is closed. */
int last_run__claim(const struct result_dir *dir);
/* For a result that never began. */
void last_run__disclaim(const struct result_dir *dir);
/* Leaves word for the next run of an incident that is still to be saved; NULL takes it back. */
void last_run__set_unsaved(const struct result_dir *dir, const struct incident *incident);
