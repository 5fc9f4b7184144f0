/* Ids that records have yet to use, for writer__hold. */
#pragma once

#include "base/idmap.h"

struct held_ids {
    struct idmap ids;
    u64 last;
};

#define HELD_IDS ((struct held_ids){IDMAP(bool)})

/* Takes any number: 0 or a stale one does no harm. Without memory, the id may come to be lost. */
static inline void held_ids__add(struct held_ids *held, u64 id)
{
    if (id && id != held->last)
        idmap__put(&held->ids, held->last = id);
}
