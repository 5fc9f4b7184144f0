/* Paths as programs pass them, made absolute. */
#pragma once

#include "base/types.h"

#define TYPED_PATH_SLACK 8

/*
 * `names` holds a typed path and then, if that is relative, the names of its directory from the
 * innermost outwards; each ends in NUL. `path` needs size + TYPED_PATH_SLACK bytes. With `cut`,
 * the outermost names are missing.
 *
 * Symbolic links are not followed. So ".." is resolved only against the directory's own names,
 * which hold none.
 */
void typed_path__join(char *path, const char *names, size_t size, bool cut);
/* The event_handler of EVENT_TYPED_PATH, for a struct names. */
void typed_path__take(void *names, const void *event, size_t size);
