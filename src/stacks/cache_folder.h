/*
 * Keeps what was worked out of binaries between runs, by build id. The cache is private to the user
 * whom platio runs as: a directory or file that anyone else could have written is not used.
 */
#pragma once

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/types.h"

struct cache_folder;

/* NULL if there is no safe place for it. Every function here accepts that. */
struct cache_folder *cache_folder__open(const char *kind);
void cache_folder__close(struct cache_folder *cache);

/*
 * The name for the ELF file in `fd`; false if it has no build id. `fd` may be that of a copy, and
 * `binary` is the status of the original.
 */
bool cache_folder__name(int fd, const struct stat *binary, int version, char name[NAME_MAX]);
/* NULL if it has no such file. */
FILE *cache_folder__read(const struct cache_folder *cache, const char *name, u64 *size);
/* The file is the two pieces, one after the other. */
void cache_folder__write(struct cache_folder *cache, const char *name, const void *head,
                         size_t head_size, const void *body, size_t body_size);
