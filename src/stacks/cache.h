/* Keeps compiled unwind tables between runs. */
#pragma once

#include "stacks/cache_folder.h"
#include "stacks/table.h"

/* Fills an empty table with that of the ELF file in `fd`, if the cache has it. */
bool table_cache__get(struct cache_folder *cache, int fd, const struct stat *binary,
                      struct unwind_table *table);
void table_cache__put(struct cache_folder *cache, int fd, const struct stat *binary,
                      const struct unwind_table *table);
