/* This process's capabilities. */
#pragma once

#include <linux/capability.h>

#include "base/types.h"

/* Whether one, such as CAP_BPF, is in effect. */
bool privilege__has(int capability);
/*
 * Gives up every capability of a process that is not root, so that no program that it runs gets
 * them. Returns 0, or -1 with errno set. Safe between fork and exec.
 */
int privilege__drop_added(void);
