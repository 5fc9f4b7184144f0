/*
 * Finds what a container is called, in its runtime's files. They are untrusted: only names are
 * taken from them. This can block for as long as their disk does.
 */
#pragma once

#include <sys/types.h>

#include "platform/container.h"

/*
 * `pid` is a process in the container, or one of the runtime's that is starting it; or 0. It leads
 * to files that are not in the usual places. Returns whether the container has a name.
 */
bool container_files__find(const struct container_ref *ref, pid_t pid,
                           struct container_names *names);
