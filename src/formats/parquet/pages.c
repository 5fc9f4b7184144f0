#include "formats/parquet/pages.h"

#include <endian.h>

#include "base/utf8.h"
#include "formats/parquet/packing.h"
#include "formats/parquet/thrift.h"
#include "formats/proto.h"
#include "result/format.h"

#define ZSTD_LEVEL 3
#define USES_OF_A_CHOICE 16
#define TOO_VARIED 1

enum page_type {
    PAGE_DATA = 0,
    PAGE_DICTIONARY = 2,
};

enum packing {
    PACKING_DICTIONARY,
    PACKING_DELTA_BITS,
    PACKING_DELTA_BYTES,
    PACKING_PLAIN,
    PACKING_COUNT,
};

/* A column's values, without its nulls. */
struct series {
    enum value_type type;
    const u64 *values;
    size_t count, rows;
    const struct pool *texts;
};

/* Compresses encoder->page, and appends it with its header. */
static int add_page(struct page_encoder *encoder, struct pages *pages, enum page_type type,
                    size_t count)
{
    struct buffer *page = &encoder->page, *packed = buffer__reset(&encoder->packed);
    struct thrift thrift = {&pages->bytes};
    size_t bound = ZSTD_compressBound(page->size), before = pages->bytes.size;

    if (page->err || !buffer__grow(packed, bound) ||
        (!encoder->zstd && !(encoder->zstd = ZSTD_createCCtx())))
        return fail_memory();
    size_t size =
        ZSTD_compressCCtx(encoder->zstd, packed->bytes, bound, page->bytes, page->size, ZSTD_LEVEL);

    if (ZSTD_isError(size))
        return fail(-ENOMEM, "cannot compress: %s", ZSTD_getErrorName(size));
    thrift__begin(&thrift, THRIFT_ITEM); /* PageHeader */
    thrift__i32(&thrift, 1, type);
    thrift__i32(&thrift, 2, (s32)page->size);
    thrift__i32(&thrift, 3, (s32)size);
    thrift__i32(&thrift, 4, (s32)format__crc(packed->bytes, size));
    thrift__begin(&thrift, type == PAGE_DATA ? 5 : 7);
    thrift__i32(&thrift, 1, (s32)count);
    thrift__i32(&thrift, 2, type == PAGE_DATA ? pages->encoding : ENCODING_PLAIN);
    if (type == PAGE_DATA) {
        thrift__i32(&thrift, 3, ENCODING_RLE); /* of the definition and repetition levels */
        thrift__i32(&thrift, 4, ENCODING_RLE);
    }
    thrift__end(&thrift);
    thrift__end(&thrift);
    pages->unpacked_bytes += pages->bytes.size - before + page->size;
    buffer__add(&pages->bytes, packed->bytes, size);
    return pages->bytes.err ? fail_memory() : 0;
}

static size_t begin_sized(struct buffer *out)
{
    buffer__add(out, (char[sizeof(u32)]){0}, sizeof(u32));
    return out->size;
}

static void end_sized(struct buffer *out, size_t start)
{
    if (!out->err)
        memcpy(out->bytes + start - sizeof(u32), &(u32){htole32(out->size - start)}, sizeof(u32));
}

/* Readers refuse a whole file for one byte that is not UTF-8. */
static void put_text(struct buffer *out, const char *text)
{
    size_t start = begin_sized(out);

    while (*text) {
        size_t valid = 0;
        u32 code;

        for (size_t length = 1; length && text[valid]; valid += length)
            length = (u8)text[valid] < 0x80 ? 1 : utf8__decode(text + valid, &code);
        buffer__add(out, text, valid);
        text += valid;
        if (*text)
            buffer__printf(out, "\\x%02x", (u8)*text++);
    }
    end_sized(out, start);
}

static void put_plain(struct buffer *out, const struct series *series, const u64 *values,
                      size_t count)
{
    if (series->type != VALUE_TEXT)
        pack__bits(out, values, count, count, series->type == VALUE_BOOL ? 1 : 64);
    for (size_t i = 0; series->type == VALUE_TEXT && i < count; i++)
        put_text(out, pool__get(series->texts, values[i], NULL));
}

