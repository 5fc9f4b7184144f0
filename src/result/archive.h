/*
 * Remembers the definitions that a rotating result may have to write again, in bounded memory.
 * Each type has two generations. A definition that is used moves to the young one; when that is
 * full, the old one is forgotten. Private to src/result.
 */
#pragma once

#include "base/idmap.h"
#include "result/columns.h"

#define ARCHIVE_SHELVES 5

struct generation {
    struct batch records;
    struct idmap rows; /* u32, by id */
};

struct shelf {
    struct generation young, old;
    u32 era; /* how often the generations have turned; any thread may read it */
};

struct archive {
    struct shelf shelves[ARCHIVE_SHELVES];
};

void archive__init(struct archive *archive);
void archive__free(struct archive *archive);
/* The number of a type's shelf, or -1 if it is not kept here. */
int archive__shelf(const struct record_type *type);

/* Takes a batch whose type has a shelf. */
int archive__keep(struct archive *archive, const struct batch *batch);
/* Adds a definition to the batch in `out` for its shelf. Returns 1, 0 if it is unknown, or -errno.
 */
int archive__recall(struct archive *archive, u64 id, struct batch out[ARCHIVE_SHELVES]);
/* Turns the shelves that are full. Returns whether there were any. */
bool archive__age(struct archive *archive);
