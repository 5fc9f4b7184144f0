/* The values of --from and --to that only a session can place: marks and clock times. */
#pragma once

#include "query/wall_clock.h"

/* The first mark with this text after `after_ns`; or else, as wall_clock__place does, a time. */
int time_bound__place(struct session *session, const char *text, enum time_bound bound,
                      s64 after_ns, s64 *time_ns);
