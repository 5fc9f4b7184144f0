/* The numbers of fields and the values of enumerations are those of the format's parquet.thrift. */
#include "formats/parquet/file.h"

#include <endian.h>

#include "base/file.h"
#include "formats/parquet/thrift.h"

#define MAGIC "PAR1"
#define CODEC_ZSTD 6
#define REPETITION_OPTIONAL 1
#define CONVERTED_UTF8 0
#define CONVERTED_TIMESTAMP_MICROS 10

static const s32 physical_types[] = {
    [VALUE_BOOL] = 0, [VALUE_INTEGER] = 2, [VALUE_TIMESTAMP] = 2,
    [VALUE_REAL] = 5, [VALUE_TEXT] = 6,
};

static int put(struct parquet_file *file, const void *bytes, size_t size)
{
    int err = file__write_all(file->fd, bytes, size);

    file->size += size;
    return err ? fail(err, "%s", strerror(-err)) : 0;
}

static int begin(struct parquet_file *file)
{
    return file->size ? 0 : put(file, MAGIC, strlen(MAGIC));
}

/* They let a reader pass over row groups, as for a range of time. */
static void describe_values(struct thrift *thrift, const struct page_encoder *encoder,
                            enum value_type type, size_t count)
{
    thrift__begin(thrift, 12); /* Statistics */
    thrift__i64(thrift, 3, (s64)encoder->nulls);
    if ((type == VALUE_INTEGER || type == VALUE_TIMESTAMP) && encoder->nulls < count) {
        thrift__bytes(thrift, 5, &(u64){htole64(encoder->greatest)}, sizeof(u64));
        thrift__bytes(thrift, 6, &(u64){htole64(encoder->least)}, sizeof(u64));
    }
    thrift__end(thrift);
}

static void describe_chunk(struct parquet_file *file, const struct parquet_column *column,
                           size_t count)
{
    const struct pages *pages = &file->encoder.pages;
    struct thrift thrift = {&file->groups};

    thrift__begin(&thrift, THRIFT_ITEM); /* ColumnChunk */
    thrift__i64(&thrift, 2, 0);
    thrift__begin(&thrift, 3); /* ColumnMetaData */
    thrift__i32(&thrift, 1, physical_types[column->type]);
    thrift__list(&thrift, 2, THRIFT_I32, pages->dictionary_bytes ? 3 : 2);
    thrift__i32(&thrift, THRIFT_ITEM, ENCODING_RLE);
    thrift__i32(&thrift, THRIFT_ITEM, pages->encoding);
    if (pages->dictionary_bytes)
        thrift__i32(&thrift, THRIFT_ITEM, ENCODING_PLAIN);
    thrift__list(&thrift, 3, THRIFT_BINARY, 1);
    thrift__text(&thrift, THRIFT_ITEM, column->name);
    thrift__i32(&thrift, 4, CODEC_ZSTD);
    thrift__i64(&thrift, 5, (s64)count);
    thrift__i64(&thrift, 6, (s64)pages->unpacked_bytes);
    thrift__i64(&thrift, 7, (s64)pages->bytes.size);
    thrift__i64(&thrift, 9, (s64)(file->size + pages->dictionary_bytes));
    if (pages->dictionary_bytes)
        thrift__i64(&thrift, 11, (s64)file->size);
    describe_values(&thrift, &file->encoder, column->type, count);
    thrift__end(&thrift);
    thrift__end(&thrift);
}

int parquet_file__add_column(struct parquet_file *file, s64 *values, size_t count, bool constant,
                             const struct pool *texts)
{
    size_t number = file->next_column++;
    const struct parquet_column *column = &file->schema->columns[number];
    const struct pages *pages = &file->encoder.pages;
    /* Within a RowGroup, whose first field is its list of columns. */
    struct thrift group = {&file->groups, {0, number ? 1 : 0}, .depth = 1};
    int err = begin(file);

    if (!err && constant)
        err = page_encoder__run_constant(&file->encoder, column->type, *values, count, texts);
    else if (!err)
        err = page_encoder__run(&file->encoder, column->type, values, count, texts,
                                &file->choices[number]);
    if (err)
        return err;
    if (!number)
        thrift__list(&group, 1, THRIFT_STRUCT, file->schema->count);
    describe_chunk(file, column, count);
    file->unpacked_bytes += pages->unpacked_bytes;
    if (file->next_column == file->schema->count) {
        thrift__i64(&group, 2, (s64)file->unpacked_bytes);
        thrift__i64(&group, 3, (s64)count);
        thrift__end(&group);
        file->rows += count;
        file->group_count++;
        file->next_column = file->unpacked_bytes = 0;
    }
    return put(file, pages->bytes.bytes, pages->bytes.size);
}

