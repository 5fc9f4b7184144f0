/* Names the encoding of a text file. */
#pragma once

#include <stdio.h>

#include "base/types.h"

struct encoding {
    const char *name; /* as ICU knows it */
    bool is_unicode;
    bool is_wide; /* ASCII is not written as ASCII */
};

int encoding__detect(const void *bytes, size_t size, const struct encoding **encoding);
/* From all of a regular file, whose position stays as it is. */
int encoding__of_file(FILE *file, const struct encoding **encoding);
