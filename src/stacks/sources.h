/*
 * Copies lines of source text into the result. A binary can name any file as its source, so files
 * are opened with the rights of the user who will own the result, and never with platio's own.
 */
#pragma once

#include "stacks/binary.h"

struct sources;
struct writer;

int sources__open(struct writer *writer, uid_t uid, gid_t gid, struct sources **sources);
/* Accepts NULL. */
void sources__close(struct sources *sources);
/* Writes those of the lines that are not in the result yet. */
void sources__keep(struct sources *sources, const struct binary *binary, const char *path,
                   u32 first, u32 last);