static int by_value(const void *a, const void *b)
{
    return COMPARE(*(const s64 *)a, *(const s64 *)b);
}

typedef VEC(u64) number_list;

/*
 * Lists the distinct values as they come, and leaves each value's place in `indexes`. Returns
 * TOO_VARIED for numbers that seldom recur, whose dictionary would be slow to make and of no use.
 */
static int list_distinct(const struct series *series, u64 *indexes, struct idmap *places,
                         number_list *entries)
{
    size_t most = series->type == VALUE_TEXT ? SIZE_MAX : series->count / 6 + 256;
    const u64 *values = series->values;

    for (size_t i = 0, index = 0; i < series->count; indexes[i++] = index) {
        if (i && values[i] == values[i - 1])
            continue;
        u64 *place = idmap__put(places, values[i]);

        if (!place || (!*place && vec_push(entries, values[i])))
            return fail_memory();
        if (entries->count > most)
            return TOO_VARIED;
        *place = *place ?: entries->count;
        index = *place - 1;
    }
    return 0;
}

/* Writes the page of the distinct values, and leaves each value's place in encoder->indexes. */
static int add_dictionary(struct page_encoder *encoder, const struct series *series,
                          struct pages *pages, u32 *width)
{
    struct idmap places = IDMAP(u64); /* plus 1 */
    number_list entries = {0}, moved_to = {0};
    u64 *indexes = encoder->indexes.items;
    int err =
        list_distinct(series, indexes, &places, &entries) ?: vec_reserve(&moved_to, entries.count);

    if (!err) {
        /* In order, both the values and their places compress better. */
        vec_sort(&entries, by_value);
        for (size_t i = 0; i < entries.count; i++)
            moved_to.items[*(u64 *)idmap__find(&places, entries.items[i]) - 1] = i;
        for (size_t i = 0; entries.count > 1 && i < series->count; i++)
            indexes[i] = moved_to.items[indexes[i]];
        put_plain(buffer__reset(&encoder->page), series, entries.items, entries.count);
        err = add_page(encoder, pages, PAGE_DICTIONARY, entries.count);
    }
    *width = MAX(bits_for(entries.count - 1), 1);
    /* zstd finds patterns only in whole bytes. */
    if (*width % 8 > 4)
        *width += 8 - *width % 8;
    pages->dictionary_bytes = pages->bytes.size;
    idmap__free(&places);
    vec_free(&entries);
    vec_free(&moved_to);
    return err;
}

static int pack(struct page_encoder *encoder, const struct series *series, enum packing packing,
                struct pages *pages)
{
    struct buffer *page = &encoder->page;
    u32 width = 0;

    *pages = (struct pages){*buffer__reset(&pages->bytes)};
    int err = packing == PACKING_DICTIONARY ? add_dictionary(encoder, series, pages, &width) : 0;

    if (err)
        return err;
    buffer__add(buffer__reset(page), encoder->levels.bytes, encoder->levels.size);
    if (packing == PACKING_DICTIONARY) {
        pages->encoding = ENCODING_DICTIONARY;
        buffer__add_char(page, (char)width);
        pack__runs(page, encoder->indexes.items, series->count, width);
    } else if (packing == PACKING_PLAIN) {
        put_plain(page, series, series->values, series->count);
    } else {
        pages->encoding = ENCODING_DELTA;
        pack__deltas(page, series->values, series->count, packing == PACKING_DELTA_BYTES ? 8 : 1);
    }
    return add_page(encoder, pages, PAGE_DATA, series->rows);
}

static int pack_smallest(struct page_encoder *encoder, const struct series *series,
                         struct packing_choice *choice)
{
    size_t least_bytes = SIZE_MAX;

