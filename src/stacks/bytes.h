/* Reads little-endian numbers from untrusted bytes. Past the end they read as 0, and `bad` is set.
 */
#pragma once

#include <string.h>

#include "base/types.h"

struct bytes {
    const u8 *at, *end;
    bool bad;
};

static inline struct bytes bytes__of(const void *start, size_t size)
{
    return (struct bytes){start, size ? (const u8 *)start + size : start};
}

static inline size_t bytes__left(const struct bytes *bytes)
{
    return bytes->end - bytes->at;
}

/* Moves past `size` bytes, and returns them. */
static inline struct bytes bytes__take(struct bytes *bytes, u64 size)
{
    if (size > bytes__left(bytes)) {
        *bytes = (struct bytes){bytes->end, bytes->end, true};
        return *bytes;
    }
    struct bytes taken = bytes__of(bytes->at, size);

    bytes->at = taken.end;
    return taken;
}

/* What follows the first `offset` bytes. */
static inline struct bytes bytes__from(struct bytes bytes, u64 offset)
{
    bytes__take(&bytes, offset);
    return bytes;
}

static inline u64 bytes__unsigned(struct bytes *bytes, size_t size)
{
    struct bytes taken = bytes__take(bytes, size);
    u64 value = 0;

    if (!taken.bad)
        memcpy(&value, taken.at, size);
    return value;
}

static inline s64 bytes__extend_sign(u64 value, unsigned bits)
{
    return bits >= 64 ? (s64)value : (s64)(value << (64 - bits)) >> (64 - bits);
}

static inline u64 bytes__leb(struct bytes *bytes, bool is_signed)
{
    u64 value = 0, byte;
    unsigned bits = 0;

    do {
        byte = bytes__unsigned(bytes, 1);
        value |= (byte & 0x7f) << bits;
        bits += 7;
    } while (byte & 0x80 && bits < 64);
    return is_signed ? (u64)bytes__extend_sign(value, bits) : value;
}

static inline u64 bytes__uleb(struct bytes *bytes)
{
    return bytes__leb(bytes, false);
}

static inline s64 bytes__sleb(struct bytes *bytes)
{
    return (s64)bytes__leb(bytes, true);
}

/* The text at the start, or NULL if it has no end. */
static inline const char *bytes__text(struct bytes bytes)
{
    return bytes__left(&bytes) && memchr(bytes.at, 0, bytes__left(&bytes)) ? (const char *)bytes.at
                                                                           : NULL;
}
