#include "formats/parquet/thrift.h"

#include "formats/proto.h"

#define LONG_LIST 15

void thrift__zigzag(struct buffer *out, s64 value)
{
    proto__varint(out, (u64)value << 1 ^ (u64)(value >> 63));
}

static void put_field(struct thrift *thrift, u8 field, enum thrift_type type)
{
    u8 *last = &thrift->last_fields[thrift->depth];

    if (field == THRIFT_ITEM)
        return;
    buffer__add_char(thrift->out, (char)((field - *last) << 4 | type));
    *last = field;
}

void thrift__true(struct thrift *thrift, u8 field)
{
    put_field(thrift, field, THRIFT_TRUE);
}

void thrift__i32(struct thrift *thrift, u8 field, s32 value)
{
    put_field(thrift, field, THRIFT_I32);
    thrift__zigzag(thrift->out, value);
}

void thrift__i64(struct thrift *thrift, u8 field, s64 value)
{
    put_field(thrift, field, THRIFT_I64);
    thrift__zigzag(thrift->out, value);
}

void thrift__bytes(struct thrift *thrift, u8 field, const void *bytes, size_t size)
{
    put_field(thrift, field, THRIFT_BINARY);
    proto__varint(thrift->out, size);
    buffer__add(thrift->out, bytes, size);
}

void thrift__text(struct thrift *thrift, u8 field, const char *text)
{
    thrift__bytes(thrift, field, text, strlen(text));
}

void thrift__list(struct thrift *thrift, u8 field, enum thrift_type items, size_t count)
{
    put_field(thrift, field, THRIFT_LIST);
    buffer__add_char(thrift->out, (char)(MIN(count, LONG_LIST) << 4 | items));
    if (count >= LONG_LIST)
        proto__varint(thrift->out, count);
}

void thrift__begin(struct thrift *thrift, u8 field)
{
    put_field(thrift, field, THRIFT_STRUCT);
    thrift->last_fields[++thrift->depth] = 0;
}

void thrift__end(struct thrift *thrift)
{
    buffer__add_char(thrift->out, 0);
    thrift->depth--;
}

void thrift__empty(struct thrift *thrift, u8 field)
{
    thrift__begin(thrift, field);
    thrift__end(thrift);
}
