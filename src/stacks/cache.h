/*
 * Keeps compiled unwind tables between runs, by build id. The cache is private to the user whom
 * platio runs as: a directory or file that anyone else could have written is not used.
 */
#pragma once

#include <sys/stat.h>

#include "stacks/table.h"

struct table_cache;

/* NULL if there is no safe place for it. Every function here accepts that. */
struct table_cache *table_cache__open(void);
void table_cache__close(struct table_cache *cache);

/* Fills an empty table with that of the ELF file in `fd`, if the cache has it. `fd` may be that of
 * a copy, and `binary` is the status of the original. */
bool table_cache__get(struct table_cache *cache, int fd, const struct stat *binary,
                      struct unwind_table *table);
void table_cache__put(struct table_cache *cache, int fd, const struct stat *binary,
                      const struct unwind_table *table);
