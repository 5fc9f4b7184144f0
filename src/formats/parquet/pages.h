/* Turns the values of one column into compressed pages, in the encoding that makes them smallest.
 */
#pragma once

#include <stdint.h>
#include <zstd.h>

#include "base/buffer.h"
#include "base/pool.h"

/* A value of any type is 64 bits: a number, the bits of a double, or a text's number in a pool. */
enum value_type {
    VALUE_INTEGER,
    VALUE_TIMESTAMP, /* microseconds since 1970 */
    VALUE_REAL,
    VALUE_BOOL,
    VALUE_TEXT,
};

#define VALUE_NULL INT64_MIN

/* As the format numbers them. */
enum page_encoding {
    ENCODING_PLAIN = 0,
    ENCODING_RLE = 3,
    ENCODING_DELTA = 5,
    ENCODING_DICTIONARY = 8,
};

struct pages {
    struct buffer bytes;
    size_t dictionary_bytes; /* of the dictionary page at their start; 0 without one */
    size_t unpacked_bytes;
    enum page_encoding encoding;
};

/* What was found best for a column. Its later values are likely to be alike. Starts zeroed. */
struct packing_choice {
    u8 packing, uses_left;
};

/* A zeroed one is ready. */
struct page_encoder {
    /* Of the last call. */
    struct pages pages;
    size_t nulls;
    s64 least, greatest;

    ZSTD_CCtx *zstd;
    struct pages trial;
    struct buffer levels, page, packed;
    VEC(u64) indexes;
};

/* Overwrites `values`. Texts that are not UTF-8 get \xNN for the bytes at fault. */
int page_encoder__run(struct page_encoder *encoder, enum value_type type, s64 *values, size_t count,
                      const struct pool *texts, struct packing_choice *choice);
/* The same for `count` times one value, as most columns are. */
int page_encoder__run_constant(struct page_encoder *encoder, enum value_type type, s64 value,
                               size_t count, const struct pool *texts);
void page_encoder__free(struct page_encoder *encoder);
