/*
 * Keeps compiled unwind tables between runs, by build id. The cache is private to the user whom
 * platio runs as: a directory or file that anyone else could have written is not used.
 */
#pragma once

#include "stacks/table.h"

struct table_cache;

/* NULL if there is no safe place for it. Every function here accepts that. */
struct table_cache *table_cache__open(void);
void table_cache__close(struct table_cache *cache);

/* Fills an empty table with that of the ELF file in `fd`, if the cache has it. */
bool table_cache__get(struct table_cache *cache, int fd, struct unwind_table *table);
void table_cache__put(struct table_cache *cache, int fd, const struct unwind_table *table);
