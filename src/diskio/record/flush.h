/* --flush: writes out the files that the targets left dirty, on a thread of its own. */
#pragma once

#include "diskio/record/dirty_data.h"
#include "result/records/definitions.h"

struct flush;
struct writer;

/* NULL when out of memory. */
struct flush *flush__new(void);
/* Accepts NULL. One that is busy is left to the end of the process, as its disk may be stuck. */
void flush__free(struct flush *flush);

/* Keeps a bounded number. */
void flush__note_file(void *flush, const struct file_record *file);
void flush__begin(struct flush *flush, struct dirty_data *data, struct diskio_bpf *bpf);
bool flush__busy(const struct flush *flush);
/* Notes what was not written out. */
void flush__report(const struct flush *flush, struct writer *writer);
