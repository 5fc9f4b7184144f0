/*
 * Records to compressed columns and back. Private to src/result.
 *
 * A column is its length in bytes (u32), then its numbers. Numbers are stored as a width w, then
 * w planes: byte 0 of every number, then byte 1, and so on. Bytes of like weight compress well
 * together, and decoding has no branches. Texts and lists store their lengths that way, followed
 * by the bytes or the items.
 */
#pragma once

#include <zstd.h>

#include "result/batch.h"
#include "result/format.h"

/* A run's first byte holds its width, and how many low bits, 0 in every value, are left out. */
#define MAX_RUN_SHIFT 15
#define run_head(width, shift) ((width) | (shift) << 4)
#define run_width(head) ((head) % 16)
#define run_shift(head) ((head) / 16)

static inline bool may_shift(const struct field *field)
{
    return field->kind == FIELD_INT || field->kind == FIELD_DELTA;
}

struct encoded {
    struct chunk_header header;
    const byte_vec *payload;
};

struct encoder {
    ZSTD_CCtx *zstd;
    word_vec numbers;
    byte_vec column, payload;
    size_t raw_bytes;
};

/* Leaves the chunk's payload in encoder->payload, and sets rows, sizes and times in `header`. */
int encoder__run(struct encoder *encoder, const struct batch *batch, struct chunk_header *header);
void encoder__free(struct encoder *encoder);

/* A type as a segment describes it. */
struct stored_type {
    char *name; /* owns the texts of the fields too */
    VEC(struct field) fields;
};

struct decoder {
    ZSTD_DCtx *zstd;
    byte_vec stored, raw, records;
    word_vec numbers, items;
    s64 time_shift; /* added to every time */
    u32 host;       /* put into every id */
};

/* Turns decoder->stored into decoder->records, an array of `wanted`. */
int decoder__run(struct decoder *decoder, const struct chunk_header *header,
                 const struct stored_type *stored, const struct record_type *wanted);
void decoder__free(struct decoder *decoder);
