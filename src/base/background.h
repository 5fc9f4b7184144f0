/* Work that may block for ever, as reading /proc can, on a thread that is given up if need be. */
#pragma once

#include "base/types.h"

struct background;

/* `work` gets a copy of `data`, and must use nothing else of the caller's. NULL if it cannot start.
 */
struct background *background__start(void (*work)(void *data), const void *data, size_t size);
/* That copy, if the work is done within `wait_ns`; else NULL. */
const void *background__result(struct background *job, s64 wait_ns);
/* Does not wait. Accepts NULL. */
void background__release(struct background *job);
