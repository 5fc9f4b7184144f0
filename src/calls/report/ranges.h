/* A set of the bytes of a file. A zeroed set is empty. */
#pragma once

#include "base/vec.h"

struct range {
    u64 begin, end;
};

struct ranges {
    VEC(struct range) list;
    size_t tidy; /* this many are sorted and apart from each other */
};

/* Memory grows with the number of separate ranges, not with the number of additions. */
int ranges__add(struct ranges *ranges, u64 begin, u64 end);
/* How many bytes of [begin, end) are in the set. */
u64 ranges__overlap(struct ranges *ranges, u64 begin, u64 end);
void ranges__free(struct ranges *ranges);
