#include "base/suggest.h"

#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"

#define LONGEST_NAME 48

static int fold(char letter)
{
    return letter == '_' ? '-' : tolower((u8)letter);
}

/* Insertions, deletions, replacements and swaps of neighbours each count as one edit. */
static size_t count_edits(const char *a, size_t a_length, const char *b, size_t b_length)
{
    u8 edits[LONGEST_NAME + 1][LONGEST_NAME + 1];

    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                edits[i][j] = i + j;
                continue;
            }
            int best = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;

            best = MIN(best, edits[i - 1][j - 1] + (fold(a[i - 1]) != fold(b[j - 1])));
            if (i > 1 && j > 1 && fold(a[i - 1]) == fold(b[j - 2]) &&
                fold(a[i - 2]) == fold(b[j - 1]))
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    }
    return edits[a_length][b_length];
}

/* SIZE_MAX for a name that is not worth offering. */
static size_t distance_to(const char *typed, const char *name)
{
    size_t typed_length = strlen(typed), length = strlen(name);

    if (typed_length > LONGEST_NAME || length > LONGEST_NAME)
        return SIZE_MAX;
    size_t edits = count_edits(typed, typed_length, name, length);

    if (edits <= (typed_length + 2) / 4)
        return edits;
    /* A part of a name is a weaker hint than a slip of the fingers. */
    return typed_length >= 3 && strcasestr(name, typed) ? LONGEST_NAME : SIZE_MAX;
}

void suggestion__offer(struct suggestion *suggestion, const char *name)
{
    size_t distance = distance_to(suggestion->typed, name);

    if (distance == SIZE_MAX || (suggestion->count && distance > suggestion->distance))
        return;
    if (distance < suggestion->distance)
        suggestion->count = 0;
    suggestion->distance = distance;
    if (suggestion->count < ARRAY_SIZE(suggestion->names))
        suggestion->names[suggestion->count++] = name;
}

static const char *separator(size_t index, size_t count)
{
    return !index ? "" : index + 1 < count ? ", " : " or ";
}

const char *suggestion__text(struct suggestion *suggestion)
{
    char *text = suggestion->text;

    text[0] = '\0';
    for (size_t i = 0; i < suggestion->count; i++) {
        size_t used = strlen(text);

        snprintf(text + used, sizeof(suggestion->text) - used, "%s'%s%s'%s",
                 i ? separator(i, suggestion->count) : " (did you mean ",
                 suggestion->prefix ? suggestion->prefix : "", suggestion->names[i],
                 i + 1 == suggestion->count ? "?)" : "");
    }
    return text;
}

int suggest__choice(const char *typed, const char *const *names, size_t count)
{
    char list[512] = "";

    for (size_t i = 0; i < count; i++) {
        size_t used = strlen(list);

        if (!strcmp(typed, names[i]))
            return (int)i;
        snprintf(list + used, sizeof(list) - used, "%s%s", separator(i, count), names[i]);
    }
    return fail(-EINVAL, "'%s' is not one of %s", typed, list);
}

int suggest__choices(u32 *bits, const char *list, const char *const *names, size_t count)
{
    do {
        size_t length = strcspn(list, ",");
        char name[64];

        snprintf(name, sizeof(name), "%.*s", (int)length, list);
        int choice = suggest__choice(name, names, count);

        if (choice < 0)
            return choice;
        *bits |= 1U << choice;
        list += length;
    } while (*list++);
    return 0;
}
