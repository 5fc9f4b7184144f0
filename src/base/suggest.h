/*
 * Finds the names nearest to one that was mistyped:
 *     struct suggestion near = {.typed = name};
 *     for (...) suggestion__offer(&near, known[i]);
 *     return fail(-EINVAL, "no view named '%s'%s", name, suggestion__text(&near));
 */
#pragma once

#include "base/types.h"

struct suggestion {
    const char *typed;
    const char *prefix; /* shown before each name, such as "--"; may be NULL */

    const char *names[3];
    size_t count, distance;
    char text[256];
};

/* The name must outlive the suggestion. */
void suggestion__offer(struct suggestion *suggestion, const char *name);
/* " (did you mean 'a' or 'b'?)", or "" if nothing was near. */
const char *suggestion__text(struct suggestion *suggestion);

/* The index of `typed` among `names`, or -EINVAL with a message that lists them. */
int suggest__choice(const char *typed, const char *const *names, size_t count);
/* Sets the bit of each name in a list with commas. */
int suggest__choices(u32 *bits, const char *list, const char *const *names, size_t count);
