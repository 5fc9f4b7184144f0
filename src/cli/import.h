#pragma once

#include <stddef.h>

/*
 * Imports files into a result, or makes one of them. With no `result_dir` it takes the newest
 * result here, or the next free name. Returns 0, or -errno with a message and nothing changed.
 */
int cli__import(const char *result_dir, const char *const *paths, size_t count);
