/* Where things are in ELF files, and in the memory of a running process. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

/* The file offset of an exported function's code; -ENOENT, without a message, if there is none. */
int elf__function_offset(int fd, const char *name, u64 *offset);

struct image_mapping {
    u64 start, end, offset;
    bool executable;
    char *path; /* "" if anonymous */
};

struct image {
    pid_t pid;
    int memory_fd;
    VEC(struct image_mapping) mappings;
};

/* `image` can be closed after a failure too. */
int image__open(struct image *image, pid_t pid);
void image__close(struct image *image);

bool image__exports(const struct image *image, const char *function);
/* The address of a function of the C library, or 0. */
u64 image__libc_function(const struct image *image, const char *name);
/* The address of these instructions in the C library or the vDSO, or 0. */
u64 image__find_code(const struct image *image, const void *code, size_t size);
/* Whether one mapping holds all of [start, end). */
bool image__holds(const struct image *image, u64 start, u64 end);
int image__write(const struct image *image, u64 address, const void *bytes, size_t size);
