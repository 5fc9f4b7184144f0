/* --flush: writes out the files that the targets left dirty, on a thread of its own. */
#pragma once

#include "base/idmap.h"
#include "result/records/block.h"
#include "result/records/definitions.h"

struct flush;
struct writer;

/* NULL when out of memory. */
struct flush *flush__new(void);
/* Accepts NULL. One that is busy is left to the end of the process, as its disk may be stuck. */
void flush__free(struct flush *flush);

/* Both keep a bounded number. */
void flush__note_file(void *flush, const struct file_record *file);
void flush__note_origin(struct flush *flush, const struct origin_record *origin);

/* `dirty` has the bytes that each origin left; `incomplete` says that it may lack some. */
void flush__begin(struct flush *flush, const struct idmap *dirty, bool incomplete);
bool flush__busy(const struct flush *flush);
/* Notes what was not written out. */
void flush__report(const struct flush *flush, struct writer *writer);
