/* Writes ASCII SDDF. A failure sticks, and is returned by whatever returns one next. */
#pragma once

#include <zlib.h>

#include "base/buffer.h"
#include "formats/sddf/schema.h"

struct sddf_printer {
    gzFile file;
    struct buffer out;
    int err;
};

/* Writes the heading and every descriptor. Call sddf_printer__close even if this fails. */
int sddf_printer__open(struct sddf_printer *printer, FILE *stream, bool compressed);
/* Returns the first error, `err` included. */
int sddf_printer__close(struct sddf_printer *printer, int err);

/* `type` is one of sddf_own_types. */
int sddf_printer__record(struct sddf_printer *printer, const struct record_type *type,
                         const void *record);
int sddf_printer__call(struct sddf_printer *printer, const struct call_record *call, u32 pid,
                       const char *path);
