/* A seccomp filter may kill a process for a system call that loading the library makes. */
#pragma once

#include <sys/types.h>

/*
 * Fails if the thread has such a filter, or one that cannot be read, or if another thread is
 * confined differently. It must be in a ptrace stop.
 */
int seccomp__check(pid_t tid);
