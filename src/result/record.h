/*
 * A record type is a C struct and a table of its fields. The table is stored in the result, and
 * fields are matched by name, so a field or type can be added at any time: older results read it
 * as 0, "" or an empty list. Stored names and enum values are never changed or reused.
 */
#pragma once

#include "base/types.h"

enum field_kind {
    FIELD_UINT = 1,  /* u8, u16, u32, u64 or bool */
    FIELD_INT = 2,   /* s32 or s64 */
    FIELD_DELTA = 3, /* u64 or s64 that is usually close to the previous record's */
    FIELD_TIME = 4,  /* s64: written as clock__now(), read as ns since collection began */
    FIELD_ID = 5,    /* u64 that names a definition; 0 is unknown */
    FIELD_REAL = 6,  /* double */
    FIELD_TEXT = 7,  /* const char *; NULL is stored as "" */
    FIELD_LIST = 8,  /* struct list of numbers */
    FIELD_IDS = 9,   /* struct list of ids */
};

struct list {
    const u64 *items;
    size_t count;
};

/* Without the zeroes at its end, which a reader supplies again. */
static inline struct list list__trimmed(const u64 *items, size_t count)
{
    while (count && !items[count - 1])
        count--;
    return (struct list){items, count};
}

/* When several results are read as one, an id's top byte is the number of its result. */
#define ID_HOST_SHIFT 56
#define MAX_HOSTS 256

static inline u32 id__host(u64 id)
{
    return id >> ID_HOST_SHIFT;
}

struct field {
    const char *name;
    enum field_kind kind;
    const char *unit;
    size_t offset, size;
};

/* The bits of a field that is no text or list. A signed one is extended. */
static inline u64 field__number(const struct field *field, const void *value)
{
    u64 number;

    switch (field->size) {
    case 1:
        return *(const u8 *)value;
    case 2:
        return *(const u16 *)value;
    case 4:
        return field->kind == FIELD_INT ? (u64)(s64) * (const s32 *)value : *(const u32 *)value;
    default:
        __builtin_memcpy(&number, value, sizeof(number));
        return number;
    }
}

/* The first FIELD_TIME of a type is the record's time, by which scans skip chunks. */
struct record_type {
    const char *name;
    size_t size;
    const struct field *fields;
    size_t field_count;
};

/* Whether its records are definitions, which begin with their own id. */
static inline bool record_type__defines(const struct record_type *type)
{
    return type->fields[0].kind == FIELD_ID && !__builtin_strcmp(type->fields[0].name, "id");
}

/* RECORD_TYPE(mark, FIELD(mark, time_ns, TIME, "ns"), ...) defines mark_type for mark_record. */
/* clang-format off */
#define FIELD(type, member, kind, unit) \
    {#member, FIELD_##kind, unit, offsetof(struct type##_record, member), \
     sizeof(((struct type##_record *)0)->member)}
/* clang-format on */
#define RECORD_TYPE(type, ...)                                                                     \
    static const struct field type##_fields[] = {__VA_ARGS__};                                     \
    const struct record_type type##_type = {#type, sizeof(struct type##_record), type##_fields,    \
                                            ARRAY_SIZE(type##_fields)}
