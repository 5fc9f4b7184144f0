/* A file that is written under a temporary name, and gets its own only once it is whole. */
#pragma once

#include <sys/types.h>

struct atomic_file {
    int fd;
    int dir_fd; /* the caller's */
    char temporary[32];
};

enum atomic_mode {
    ATOMIC_REPLACE, /* a link at the name is replaced too, and never written through */
    ATOMIC_NEW,     /* fails with -EEXIST if the name is taken */
};

/* These two return -errno without setting a message. */
int atomic_file__create(struct atomic_file *file, int dir_fd, mode_t mode);
/* Closes the file, and names it if `err` is 0 or else removes it. Returns the first error. */
int atomic_file__finish(struct atomic_file *file, const char *name, enum atomic_mode mode, int err);
