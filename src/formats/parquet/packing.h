/* Parquet's ways to pack a series of numbers. Each appends to a buffer. */
#pragma once

#include "base/buffer.h"

static inline u32 bits_for(u64 largest)
{
    return largest ? 64 - __builtin_clzll(largest) : 0;
}

/* The low `width` bits of each, the lowest first, filled up with zeros to `padded` numbers. */
void pack__bits(struct buffer *out, const u64 *numbers, size_t count, size_t padded, u32 width);
/* RLE: runs of one number, mixed with stretches of packed bits. */
void pack__runs(struct buffer *out, const u64 *numbers, size_t count, u32 width);
/* DELTA_BINARY_PACKED. Widths are multiples of `step`: zstd finds patterns only in whole bytes. */
void pack__deltas(struct buffer *out, const u64 *numbers, size_t count, u32 step);
