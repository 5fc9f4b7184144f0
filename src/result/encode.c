#include <stdint.h>
#include <string.h>

#include "result/columns.h"

/* From this many rows on, a plane is worth its own zstd block, and so its own entropy table. */
#define ROWS_FOR_OWN_BLOCK 1024
#define BLOCK_ROWS 64
/* Planes of numbers repeat nothing from afar. A small window keeps zstd within the CPU's cache. */
#define NEAR_WINDOW_LOG 15
#define NEAR_HASH_LOG 11

static u64 zigzag(u64 value)
{
    return (value << 1) ^ -(value >> 63);
}

/* A constant `count` lets the compiler use vectors. */
static inline __attribute__((always_inline)) void
split_plane(const u64 *restrict numbers, size_t count, int plane, u8 *restrict bytes)
{
    for (size_t i = 0; i < count; i++)
        bytes[i] = numbers[i] >> (8 * plane);
}

/* Appends the head of a run that holds these bits, and room for its planes. NULL without memory. */
static u8 *begin_run(struct encoder *encoder, u64 bits, u8 shift, size_t count, u8 *width)
{
    byte_vec *column = &encoder->column;

    *width = bits ? (71 - __builtin_clzll(bits)) / 8 : 0;
    if (vec_push(column, run_head(*width, shift)) ||
        vec_reserve(column, column->count + *width * count))
        return NULL;
    column->count += *width * count;
    return column->items + column->count - *width * count;
}

static int put_numbers(struct encoder *encoder, const u64 *numbers, size_t count, u8 shift)
{
    u64 any = 0, every = ~0ULL;
    u8 width;

    for (size_t i = 0; i < count; i++) {
        any |= numbers[i];
        every &= numbers[i];
    }
    u8 *to = begin_run(encoder, any, shift, count, &width);

    if (!to)
        return -ENOMEM;
    for (int plane = 0; plane < width; plane++, to += count) {
        size_t done = 0;

        if (!(u8)((any ^ every) >> (8 * plane))) {
            memset(to, (u8)(any >> (8 * plane)), count);
            continue;
        }
        for (; done + BLOCK_ROWS <= count; done += BLOCK_ROWS)
            split_plane(numbers + done, BLOCK_ROWS, plane, to + done);
        split_plane(numbers + done, count - done, plane, to + done);
    }
    return 0;
}

static int put_constant(struct encoder *encoder, u64 number, size_t count, u8 shift)
{
    u8 width, *to = begin_run(encoder, number, shift, count, &width);

    for (int plane = 0; to && plane < width; plane++)
        memset(to + plane * count, (u8)(number >> (8 * plane)), count);
    return to ? 0 : -ENOMEM;
}

/* Sectors and offsets are aligned. Zigzag would fill their low bits with copies of the sign. */
static u8 alignment_of(u64 bits)
{
    return bits ? MIN(__builtin_ctzll(bits), MAX_RUN_SHIFT) : 0;
}

static int put_signed(struct encoder *encoder, const struct field *field, const u64 *values,
                      size_t rows)
{
    u64 *numbers = encoder->numbers.items, bits = 0, before = 0;
    u64 remembered = field->kind == FIELD_INT ? 0 : ~0ULL;

    for (size_t row = 0; may_shift(field) && row < rows; row++)
        bits |= values[row];
    u8 shift = alignment_of(bits);

    for (size_t row = 0; row < rows; row++) {
        u64 value = (s64)values[row] >> shift;

        numbers[row] = zigzag(value - before);
        before = value & remembered;
    }
    return put_numbers(encoder, numbers, rows, shift);
}

/* A run with a number for each row: the field's value, a text's length, or a list's count. */
static int put_values(struct encoder *encoder, const struct batch *batch, const struct field *field)
{
    bool is_list = field->kind > FIELD_TEXT;
    bool is_delta = field->kind == FIELD_DELTA || field->kind == FIELD_TIME;
    size_t rows = batch->rows, within = field->offset % sizeof(u64);

    if (!rows)
        return put_constant(encoder, 0, 0, 0);
    const struct batch_word *word = batch__word(batch, field->offset) + is_list;

    if (!word->column && !is_delta && field->kind != FIELD_TEXT) {
        u64 value = is_list ? word->first : field__number(field, (const u8 *)&word->first + within);
        u8 shift = field->kind == FIELD_INT ? alignment_of(value) : 0;

        return put_constant(encoder, field->kind == FIELD_INT ? zigzag((s64)value >> shift) : value,
                            rows, shift);
    }
    if (vec_reserve(&encoder->numbers, rows))
        return -ENOMEM;
    u64 *numbers = encoder->numbers.items;
    const u64 *values = numbers;

    if (field->kind == FIELD_TEXT) {
        for (size_t row = 0; row < rows; row++)
            numbers[row] = strlen(batch__text(batch, field, row));
    } else if (word->column && field->size >= sizeof(u64)) {
        values = word->column;
    } else {
        const struct field narrow = *field;

        for (size_t row = 0; row < rows; row++)
            numbers[row] = field__number(&narrow, (const u8 *)batch_word__at(word, row) + within);
    }
    return is_delta || field->kind == FIELD_INT ? put_signed(encoder, field, values, rows)
                                                : put_numbers(encoder, values, rows, 0);
}

