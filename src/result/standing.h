/*
 * The records that are written once and hold from then on, such as facts and disks, in bounded
 * memory. Each slice of a spool gets them all. Private to src/result.
 */
#pragma once

#include "base/idmap.h"
#include "result/columns.h"

struct standing {
    VEC(struct batch) batches; /* one for each type */
    struct idmap ids;          /* bool: whether it was used since room was last made */
};

#define STANDING ((struct standing){.ids = IDMAP(bool)})

/* Keeps the rows that stand, and adds the others to `rest`. Returns 0, or -ENOMEM. */
int standing__take(struct standing *standing, const struct batch *batch, struct batch *rest);
/* Whether rows of this type may stand. */
bool standing__wants(const struct record_type *type);
/* Whether one of them defines the id. */
bool standing__use(struct standing *standing, u64 id);
void standing__free(struct standing *standing);
