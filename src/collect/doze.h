/*
 * Lets `monitor` sleep through its ticks while little happens, as waking costs more than their
 * work. A stop signal, the end of a child, a control client or a ring that fills wakes it.
 */
#pragma once

#include <signal.h>

#include "base/types.h"

struct doze;
struct probe;

/* `listener` may be -1. NULL if it cannot be set up, and the ticks must go on. */
struct doze *doze__open(struct probe *probe, const sigset_t *stop_signals, int listener);
/* Accepts NULL. */
void doze__close(struct doze *doze);
/* Takes no signal. Returns false at once if `doze` is NULL, or events are coming fast. */
bool doze__until(struct doze *doze, s64 until_ns);
