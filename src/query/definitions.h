/*
 * The tasks, files, frames, stacks and origins of a session. Private to src/query.
 *
 * They are read when first asked for, from whichever thread asks, so that a report pays only for
 * the kinds that it shows. Where an id is defined again, the last record holds.
 */
#pragma once

#include "query/session.h"

struct definitions;

struct definitions *definitions__new(struct session *session); /* NULL when out of memory */
void definitions__free(struct definitions *definitions);
/* The readers have new chunks. Not while others read. */
void definitions__expire(struct definitions *definitions);
/* 0, or the failure that left definitions unread, with its message set for this thread. */
int definitions__status(struct definitions *definitions);

struct definitions *session__definitions(const struct session *session);
