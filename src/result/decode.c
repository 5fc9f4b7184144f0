#include <string.h>

#include "result/columns.h"

#define MAX_LIST_ITEMS (MAX_CHUNK_BYTES / sizeof(u64)) /* in one chunk */

struct span {
    const u8 *at;
    size_t left;
};

static int damaged(void)
{
    return fail(-EBADMSG, "its columns do not match its header");
}

static int take(struct span *from, size_t size, struct span *taken)
{
    if (size > from->left)
        return damaged();
    *taken = (struct span){from->at, size};
    from->at += size;
    from->left -= size;
    return 0;
}

static int take_numbers(struct span *column, u64 *restrict numbers, size_t count)
{
    struct span width, planes;

    if (take(column, 1, &width) || *width.at > 8 || take(column, *width.at * count, &planes))
        return damaged();
    memset(numbers, 0, count * sizeof(*numbers));
    for (int plane = 0; plane < *width.at; plane++) {
        const u8 *restrict bytes = planes.at + plane * count;

        for (size_t i = 0; i < count; i++)
            numbers[i] |= (u64)bytes[i] << (8 * plane);
    }
    return 0;
}

static void tag_ids(u64 *ids, size_t count, u32 host)
{
    for (size_t i = 0; i < count; i++) {
        ids[i] &= (1ULL << ID_HOST_SHIFT) - 1;
        ids[i] |= ids[i] ? (u64)host << ID_HOST_SHIFT : 0;
    }
}

static void undo_coding(const struct decoder *decoder, enum field_kind kind, size_t rows)
{
    u64 *numbers = decoder->numbers.items;
    u64 sum = kind == FIELD_TIME ? decoder->time_shift : 0;

    if (kind == FIELD_ID)
        tag_ids(numbers, rows, decoder->host);
    if (kind != FIELD_INT && kind != FIELD_DELTA && kind != FIELD_TIME)
        return;
    for (size_t i = 0; i < rows; i++) {
        u64 value = (numbers[i] >> 1) ^ -(numbers[i] & 1);

        sum += value;
        numbers[i] = kind == FIELD_INT ? value : sum;
    }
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

static int store_texts(u8 *to, size_t stride, struct span *column, const u64 *lengths, size_t rows)
{
    for (size_t i = 0; i < rows; i++) {
        struct span text;

        if (lengths[i] >= column->left || take(column, lengths[i] + 1, &text) ||
            text.at[lengths[i]])
            return damaged();
        memcpy(to + i * stride, &text.at, sizeof(text.at));
    }
    return 0;
}

/* decoder->items may still move, so each list holds its index there until place_lists. */
static int store_lists(struct decoder *decoder, u8 *to, size_t stride, struct span *column,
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

static void place_lists(struct decoder *decoder, const struct record_type *type, size_t rows)
{
    for (const struct field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        for (size_t i = 0; field->kind >= FIELD_TEXT && i < rows; i++) {
            void *value = decoder->records.items + i * type->size + field->offset;
            size_t index;

            memcpy(&index, value, sizeof(index));
            if (field->kind == FIELD_TEXT && !index)
                *(const char **)value = "";
            else if (field->kind != FIELD_TEXT && decoder->items.items)
                ((struct list *)value)->items = decoder->items.items + index;
        }
    }
}

static int decode_column(struct decoder *decoder, struct span column,
                         const struct record_type *type, const struct field *field, size_t rows)
{
    u8 *to = decoder->records.items + field->offset;
    bool all_zero = column.left == 1 && !column.at[0];

    if (all_zero && field->kind != FIELD_TIME && field->kind < FIELD_TEXT)
        return 0;
    if (take_numbers(&column, decoder->numbers.items, rows))
        return damaged();
    if (field->kind == FIELD_TEXT)
        return store_texts(to, type->size, &column, decoder->numbers.items, rows);
    if (field->kind > FIELD_TEXT)
        return store_lists(decoder, to, type->size, &column, field, rows);
    undo_coding(decoder, field->kind, rows);
    store_numbers(to, type->size, field->size, decoder->numbers.items, rows);
    return 0;
}

static const struct field *match(const struct record_type *wanted, const struct field *stored)
{
    for (size_t i = 0; i < wanted->field_count; i++) {
        if (wanted->fields[i].kind == stored->kind && !strcmp(wanted->fields[i].name, stored->name))
            return &wanted->fields[i];
    }
    return NULL;
}

int decoder__run(struct decoder *decoder, const struct chunk_header *header,
                 const struct stored_type *stored, const struct record_type *wanted)
{
    if (!decoder->zstd && !(decoder->zstd = ZSTD_createDCtx()))
        return fail_memory();
    if (vec_reserve(&decoder->raw, header->raw_bytes) ||
        vec_reserve(&decoder->numbers, header->rows) ||
        vec_reserve(&decoder->records, header->rows * wanted->size))
        return -ENOMEM;
    if (ZSTD_decompressDCtx(decoder->zstd, decoder->raw.items, header->raw_bytes,
                            decoder->stored.items, header->stored_bytes) != header->raw_bytes)
        return damaged();
    memset(decoder->records.items, 0, header->rows * wanted->size);
    decoder->items.count = 0;

    struct span raw = {decoder->raw.items, header->raw_bytes};

    vec_each(stored_field, &stored->fields) {
        const struct field *field = match(wanted, stored_field);
        struct span prefix, column;
        u32 length;

        if (take(&raw, sizeof(length), &prefix))
            return damaged();
        memcpy(&length, prefix.at, sizeof(length));
        int err = take(&raw, le32toh(length), &column);

        if (!err && field)
            err = decode_column(decoder, column, wanted, field, header->rows);
        if (err)
            return err;
    }
    place_lists(decoder, wanted, header->rows);
    return 0;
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
