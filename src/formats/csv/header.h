/* The header row of VTune's interval and counter tables. */
#pragma once

#include "base/pool.h"
#include "formats/csv/clocks.h"

#define MAX_NAME_BYTES 1024
#define COUNTER_HINT "end a name in .COUNT for a running total, or in .INST for a momentary value"

enum role {
    ROLE_NAME,
    ROLE_START,
    ROLE_END,
    ROLE_STAMP, /* of a counter table */
    ROLE_PID,
    ROLE_TID,
    SINGLE_ROLES, /* the roles above belong to one column each */
    ROLE_TOTAL = SINGLE_ROLES,
    ROLE_INSTANT,
    ROLE_BLANK,
    ROLE_OTHER,
};

struct header_column {
    enum role role;
    const char *name; /* of a counter, without its ending; else as written */
};

struct header {
    VEC(struct header_column) columns;
    int at[SINGLE_ROLES]; /* each role's column, or -1 */
    enum stamp_clock clock;
};

/* Whether a row names a time column and another, as no title or row of data does. */
bool header__is_one(char *const *fields, size_t count);
/* Replaces what `header` held. Names are copied to `names`. */
int header__read(struct header *header, char *const *fields, size_t count, struct pool *names);

static inline bool header__has_counters(const struct header *header)
{
    return header->at[ROLE_STAMP] >= 0;
}
