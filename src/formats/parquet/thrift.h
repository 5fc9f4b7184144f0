/* Appends structures in Thrift's compact protocol, in which Parquet describes its pages. */
#pragma once

#include "base/buffer.h"

enum thrift_type {
    THRIFT_TRUE = 1,
    THRIFT_I32 = 5,
    THRIFT_I64 = 6,
    THRIFT_BINARY = 8,
    THRIFT_LIST = 9,
    THRIFT_STRUCT = 12,
};

/* As a field: the next item of a list, or the outermost structure. */
#define THRIFT_ITEM 0

/* Within a structure, fields must come in rising order, at most 15 apart. */
struct thrift {
    struct buffer *out;
    u8 last_fields[8]; /* of each open structure */
    u8 depth;
};

void thrift__true(struct thrift *thrift, u8 field);
void thrift__i32(struct thrift *thrift, u8 field, s32 value);
void thrift__i64(struct thrift *thrift, u8 field, s64 value);
void thrift__bytes(struct thrift *thrift, u8 field, const void *bytes, size_t size);
void thrift__text(struct thrift *thrift, u8 field, const char *text);
/* Its items must follow. */
void thrift__list(struct thrift *thrift, u8 field, enum thrift_type items, size_t count);
void thrift__begin(struct thrift *thrift, u8 field);
void thrift__end(struct thrift *thrift);
/* A structure without fields, which is how a union says which of its members it is. */
void thrift__empty(struct thrift *thrift, u8 field);

void thrift__zigzag(struct buffer *out, s64 value);
