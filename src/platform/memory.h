/* How much memory platio can take. */
#pragma once

#include "base/types.h"

/* The least of what the machine has available, and what each of platio's cgroups has left. */
u64 memory__available(const char *sysfs);