static void describe_column(struct thrift *thrift, const struct parquet_column *column)
{
    thrift__begin(thrift, THRIFT_ITEM); /* SchemaElement */
    thrift__i32(thrift, 1, physical_types[column->type]);
    thrift__i32(thrift, 3, REPETITION_OPTIONAL);
    thrift__text(thrift, 4, column->name);
    if (column->type == VALUE_TEXT) {
        thrift__i32(thrift, 6, CONVERTED_UTF8);
        thrift__begin(thrift, 10); /* LogicalType */
        thrift__empty(thrift, 1);  /* STRING */
        thrift__end(thrift);
    } else if (column->type == VALUE_TIMESTAMP) {
        thrift__i32(thrift, 6, CONVERTED_TIMESTAMP_MICROS);
        thrift__begin(thrift, 10);
        thrift__begin(thrift, 8); /* TIMESTAMP */
        thrift__true(thrift, 1);  /* isAdjustedToUTC */
        thrift__begin(thrift, 2); /* unit */
        thrift__empty(thrift, 2); /* MICROS: Spark reads no finer one */
        thrift__end(thrift);
        thrift__end(thrift);
        thrift__end(thrift);
    }
    thrift__end(thrift);
}

static void describe_schema(struct thrift *thrift, const struct parquet_schema *schema)
{
    thrift__list(thrift, 2, THRIFT_STRUCT, 1 + schema->count);
    thrift__begin(thrift, THRIFT_ITEM);
    thrift__text(thrift, 4, "schema");
    thrift__i32(thrift, 5, (s32)schema->count);
    thrift__end(thrift);
    for (size_t i = 0; i < schema->count; i++)
        describe_column(thrift, &schema->columns[i]);
}

int parquet_file__finish(struct parquet_file *file, const char *key, const char *value)
{
    struct buffer footer = {0};
    struct thrift thrift = {&footer};

    thrift__begin(&thrift, THRIFT_ITEM); /* FileMetaData */
    thrift__i32(&thrift, 1, 2);
    describe_schema(&thrift, file->schema);
    thrift__i64(&thrift, 3, (s64)file->rows);
    thrift__list(&thrift, 4, THRIFT_STRUCT, file->group_count);
    buffer__add(&footer, buffer__text(&file->groups), file->groups.size);
    thrift__list(&thrift, 5, THRIFT_STRUCT, 1);
    thrift__begin(&thrift, THRIFT_ITEM); /* KeyValue */
    thrift__text(&thrift, 1, key);
    thrift__text(&thrift, 2, value);
    thrift__end(&thrift);
    thrift__text(&thrift, 6, "platio version " PACKAGE_VERSION " (build release)");
    thrift__list(&thrift, 7, THRIFT_STRUCT, file->schema->count);
    for (size_t i = 0; i < file->schema->count; i++) {
        thrift__begin(&thrift, THRIFT_ITEM); /* ColumnOrder */
        thrift__empty(&thrift, 1);           /* TYPE_ORDER */
        thrift__end(&thrift);
    }
    thrift__end(&thrift);
    buffer__add(&footer, (const char *)&(u32){htole32(footer.size)}, sizeof(u32));
    buffer__add_text(&footer, MAGIC);
    int err = footer.err || file->groups.err ? fail_memory() : begin(file);

    err = err ? err : put(file, footer.bytes, footer.size);
    buffer__free(&footer);
    return err;
}

void parquet_file__free(struct parquet_file *file)
{
    buffer__free(&file->groups);
    page_encoder__free(&file->encoder);
}
