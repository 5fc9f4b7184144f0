/* Finds the library, and has a launched command load it. */
#pragma once

#include "dpdk/record/region_lease.h"
#include "probe/collector.h"

#define LIBRARY_NAME "libplatio-dpdk.so"

/* Beside platio in a build tree, or else where it is installed. `path` has PATH_MAX bytes. */
int library__find(char *path);
/* Writes the library's bytes into a memfd. */
int library__copy(const char *path, int fd);

/* Adds to the environment's launch lists. `copy_fd` is left as it is, or is one to close later. */
int preload__arrange(struct collector_env *env, const char *library,
                     const struct region_lease *lease, int *copy_fd);
