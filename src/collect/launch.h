/* Starts a program in two steps, so that it can be made a target before its first instruction. */
#pragma once

#include <sys/types.h>

#include "collect/inherited.h"

enum {
    STATUS_PLATIO_FAILED = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL_BASE = 128,
};

struct launch_plan {
    char *const *argv;
    const char *user;       /* NULL to stay who we are */
    char *const *variables; /* "NAME=value", added to the environment */
    size_t variable_count;
    const int *fds; /* platio's own descriptors that it does get */
    size_t fd_count;
    int output; /* if not 0, it writes to this descriptor and gets no input */
    /* It gets a process group of its own and no input, and its output goes to standard error. */
    bool background;
    const char *working_dir; /* absolute; NULL to stay where we are */
};

/* A zeroed one has not been launched. */
struct launch {
    pid_t pid;
    const char *name;
    int channel; /* to the child, until it has called exec; then -1 */
    bool held, ended;
    int exec_error; /* a positive errno if it could not be run */
    int signal;     /* that killed it, or 0 */
    int status;     /* as a shell would report it */
};

/* Whether `user` exists, and this process may become it. Accepts NULL. */
int launch__check_user(const char *user);
/* Forks, and leaves the child waiting. If platio dies now, the child exits without running. */
int launch__hold(struct launch *launch, const struct launch_plan *plan,
                 const struct inherited *inherited);
void launch__release(struct launch *launch);
/* Waits up to `wait_ns` for the exec: 1 once it is done, 0 before, or -errno if it failed. */
int launch__await_exec(struct launch *launch, s64 wait_ns);
/* Whether it has ended. Does not wait. */
bool launch__poll(struct launch *launch);
/* "exited with status 3", "was killed by SIGSEGV". */
void launch__describe_end(const struct launch *launch, char *text, size_t size);
/* Ends a child that is still held, and leaves any other running. */
void launch__close(struct launch *launch);
