/* What this machine and this user can record. */
#pragma once

#include "probe/collector.h"

/* Adds the machine's findings, then each collector's. Returns whether block requests can be traced.
 */
bool checks__run(struct checklist *list);
