#include <string.h>

#include "result/columns.h"

#define MAX_LIST_ITEMS (MAX_CHUNK_BYTES / sizeof(u64)) /* in one chunk */
#define BLOCK_ROWS 128

struct bytes {
    const u8 *at;
    size_t left;
};

struct planes {
    const u8 *bytes;
    size_t count;
    u8 width, shift;
};

struct column {
    const struct field *field;
    struct planes planes;
    struct bytes rest; /* the texts or list items */
    u64 sum;           /* of the differences so far */
};

static int damaged(void)
{
    return fail(-EBADMSG, "its columns do not match its header");
}

static int take(struct bytes *from, size_t size, struct bytes *taken)
{
    if (size > from->left)
        return damaged();
    *taken = (struct bytes){from->at, size};
    from->at += size;
    from->left -= size;
    return 0;
}

static int take_planes(struct bytes *column, size_t count, struct planes *planes)
{
    struct bytes head, bytes;

    if (take(column, 1, &head) || run_width(*head.at) > 8 ||
        take(column, run_width(*head.at) * count, &bytes))
        return damaged();
    *planes = (struct planes){bytes.at, count, run_width(*head.at), run_shift(*head.at)};
    return 0;
}

/* A constant `count` lets the compiler use vectors. */
static inline __attribute__((always_inline)) void
join_planes(const struct planes *planes, size_t first, size_t count, u64 *restrict numbers)
{
    memset(numbers, 0, count * sizeof(*numbers));
    for (int plane = 0; plane < planes->width; plane++) {
        const u8 *restrict bytes = planes->bytes + plane * planes->count + first;

        for (size_t i = 0; i < count; i++)
            numbers[i] |= (u64)bytes[i] << (8 * plane);
    }
}

static int take_numbers(struct bytes *column, u64 *numbers, size_t count)
{
    struct planes planes;

    if (take_planes(column, count, &planes) || planes.shift)
        return damaged();
    join_planes(&planes, 0, count, numbers);
    return 0;
}

static void tag_ids(u64 *ids, size_t count, u32 host)
{
    for (size_t i = 0; i < count; i++) {
        ids[i] &= (1ULL << ID_HOST_SHIFT) - 1;
        ids[i] |= ids[i] ? (u64)host << ID_HOST_SHIFT : 0;
    }
}

static void undo_coding(struct column *column, u64 *numbers, size_t rows, u32 host)
{
    enum field_kind kind = column->field->kind;
    u64 sum = column->sum;
    u8 shift = column->planes.shift;

    if (kind == FIELD_ID && (host || column->planes.width == sizeof(u64)))
        tag_ids(numbers, rows, host);
    if (kind != FIELD_INT && kind != FIELD_DELTA && kind != FIELD_TIME)
        return;
    for (size_t i = 0; i < rows; i++) {
        u64 value = (numbers[i] >> 1) ^ -(numbers[i] & 1);

        sum += value;
        numbers[i] = (kind == FIELD_INT ? value : sum) << shift;
    }
    column->sum = sum;
}

static void store_numbers(u8 *to, size_t stride, size_t size, const u64 *numbers, size_t rows)
{
#define STORE_AS(type)                                                                             \
    for (size_t i = 0; i < rows; i++)                                                              \
    memcpy(to + i * stride, &(type){numbers[i]}, sizeof(type))

    if (size == 1)
        STORE_AS(u8);
    else if (size == 2)
        STORE_AS(u16);
    else if (size == 4)
        STORE_AS(u32);
    else
        STORE_AS(u64);
}

static int store_texts(u8 *to, size_t stride, struct bytes *column, const u64 *lengths, size_t rows)
{
    for (size_t i = 0; i < rows; i++) {
        struct bytes text;

        if (lengths[i] >= column->left || take(column, lengths[i] + 1, &text) ||
            text.at[lengths[i]])
            return damaged();
        memcpy(to + i * stride, &text.at, sizeof(text.at));
    }
    return 0;
}

/* decoder->items may still move, so each list holds its index there until place_lists. */
static int store_lists(struct decoder *decoder, u8 *to, size_t stride, struct bytes *column,
                       const struct field *field, size_t rows)
{
    size_t first = decoder->items.count, end = first;

    for (size_t i = 0; i < rows; i++) {
        struct list *list = (void *)(to + i * stride);

        if (decoder->numbers.items[i] > MAX_LIST_ITEMS - end)
            return damaged();
        memcpy(&list->items, &end, sizeof(end));
        list->count = decoder->numbers.items[i];
        end += list->count;
    }
    if (vec_reserve(&decoder->items, end))
        return -ENOMEM;
    decoder->items.count = end;
    if (take_numbers(column, decoder->items.items + first, end - first))
        return damaged();
    if (field->kind == FIELD_IDS)
        tag_ids(decoder->items.items + first, end - first, decoder->host);
    return 0;
}

static void place_lists(struct decoder *decoder, u8 *to, size_t stride, size_t rows)
{
    for (size_t i = 0; i < rows; i++) {
        struct list *list = (void *)(to + i * stride);
        size_t index;

        memcpy(&index, &list->items, sizeof(index));
        list->items = decoder->items.items + index;
    }
}