static int put_contents(struct encoder *encoder, const struct batch *batch,
                        const struct field *field)
{
    int err = 0;

    encoder->numbers.count = 0;
    for (size_t row = 0; !err && batch->extra.count && row < batch->rows; row++) {
        if (field->kind == FIELD_TEXT) {
            const char *text = batch__text(batch, field, row);
            size_t size = strlen(text) + 1;

            err = vec_append(&encoder->column, text, size);
        } else {
            struct list list = batch__list(batch, field, row);

            err = list.count ? vec_append(&encoder->numbers, list.items, list.count) : 0;
        }
    }
    if (err || field->kind == FIELD_TEXT)
        return err;
    return encoder->numbers.count
               ? put_numbers(encoder, encoder->numbers.items, encoder->numbers.count, 0)
               : put_constant(encoder, 0, 0, 0);
}

static int compress(struct encoder *encoder, const u8 *bytes, size_t size, ZSTD_EndDirective end)
{
    ZSTD_inBuffer in = {bytes, size, 0};
    size_t left;

    do {
        if (vec_reserve(&encoder->payload, encoder->payload.count + ZSTD_CStreamOutSize()))
            return -ENOMEM;
        ZSTD_outBuffer out = {encoder->payload.items, encoder->payload.capacity,
                              encoder->payload.count};

        left = ZSTD_compressStream2(encoder->zstd, &out, &in, end);
        if (ZSTD_isError(left))
            return fail(-EIO, "cannot compress: %s", ZSTD_getErrorName(left));
        encoder->payload.count = out.pos;
    } while (in.pos < size || (left && end != ZSTD_e_continue));
    encoder->raw_bytes += size;
    return 0;
}

static int put_column(struct encoder *encoder, const struct batch *batch, const struct field *field)
{
    u32 length = 0;

    encoder->column.count = 0;
    int err = vec_append(&encoder->column, &length, sizeof(length));

    err = err ? err : put_values(encoder, batch, field);
    if (!err && field->kind >= FIELD_TEXT)
        err = put_contents(encoder, batch, field);
    if (err)
        return err;
    const u8 *bytes = encoder->column.items;
    size_t at = sizeof(length) + 1;
    int planes = batch->rows >= ROWS_FOR_OWN_BLOCK ? run_width(bytes[sizeof(length)]) : 0;

    length = htole32(encoder->column.count - sizeof(length));
    memcpy(encoder->column.items, &length, sizeof(length));
    err = compress(encoder, bytes, at, ZSTD_e_continue);
    for (; !err && planes; planes--, at += batch->rows)
        err = compress(encoder, bytes + at, batch->rows, ZSTD_e_flush);
    return err ? err : compress(encoder, bytes + at, encoder->column.count - at, ZSTD_e_continue);
}

static void find_time_range(const struct batch *batch, struct chunk_header *header)
{
    const struct field *field = batch->type->fields, *end = field + batch->type->field_count;

    while (field < end && field->kind != FIELD_TIME)
        field++;
    s64 first_ns = field < end ? INT64_MAX : INT64_MIN,
        last_ns = field < end ? INT64_MIN : INT64_MAX;

    for (size_t row = 0; field < end && row < batch->rows; row++) {
        s64 time = (s64)*batch_word__at(batch__word(batch, field->offset), row);

        first_ns = MIN(first_ns, time);
        last_ns = MAX(last_ns, time);
    }
    header->first_ns = first_ns;
    header->last_ns = last_ns;
}

int encoder__run(struct encoder *encoder, const struct batch *batch, struct chunk_header *header)
{
    bool near = batch->extra.count * sizeof(u64) <= 1 << NEAR_WINDOW_LOG;
    int err = 0;

    if (!encoder->zstd && !(encoder->zstd = ZSTD_createCCtx()))
        return fail_memory();
    ZSTD_CCtx_reset(encoder->zstd, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_windowLog, near ? NEAR_WINDOW_LOG : 0);
    ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_hashLog, near ? NEAR_HASH_LOG : 0);
    encoder->payload.count = encoder->raw_bytes = 0;
    for (size_t i = 0; !err && i < batch->type->field_count; i++)
        err = put_column(encoder, batch, &batch->type->fields[i]);
    err = err ? err : compress(encoder, NULL, 0, ZSTD_e_end);
    header->rows = batch->rows;
    header->raw_bytes = encoder->raw_bytes;
    header->stored_bytes = encoder->payload.count;
    find_time_range(batch, header);
    return err;
}

void encoder__free(struct encoder *encoder)
{
    ZSTD_freeCCtx(encoder->zstd);
    vec_free(&encoder->numbers);
    vec_free(&encoder->column);
    vec_free(&encoder->payload);
}
