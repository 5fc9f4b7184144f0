/*
 * Copies lines of source text into the result. A binary can name any file as its source, so files
 * are opened with the rights of the user who will own the result, and never with platio's own.
 */
#pragma once

#include "stacks/module.h"

struct sources;
struct writer;

int sources__open(struct writer *writer, uid_t uid, gid_t gid, struct sources **sources);
/* Accepts NULL. */
void sources__close(struct sources *sources);
/*
 * Writes those of the lines that are not in the result yet, unless the file is no longer the one
 * that was compiled. Without a `check`, that goes by what earlier ones showed.
 */
void sources__keep(struct sources *sources, const struct binary *binary, const char *path,
                   const struct source_check *check, u32 first, u32 last);