static void clear_records(u8 *records, const struct record_type *type, size_t rows)
{
    static const u64 no_items[1];

    memset(records, 0, rows * type->size);
    for (size_t i = 0; i < type->field_count; i++) {
        const struct field *field = &type->fields[i];
        const void *empty = field->kind == FIELD_TEXT ? (const void *)"" : no_items;

        for (size_t row = 0; field->kind >= FIELD_TEXT && row < rows; row++)
            memcpy(records + row * type->size + field->offset, &empty, sizeof(empty));
    }
}

/* Block by block, so that the records are still in the cache when the next column comes. */
static void decode_numbers(struct decoder *decoder, const struct record_type *type, size_t rows,
                           struct column *columns, size_t count)
{
    u64 numbers[BLOCK_ROWS];

    for (size_t first = 0; first < rows; first += BLOCK_ROWS) {
        u8 *records = decoder->records.items + first * type->size;
        size_t block = MIN(rows - first, BLOCK_ROWS);

        clear_records(records, type, block);
        for (struct column *column = columns; column < columns + count; column++) {
            const struct field *field = column->field;

            if (field->kind >= FIELD_TEXT || (!column->planes.width && !column->sum))
                continue;
            if (block == BLOCK_ROWS)
                join_planes(&column->planes, first, BLOCK_ROWS, numbers);
            else
                join_planes(&column->planes, first, block, numbers);
            undo_coding(column, numbers, block, decoder->host);
            store_numbers(records + field->offset, type->size, field->size, numbers, block);
        }
    }
}

static bool has_items(const struct column *column)
{
    return column->field->kind > FIELD_TEXT && column->planes.width;
}

static int decode_contents(struct decoder *decoder, size_t stride, size_t rows,
                           struct column *columns, size_t count)
{
    int err = 0;

    decoder->items.count = 0;
    for (struct column *column = columns; !err && column < columns + count; column++) {
        u8 *to = decoder->records.items + column->field->offset;

        if (column->field->kind != FIELD_TEXT && !has_items(column))
            continue;
        join_planes(&column->planes, 0, rows, decoder->numbers.items);
        err = has_items(column)
                  ? store_lists(decoder, to, stride, &column->rest, column->field, rows)
                  : store_texts(to, stride, &column->rest, decoder->numbers.items, rows);
    }
    for (const struct column *column = columns; !err && column < columns + count; column++) {
        if (has_items(column))
            place_lists(decoder, decoder->records.items + column->field->offset, stride, rows);
    }
    return err;
}

static const struct field *match(const struct record_type *wanted, const struct field *stored)
{
    for (size_t i = 0; i < wanted->field_count; i++) {
        if (wanted->fields[i].kind == stored->kind && !strcmp(wanted->fields[i].name, stored->name))
            return &wanted->fields[i];
    }
    return NULL;
}

/* Returns how many stored columns are wanted, or -errno. */
static long find_columns(const struct decoder *decoder, const struct chunk_header *header,
                         const struct stored_type *stored, const struct record_type *wanted,
                         struct column columns[MAX_FIELDS])
{
    struct bytes raw = {decoder->raw.items, header->raw_bytes};
    bool taken[MAX_FIELDS] = {0};
    long count = 0;

    vec_each(stored_field, &stored->fields) {
        struct column column = {match(wanted, stored_field)};
        struct bytes prefix;
        u32 length;

        if (take(&raw, sizeof(length), &prefix))
            return damaged();
        memcpy(&length, prefix.at, sizeof(length));
        if (take(&raw, le32toh(length), &column.rest))
            return damaged();
        if (!column.field)
            continue;
        if (taken[column.field - wanted->fields] ||
            take_planes(&column.rest, header->rows, &column.planes) ||
            (column.planes.shift && !may_shift(column.field)))
            return damaged();
        taken[column.field - wanted->fields] = true;
        column.sum = column.field->kind == FIELD_TIME ? decoder->time_shift : 0;
        columns[count++] = column;
    }
    return count;
}

int decoder__run(struct decoder *decoder, const struct chunk_header *header,
                 const struct stored_type *stored, const struct record_type *wanted)
{
    struct column columns[MAX_FIELDS];

    if (!decoder->zstd && !(decoder->zstd = ZSTD_createDCtx()))
        return fail_memory();
    if (vec_reserve(&decoder->raw, header->raw_bytes) ||
        vec_reserve(&decoder->numbers, header->rows) ||
        vec_reserve(&decoder->records, header->rows * wanted->size))
        return -ENOMEM;
    if (ZSTD_decompressDCtx(decoder->zstd, decoder->raw.items, header->raw_bytes,
                            decoder->stored.items, header->stored_bytes) != header->raw_bytes)
        return damaged();
    long count = find_columns(decoder, header, stored, wanted, columns);

    if (count < 0)
        return (int)count;
    decode_numbers(decoder, wanted, header->rows, columns, count);
    return decode_contents(decoder, wanted->size, header->rows, columns, count);
}

void decoder__free(struct decoder *decoder)
{
    ZSTD_freeDCtx(decoder->zstd);
    vec_free(&decoder->stored);
    vec_free(&decoder->raw);
    vec_free(&decoder->records);
    vec_free(&decoder->numbers);
    vec_free(&decoder->items);
}
