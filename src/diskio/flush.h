/* --flush: writes out the files that the targets left dirty, on a thread of its own. */
#pragma once

#include <pthread.h>

#include "base/idmap.h"
#include "base/vec.h"
#include "result/records/block.h"
#include "result/records/definitions.h"

struct writer;

struct flush {
    struct writer *writer;
    struct idmap files;          /* struct file_record by id, with paths from malloc */
    struct idmap file_of_origin; /* for writeback origins */
    VEC(struct file_record) dirty;
    bool incomplete; /* some dirty data has no known file */
    pthread_t thread;
    bool running, done;
};

void flush__init(struct flush *flush, struct writer *writer);
/* Waits for the thread. */
void flush__free(struct flush *flush);

/* Both keep a bounded number. */
void flush__note_file(void *flush, const struct file_record *file);
void flush__note_origin(struct flush *flush, const struct origin_record *origin);

/* `dirty` has the bytes that each origin left. */
void flush__begin(struct flush *flush, const struct idmap *dirty);
bool flush__busy(const struct flush *flush);
