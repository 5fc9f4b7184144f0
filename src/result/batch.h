/*
 * Records of one type that wait to be encoded. Private to src/result.
 *
 * Most of a record is the same as in the one before, so a batch keeps each 8-byte word of the
 * record apart, and only a word that has changed takes room in every row.
 */
#pragma once

#include "base/vec.h"
#include "result/record.h"

typedef VEC(u8) byte_vec;
typedef VEC(u64) word_vec;

struct batch_word {
    u64 first;       /* its value in the first row */
    u64 *column;     /* its value in each row; NULL while all are the same */
    u64 mask;        /* its bits that are numbers: neither padding nor a pointer */
    u32 points_like; /* FIELD_TEXT or FIELD_LIST, if it is such a field's pointer; else 0 */
};

struct encoded;

/* One with only a type is empty. */
struct batch {
    const struct record_type *type;
    struct batch_word *words;
    u64 *cells; /* has room for a column of each word, but only those in use are ever touched */
    u32 rows, capacity;
    word_vec extra; /* texts and list items; the words of pointers hold indexes into this */
    const struct encoded *encoded; /* if it goes to several segments; or NULL */
};

int batch__add(struct batch *batch, const void *record);
/* The record's texts and lists last until the batch changes. */
void batch__read(const struct batch *batch, u32 row, void *record);
/* Adds a row of another batch of the same type. */
int batch__copy_row(struct batch *batch, const struct batch *from, u32 row);
/* What its records would take as they were added. */
size_t batch__bytes(const struct batch *batch);
/* Whether it is large enough for a chunk. */
bool batch__is_full(const struct batch *batch);
/* Keeps its memory for new rows. */
void batch__clear(struct batch *batch);
void batch__free(struct batch *batch);

/* The word that holds the byte at this offset in the record. */
static inline const struct batch_word *batch__word(const struct batch *batch, size_t offset)
{
    return &batch->words[offset / sizeof(u64)];
}

static inline const u64 *batch_word__at(const struct batch_word *word, u32 row)
{
    return word->column ? &word->column[row] : &word->first;
}

static inline const char *batch__text(const struct batch *batch, const struct field *field, u32 row)
{
    return (const char *)(batch->extra.items +
                          *batch_word__at(batch__word(batch, field->offset), row));
}

static inline struct list batch__list(const struct batch *batch, const struct field *field, u32 row)
{
    const struct batch_word *word = batch__word(batch, field->offset);
    const u64 *index = batch_word__at(word, row);
    size_t count = *batch_word__at(word + 1, row);

    return (struct list){count ? batch->extra.items + *index : index, count};
}

/* What one row holds in a FIELD_ID or FIELD_IDS. */
static inline struct list batch__ids(const struct batch *batch, size_t index, u32 row)
{
    const struct field *field = &batch->type->fields[index];

    if (field->kind == FIELD_ID)
        return (struct list){batch_word__at(batch__word(batch, field->offset), row), 1};
    return batch__list(batch, field, row);
}

/* How many rows, from the first, show every id of such a field: one, if all rows are alike. */
static inline u32 batch__rows_to_search(const struct batch *batch, size_t index)
{
    const struct field *field = &batch->type->fields[index];

    if (!batch->rows)
        return 0;
    const struct batch_word *word = batch__word(batch, field->offset);

    return word->column || (field->kind == FIELD_IDS && word[1].column) ? batch->rows : 1;
}
