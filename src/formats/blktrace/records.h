/* Writes the requests that were put together, with their origins. */
#pragma once

#include "formats/blktrace/pending.h"

struct request_writer {
    const struct blk_trace *trace;
    struct writer *writer;
    const u64 *disk_ids, *task_ids; /* by place in the trace */
    struct idmap origins;           /* of u64 */
    VEC(u64) part_origins, part_bytes;
};

/* Drops the request and its bios, which must be in no list. A failure is left in `pending`. */
void request_writer__add(struct request_writer *out, struct pending_table *pending, u32 number,
                         u64 end_ns, u16 flags);
void request_writer__free(struct request_writer *out);
