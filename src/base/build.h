/* How this program was linked. */
#pragma once

#include <stdbool.h>

/* Whether it is the one file of scripts/standalone, which can load no library. */
bool build__is_standalone(void);
