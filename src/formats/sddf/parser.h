/* Reads any ASCII SDDF file, plain or gzipped, record by record in bounded memory. */
#pragma once

#include "base/vec.h"

#define SDDF_MAX_DESCRIPTORS 4096
#define SDDF_MAX_FIELDS 1024
#define SDDF_MAX_NAME_BYTES 256
#define SDDF_MAX_DIMENSIONS 8
#define SDDF_MAX_CELLS (1 << 20) /* numbers, and also bytes of text, in one record */

struct sddf_field {
    const char *name;
    bool is_text;
    u32 dimensions;
};

struct sddf_descriptor {
    const char *name;
    size_t number; /* from 0, in the order of their first appearance */
    u64 version;   /* differs between any two descriptors, also if one replaces the other */
    VEC(struct sddf_field) fields;
};

/* A text, or else numbers. An array of texts keeps only its first. */
struct sddf_value {
    const char *text;
    const u64 *integers; /* two's complement; a real is rounded */
    const long double *reals;
    size_t count;
};

/* There is a value for each field. They last for the call. Returns 0 or -errno. */
typedef int (*sddf_visitor)(void *context, const struct sddf_descriptor *descriptor,
                            const struct sddf_value *values);

/* An error's message names the file and the line. */
int sddf__parse(const char *path, sddf_visitor visit, void *context, size_t *descriptor_count);
