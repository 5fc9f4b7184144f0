/* Which calls are recorded, and where each has its arguments. */
#pragma once

#include "calls/record/shared.h"

/* Fills the tables of a zeroed configuration, with this architecture's system call numbers. */
void call_rules__fill(struct call_config *config);
