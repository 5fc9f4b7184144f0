#include <stdint.h>
#include <string.h>

#include "result/columns.h"

/* From this many rows on, a plane is worth its own zstd block, and so its own entropy table. */
#define ROWS_FOR_OWN_BLOCK 1024

static int keep_extra(struct batch *batch, void *pointer_field, const void *bytes, size_t size)
{
    size_t at = batch->extra.count, words = (size + 7) / 8;

    if (size > MAX_RECORD_BYTES)
        return fail(-E2BIG, "a %s record is too large to store", batch->type->name);
    if (vec_reserve(&batch->extra, at + words))
        return -ENOMEM;
    vec__copy(batch->extra.items + at, bytes, size);
    batch->extra.count += words;
    memcpy(pointer_field, &at, sizeof(at));
    return 0;
}

int batch__add(struct batch *batch, const void *record)
{
    const struct record_type *type = batch->type;
    int err = vec_reserve(&batch->records, batch->records.count + type->size);

    if (err)
        return err;
    u8 *copy = memcpy(batch->records.items + batch->records.count, record, type->size);

    for (const struct field *field = type->fields; !err && field < type->fields + type->field_count;
         field++) {
        void *value = copy + field->offset;

        if (field->kind == FIELD_TEXT) {
            const char *text = *(const char **)value ? *(const char **)value : "";

            err = keep_extra(batch, value, text, strlen(text) + 1);
        } else if (field->kind > FIELD_TEXT && ((struct list *)value)->count) {
            struct list *list = value;

            err = keep_extra(batch, &list->items, list->items, list->count * sizeof(u64));
        }
    }
    if (!err) {
        batch->records.count += type->size;
        batch->rows++;
    }
    return err;
}

size_t batch__bytes(const struct batch *batch)
{
    return batch->records.count + batch->extra.count * sizeof(u64);
}

bool batch__is_full(const struct batch *batch)
{
    return batch->rows >= CHUNK_ROWS || batch__bytes(batch) >= CHUNK_TARGET_BYTES;
}

void batch__free(struct batch *batch)
{
    vec_free(&batch->records);
    vec_free(&batch->extra);
    batch->rows = 0;
}

static const void *value_at(const struct batch *batch, const struct field *field, size_t row)
{
    return batch->records.items + row * batch->type->size + field->offset;
}

/* What a text or list field points at. */
static const void *extra_of(const struct batch *batch, const void *value)
{
    size_t at;

    memcpy(&at, value, sizeof(at));
    return batch->extra.items + at;
}

int batch__copy_row(struct batch *batch, const struct batch *from, u32 row)
{
    const struct record_type *type = from->type;
    u8 *record = malloc(type->size);

    if (!record)
        return fail_memory();
    memcpy(record, from->records.items + row * type->size, type->size);
    for (const struct field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        void *value = record + field->offset;

        if (field->kind == FIELD_TEXT ||
            (field->kind > FIELD_TEXT && ((struct list *)value)->count))
            *(const void **)value = extra_of(from, value);
    }
    int err = batch__add(batch, record);

    free(record);
    return err;
}

struct list batch__ids(const struct batch *batch, size_t field, u32 row)
{
    const void *value = value_at(batch, &batch->type->fields[field], row);

    if (batch->type->fields[field].kind == FIELD_ID)
        return (struct list){value, 1};
    size_t count = ((const struct list *)value)->count;

    return (struct list){count ? extra_of(batch, value) : NULL, count};
}

static u64 load_word(const u8 *words, size_t index)
{
    u64 word;

    memcpy(&word, words + index * sizeof(word), sizeof(word));
    return word;
}

static u64 zigzag(u64 value)
{
    return (value << 1) ^ -(value >> 63);
}

/* Appends encoder->numbers to the column, as planes. */
static int put_numbers(struct encoder *encoder, u8 shift)
{
    const u64 *numbers = encoder->numbers.items;
    size_t count = encoder->numbers.count;
    u64 bits = 0;

    for (size_t i = 0; i < count; i++)
        bits |= numbers[i];
    u8 width = bits ? (71 - __builtin_clzll(bits)) / 8 : 0;

    if (vec_push(&encoder->column, run_head(width, shift)) ||
        vec_reserve(&encoder->column, encoder->column.count + width * count))
        return -ENOMEM;
    for (int plane = 0; plane < width; plane++) {
        u8 *to = encoder->column.items + encoder->column.count;

        for (size_t i = 0; i < count; i++)
            to[i] = numbers[i] >> (8 * plane);
        encoder->column.count += count;
    }
    return 0;
}

