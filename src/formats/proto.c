#include "formats/proto.h"

#include <endian.h>

#include "base/safe.h"

#define MAX_VARINT 10

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_SIZED = 2,
};

static size_t encode(char bytes[MAX_VARINT], u64 value)
{
    size_t size = 0;

    for (; value > 0x7f; value >>= 7)
        bytes[size++] = (char)(value | 0x80);
    bytes[size] = (char)value;
    return size + 1;
}

void proto__varint(struct buffer *out, u64 value)
{
    char bytes[MAX_VARINT];

    buffer__add(out, bytes, encode(bytes, value));
}

void proto__number(struct buffer *out, u32 field, u64 value)
{
    proto__varint(out, field << 3 | WIRE_VARINT);
    proto__varint(out, value);
}

void proto__fixed64(struct buffer *out, u32 field, u64 value)
{
    u64 little = htole64(value);

    proto__varint(out, field << 3 | WIRE_FIXED64);
    buffer__add(out, (const char *)&little, sizeof(little));
}

void proto__double(struct buffer *out, u32 field, double value)
{
    u64 bits;

    memcpy(&bits, &value, sizeof(bits));
    proto__fixed64(out, field, bits);
}

void proto__text(struct buffer *out, u32 field, const char *text)
{
    size_t start = proto__begin(out, field);

    safe__terminal(out, text, true);
    proto__end(out, start);
}

size_t proto__begin(struct buffer *out, u32 field)
{
    proto__varint(out, field << 3 | WIRE_SIZED);
    return out->size;
}

void proto__end(struct buffer *out, size_t start)
{
    char prefix[MAX_VARINT];
    size_t size = out->size - start, prefix_size = encode(prefix, size);

    buffer__add(out, prefix, prefix_size);
    if (out->err)
        return;
    memmove(out->bytes + start + prefix_size, out->bytes + start, size);
    memcpy(out->bytes + start, prefix, prefix_size);
}
