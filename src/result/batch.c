#include "result/batch.h"

#include <string.h>

#include "result/format.h"

#define FIRST_CAPACITY 8
/* Columns a power of two apart would all fall into one set of the CPU's cache. */
#define COLUMN_GAP 8

_Static_assert(sizeof(struct list) == 2 * sizeof(u64) &&
                   offsetof(struct list, count) == sizeof(u64),
               "a list is a word for its pointer, then one for its count");

static size_t count_words(const struct record_type *type)
{
    return (type->size + sizeof(u64) - 1) / sizeof(u64);
}

static int describe_words(struct batch *batch)
{
    const struct record_type *type = batch->type;

    if (!(batch->words = calloc(count_words(type), sizeof(*batch->words))))
        return fail_memory();
    for (const struct field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        struct batch_word *word = &batch->words[field->offset / sizeof(u64)];

        if (field->kind < FIELD_TEXT) {
            memset((u8 *)&word->mask + field->offset % sizeof(u64), 0xff, field->size);
        } else if (field->kind == FIELD_TEXT) {
            word->points_like = FIELD_TEXT;
        } else {
            word->points_like = FIELD_LIST;
            word[1].mask = ~0ULL;
        }
    }
    return 0;
}

static u64 *place_of_column(const struct batch *batch, size_t word)
{
    return batch->cells + word * (batch->capacity + COLUMN_GAP);
}

static int grow(struct batch *batch)
{
    size_t words = count_words(batch->type);
    u32 capacity = MAX(2 * batch->capacity, FIRST_CAPACITY);
    u64 *old = batch->cells;

    if (!batch->words && describe_words(batch))
        return -ENOMEM;
    u64 *cells = reallocarray(NULL, words * sizeof(u64), (size_t)capacity + COLUMN_GAP);

    if (!cells)
        return fail_memory();
    batch->cells = cells;
    batch->capacity = capacity;
    for (size_t i = 0; i < words; i++) {
        struct batch_word *word = &batch->words[i];

        if (word->column)
            word->column =
                memcpy(place_of_column(batch, i), word->column, batch->rows * sizeof(u64));
    }
    free(old);
    return 0;
}

/* Returns their index in `extra`, or -errno. */
static s64 keep_extra(struct batch *batch, const void *bytes, size_t size)
{
    size_t at = batch->extra.count, words = (size + 7) / 8;

    if (size > MAX_RECORD_BYTES)
        return fail(-E2BIG, "a %s record is too large to store", batch->type->name);
    if (vec_reserve(&batch->extra, at + words))
        return -ENOMEM;
    memcpy(batch->extra.items + at, bytes, size);
    batch->extra.count += words;
    return (s64)at;
}

static s64 keep_contents(struct batch *batch, const struct batch_word *word, const void *value)
{
    if (word->points_like == FIELD_TEXT) {
        const char *text = *(const char *const *)value ?: "";

        return keep_extra(batch, text, strlen(text) + 1);
    }
    const struct list *list = value;

    return list->count ? keep_extra(batch, list->items, list->count * sizeof(u64)) : 0;
}

static void take_first_change(struct batch *batch, struct batch_word *word, u64 value)
{
    if (!batch->rows) {
        word->first = value;
        return;
    }
    u64 *column = word->column = place_of_column(batch, word - batch->words);

    for (u32 row = 0; row < batch->rows; row++)
        column[row] = word->first;
    column[batch->rows] = value;
}

static inline void put_word(struct batch *batch, struct batch_word *word, u32 row, u64 value)
{
    if (word->column)
        word->column[row] = value;
    else if (__builtin_expect(value != word->first, 0))
        take_first_change(batch, word, value);
}

int batch__add(struct batch *batch, const void *record)
{
    if (batch->rows == batch->capacity && grow(batch))
        return -ENOMEM;
    size_t size = batch->type->size;
    const u8 *at = record, *end = at + size - size % sizeof(u64);
    struct batch_word *word = batch->words;
    u32 row = batch->rows;

    for (; at < end; at += sizeof(u64), word++) {
        u64 value;

        memcpy(&value, at, sizeof(value));
        value &= word->mask;
        if (word->points_like && (s64)(value = keep_contents(batch, word, at)) < 0)
            return (int)value;
        put_word(batch, word, row, value);
    }
    if (size % sizeof(u64)) {
        u64 rest = 0;

        memcpy(&rest, at, size % sizeof(u64));
        put_word(batch, word, row, rest & word->mask);
    }
    batch->rows++;
    return 0;
}

void batch__read(const struct batch *batch, u32 row, void *record)
{
    size_t size = batch->type->size;

    for (size_t offset = 0; offset < size; offset += sizeof(u64)) {
        const struct batch_word *word = batch__word(batch, offset);
        const u64 *value = batch_word__at(word, row);
        void *to = (u8 *)record + offset;

        if (word->points_like)
            *(const void **)to = batch->extra.items ? batch->extra.items + *value : NULL;
        else
            memcpy(to, value, MIN(size - offset, sizeof(u64)));
    }
}

int batch__copy_row(struct batch *batch, const struct batch *from, u32 row)
{
    void *record = calloc(1, from->type->size);

    if (!record)
        return fail_memory();
    batch__read(from, row, record);
    int err = batch__add(batch, record);

    free(record);
    return err;
}

size_t batch__bytes(const struct batch *batch)
{
    return batch->rows ? batch->rows * batch->type->size + batch->extra.count * sizeof(u64) : 0;
}

bool batch__is_full(const struct batch *batch)
{
    return batch->rows >= CHUNK_ROWS || batch__bytes(batch) >= CHUNK_TARGET_BYTES;
}

void batch__clear(struct batch *batch)
{
    for (size_t i = 0; batch->words && i < count_words(batch->type); i++)
        batch->words[i].column = NULL;
    batch->rows = batch->extra.count = 0;
    batch->encoded = NULL;
}

void batch__free(struct batch *batch)
{
    free(batch->words);
    free(batch->cells);
    vec_free(&batch->extra);
    *batch = (struct batch){.type = batch->type};
}