/* One pass in order over all records spares each constant field a pass that misses the cache. */
static int find_changes(struct encoder *encoder, const struct batch *batch)
{
    size_t size = batch->type->size, words = size / sizeof(u64);
    const u8 *first = batch->records.items;

    if (vec_reserve(&encoder->changes, words + 1))
        return -ENOMEM;
    u64 *restrict changes = encoder->changes.items;

    memset(changes, 0, words * sizeof(u64));
    changes[words] = ~0ULL;
    for (size_t row = 1; row < batch->rows; row++) {
        for (size_t i = 0; i < words; i++)
            changes[i] |= load_word(first + row * size, i) ^ load_word(first, i);
    }
    return 0;
}

/* A text's length, a list's count, or a number. */
static u64 number_in(const struct batch *batch, const struct field *field, const void *value)
{
    return field->kind == FIELD_TEXT  ? strlen(extra_of(batch, value))
           : field->kind > FIELD_TEXT ? ((const struct list *)value)->count
                                      : field__number(field, value);
}

static bool is_constant(const struct encoder *encoder, const struct batch *batch,
                        const struct field *field)
{
    return field->kind != FIELD_TEXT &&
           !number_in(batch, field, (const u8 *)encoder->changes.items + field->offset);
}

/* Sectors and offsets are aligned. Zigzag would fill their low bits with copies of the sign. */
static u8 drop_alignment(u64 *numbers, size_t count)
{
    u64 bits = 0;

    for (size_t i = 0; i < count; i++)
        bits |= numbers[i];
    u8 shift = bits ? MIN(__builtin_ctzll(bits), MAX_RUN_SHIFT) : 0;

    for (size_t i = 0; shift && i < count; i++)
        numbers[i] = (s64)numbers[i] >> shift;
    return shift;
}

static int put_values(struct encoder *encoder, const struct batch *batch, const struct field *field)
{
    size_t rows = batch->rows, size = batch->type->size;

    if (vec_reserve(&encoder->numbers, rows))
        return -ENOMEM;
    u64 *restrict numbers = encoder->numbers.items;
    const u8 *value = batch->records.items + field->offset;

    encoder->numbers.count = rows;
    if (rows && is_constant(encoder, batch, field)) {
        for (u64 row = 0, number = number_in(batch, field, value); row < rows; row++)
            numbers[row] = number;
    } else {
        for (size_t row = 0; row < rows; row++, value += size)
            numbers[row] = number_in(batch, field, value);
    }
    u8 shift = may_shift(field) ? drop_alignment(numbers, rows) : 0;

    if (field->kind == FIELD_DELTA || field->kind == FIELD_TIME) {
        for (size_t row = rows; row-- > 0;)
            numbers[row] = zigzag(numbers[row] - (row ? numbers[row - 1] : 0));
    } else if (field->kind == FIELD_INT) {
        for (size_t row = 0; row < rows; row++)
            numbers[row] = zigzag(numbers[row]);
    }
    return put_numbers(encoder, shift);
}

static int put_contents(struct encoder *encoder, const struct batch *batch,
                        const struct field *field)
{
    int err = 0;

    encoder->numbers.count = 0;
    for (size_t row = 0; !err && batch->extra.count && row < batch->rows; row++) {
        const void *value = value_at(batch, field, row);
        const struct list *list = value;

        if (field->kind == FIELD_TEXT) {
            size_t size = strlen(extra_of(batch, value)) + 1;

            err = vec_append(&encoder->column, extra_of(batch, value), size);
        } else if (list->count) {
            err = vec_append(&encoder->numbers, extra_of(batch, value), list->count);
        }
    }
    return err || field->kind == FIELD_TEXT ? err : put_numbers(encoder, 0);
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
    header->first_ns = field < end ? INT64_MAX : INT64_MIN;
    header->last_ns = field < end ? INT64_MIN : INT64_MAX;
    for (size_t row = 0; field < end && row < batch->rows; row++) {
        s64 time = *(const s64 *)value_at(batch, field, row);

        header->first_ns = MIN(header->first_ns, time);
        header->last_ns = MAX(header->last_ns, time);
    }
}

int encoder__run(struct encoder *encoder, const struct batch *batch, struct chunk_header *header)
{
    int err = find_changes(encoder, batch);

    if (!encoder->zstd && !(encoder->zstd = ZSTD_createCCtx()))
        return fail_memory();
    ZSTD_CCtx_reset(encoder->zstd, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(encoder->zstd, ZSTD_c_compressionLevel, 1);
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
    vec_free(&encoder->changes);
    vec_free(&encoder->column);
    vec_free(&encoder->payload);
}