    if (choice->uses_left) {
        int status = pack(encoder, series, choice->packing, &encoder->pages);

        choice->uses_left--;
        if (status != TOO_VARIED)
            return status;
    }
    for (enum packing packing = 0; packing < PACKING_COUNT; packing++) {
        struct pages best = encoder->pages;
        int status = pack(encoder, series, packing, &encoder->trial);

        if (status < 0)
            return status;
        if (status == TOO_VARIED || encoder->trial.bytes.size >= least_bytes)
            continue;
        encoder->pages = encoder->trial;
        encoder->trial = best;
        least_bytes = encoder->pages.bytes.size;
        /* Under a bit for each value, there is little to gain. */
        if (least_bytes < series->count / 8)
            return 0;
        *choice = (struct packing_choice){packing, USES_OF_A_CHOICE};
    }
    return 0;
}

/* Notes the nulls in encoder->levels, and moves the other values together. Returns their number. */
static size_t take_out_nulls(struct page_encoder *encoder, s64 *values, size_t rows)
{
    size_t count = 0, start = begin_sized(buffer__reset(&encoder->levels));
    s64 least = INT64_MAX, greatest = INT64_MIN;
    u64 *present = encoder->indexes.items;

    for (size_t row = 0; row < rows; row++) {
        s64 value = values[row];

        present[row] = value != VALUE_NULL;
        if (value == VALUE_NULL)
            continue;
        values[count++] = value;
        least = MIN(least, value);
        greatest = MAX(greatest, value);
    }
    pack__runs(&encoder->levels, present, rows, 1);
    end_sized(&encoder->levels, start);
    encoder->nulls = rows - count;
    encoder->least = least;
    encoder->greatest = greatest;
    return count;
}

int page_encoder__run(struct page_encoder *encoder, enum value_type type, s64 *values, size_t count,
                      const struct pool *texts, struct packing_choice *choice)
{
    if (vec_reserve(&encoder->indexes, count))
        return -ENOMEM;
    const struct series series = {type, (const u64 *)values, take_out_nulls(encoder, values, count),
                                  count, texts};

    if (encoder->levels.err)
        return fail_memory();
    if (!series.count || type == VALUE_REAL || type == VALUE_BOOL)
        return pack(encoder, &series, PACKING_PLAIN, &encoder->pages);
    if (type == VALUE_TEXT)
        return pack(encoder, &series, PACKING_DICTIONARY, &encoder->pages);
    return pack_smallest(encoder, &series, choice);
}

static void put_run(struct buffer *out, size_t count, char number)
{
    proto__varint(out, count << 1);
    buffer__add_char(out, number);
}

int page_encoder__run_constant(struct page_encoder *encoder, enum value_type type, s64 value,
                               size_t count, const struct pool *texts)
{
    const struct series series = {type, .texts = texts};
    struct pages *pages = &encoder->pages;
    struct buffer *page = &encoder->page;
    bool known = value != VALUE_NULL;
    int err = 0;

    *pages = (struct pages){*buffer__reset(&pages->bytes)};
    encoder->nulls = known ? 0 : count;
    encoder->least = encoder->greatest = value;
    if (known && type != VALUE_BOOL) {
        put_plain(buffer__reset(page), &series, (const u64 *)&value, 1);
        err = add_page(encoder, pages, PAGE_DICTIONARY, 1);
        pages->dictionary_bytes = pages->bytes.size;
        pages->encoding = ENCODING_DICTIONARY;
    }
    size_t start = begin_sized(buffer__reset(page));

    put_run(page, count, known);
    end_sized(page, start);
    if (pages->dictionary_bytes) {
        buffer__add_char(page, 1); /* the width of a place in it */
        put_run(page, count, 0);
    }
    for (size_t i = 0; known && type == VALUE_BOOL && i < count; i += 8)
        buffer__add_char(page, value ? (char)0xff : 0);
    return err ? err : add_page(encoder, pages, PAGE_DATA, count);
}

void page_encoder__free(struct page_encoder *encoder)
{
    ZSTD_freeCCtx(encoder->zstd);
    buffer__free(&encoder->pages.bytes);
    buffer__free(&encoder->trial.bytes);
    buffer__free(&encoder->levels);
    buffer__free(&encoder->page);
    buffer__free(&encoder->packed);
    vec_free(&encoder->indexes);
}
