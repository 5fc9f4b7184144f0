/* Wall-clock times as people type and read them, in the local time zone. */
#pragma once

#include <time.h>

#include "base/types.h"

/* Keeps the second that was last written, since times come in runs. Start it zeroed. */
struct wall_text {
    char text[48];
    time_t second;
    size_t fraction_at;
};

/* "2026-03-01T13:44:00.250000+01:00", from ns since 1970. It lasts until the next call. */
const char *wall_time__format(struct wall_text *out, s64 wall_ns);
/* "2026-03-01 13:44:00 +01:00". */
struct wall_text wall_time__brief(s64 wall_ns);

struct typed_time {
    struct tm fields; /* without `has_date`, only the time of day */
    s64 fraction_ns;
    long offset_s; /* east of UTC */
    bool has_date, has_offset;
};

/*
 * Reads ISO 8601, or a time of day. Returns 1; 0 for a text of another kind; or -EINVAL, with a
 * message, for one that begins as a time and goes wrong.
 */
int typed_time__parse(const char *text, struct typed_time *typed);

/* Gives it the date on which `wall_ns` falls in its zone, plus `days`. */
void typed_time__set_date(struct typed_time *typed, s64 wall_ns, int days);
/*
 * The moments that a time with a date can mean, the earlier first. A change of the local zone's
 * offset skips some times, and repeats others.
 */
size_t typed_time__moments(const struct typed_time *typed, s64 wall_ns[static 2]);
