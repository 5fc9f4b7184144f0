/* The files that a command is asked to write. */
#pragma once

#include <stdio.h>

#include "base/atomic_file.h"

/* An output that replaces `path` only once it is whole. SIGINT, SIGTERM and SIGHUP discard it. */
struct output {
    FILE *stream;
    char *path; /* NULL for standard output */
    int folder_fd;
    struct atomic_file file; /* its fd is -1 if the output is written in place */
};

/*
 * NULL or "-" is standard output. Devices and pipes are written in place. Root follows no link
 * that belongs to a user other than the invoking one.
 */
int output__open(struct output *output, const char *path);
/* Publishes the file if `err` is 0, and discards it otherwise. Returns the first error. */
int output__close(struct output *output, int err);

/*
 * From now on, every file that this process creates is private, and outputs belong to the invoking
 * user. The next two do nothing before that.
 */
void output__keep_private(void);
/* Does the same for a file that a library writes to, which may have existed. */
void output__restrict_path(const char *path);
/* Likewise if the output is a file that a shell has just made for it, as with `>page.html`. */
void output__restrict_redirection(const struct output *output);
