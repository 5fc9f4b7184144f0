/* Files that someone else may have made, beneath a root that need not be platio's. */
#pragma once

#include <jansson.h>

#include "base/types.h"

/* Opens a path whose links, absolute ones too, stay beneath `root`. Returns -errno on failure. */
int untrusted__open(int root, const char *path, int flags);
/* Parses a regular file of bounded size, in bounded memory; NULL for anything else. */
json_t *untrusted__read_json(int root, const char *path_format, ...) PRINTF_LIKE(2, 3);
