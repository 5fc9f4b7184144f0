/*
 * Decides, byte by byte, how much of argv[0] is a title. Programs put more than a name there: their
 * arguments, a client's address, a statement, a counter. So a title is the first word, and goes on
 * only after a label ("postgres:") or where no argument can follow; and then only with plain words.
 * docs/security.md promises users these rules.
 */
#pragma once

#include "base/types.h"

#define TITLE_BYTES 128
#define TITLE_WORDS (TITLE_BYTES / sizeof(u64))
#define TITLE_WATCHED_BYTES 64 /* only a first word, which is then a path, may reach further */
#define TITLE_WORD_DIGITS 3    /* a worker's number has no more, and an address no fewer than 4 */
#define TITLE_INLINE static inline __attribute__((always_inline))

struct title_cut {
    u32 at;   /* bytes taken */
    u32 kept; /* of those, the title */
    bool goes_on;
    u8 first, last; /* bytes of the word so far, or 0 */
    u8 digits;
    bool has_slash;
    u64 words[TITLE_WORDS]; /* room for the text */
};

TITLE_INLINE void title_cut__begin(struct title_cut *cut, bool holds_no_argument)
{
    cut->at = cut->kept = 0;
    cut->goes_on = holds_no_argument;
    cut->first = cut->last = cut->digits = cut->has_slash = 0;
}

TITLE_INLINE bool title__is_letter(u8 byte)
{
    return (u8)((byte | 0x20) - 'a') < 26 || byte >= 0x80;
}

/* A label may be a cluster's name, such as "15/main:" or "shop2024:". */
TITLE_INLINE bool title_cut__word_is_plain(const struct title_cut *cut)
{
    if (cut->last == ':')
        return cut->digits <= TITLE_WORD_DIGITS || title__is_letter(cut->first);
    return cut->digits <= TITLE_WORD_DIGITS && !cut->has_slash;
}

TITLE_INLINE bool title_cut__end_word(struct title_cut *cut, u8 byte)
{
    bool label = cut->last == ':';

    if (!cut->first || (cut->kept && !title_cut__word_is_plain(cut)))
        return true;
    cut->kept = cut->at - 1 - label;
    cut->goes_on |= label;
    cut->first = cut->last = cut->digits = cut->has_slash = 0;
    return byte != ' ' || !cut->goes_on || !cut->kept;
}

/* Returns true if the title has ended. */
TITLE_INLINE bool title_cut__take(struct title_cut *cut, u8 byte)
{
    bool digit = (u8)(byte - '0') < 10, fits;

    cut->at++;
    if (byte <= ' ')
        return title_cut__end_word(cut, byte);
    if (!cut->kept)
        fits = byte != '=';
    else if (cut->last == ':' || cut->at >= TITLE_WATCHED_BYTES)
        fits = false;
    else
        fits = digit || title__is_letter(byte) ||
               (cut->first && (byte == '-' || byte == '_' || byte == '/' || byte == ':'));
    cut->first = cut->first ? cut->first : byte;
    cut->last = byte;
    cut->digits += digit;
    cut->has_slash |= byte == '/';
    return !fits;
}
