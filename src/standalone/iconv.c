/* iconv into UTF-8, from the encodings that formats/encoding.c can name. */
#include <errno.h>
#include <iconv.h>
#include <string.h>
#include <unicode/utf16.h>
#include <unicode/utf8.h>

#include "base/types.h"
#include "base/utf8.h"
#include "standalone/wrap.h"

WRAPS(iconv_open);
WRAPS(iconv);
WRAPS(iconv_close);

struct decoder {
    const char *name;
    /* Returns the bytes that the first character takes, -EILSEQ, or -EINVAL if it is cut short. */
    int (*decode)(const struct decoder *self, const u8 *bytes, size_t size, u32 *code);
    size_t unit_size;
    bool big_endian;
};

static int decode_windows_1252(const struct decoder *self UNUSED, const u8 *bytes,
                               size_t size UNUSED, u32 *code)
{
    /* Where it differs from Latin-1; five of these bytes mean nothing. */
    static const uint16_t from_0x80[] = u"€\0‚ƒ„…†‡ˆ‰Š‹Œ\0Ž\0\0‘’“”•–—˜™š›œ\0žŸ";

    *code = *bytes >= 0x80 && *bytes < 0xa0 ? from_0x80[*bytes - 0x80] : *bytes;
    return *code || !*bytes ? 1 : -EILSEQ;
}

static int decode_utf8(const struct decoder *self UNUSED, const u8 *bytes, size_t size, u32 *code)
{
    char text[U8_MAX_LENGTH + 1] = "";

    memcpy(text, bytes, MIN(size, U8_MAX_LENGTH));
    int length = (int)utf8__decode(text, code);

    return length ?: size <= (size_t)U8_COUNT_TRAIL_BYTES(*bytes) ? -EINVAL : -EILSEQ;
}

static u32 unit_at(const struct decoder *self, const u8 *bytes)
{
    u32 unit = 0;

    for (size_t i = 0; i < self->unit_size; i++)
        unit = unit << 8 | bytes[self->big_endian ? i : self->unit_size - 1 - i];
    return unit;
}

static int decode_wide(const struct decoder *self, const u8 *bytes, size_t size, u32 *code)
{
    if (size < self->unit_size)
        return -EINVAL;
    *code = unit_at(self, bytes);
    if (self->unit_size == 4 || !U16_IS_LEAD(*code))
        return *code > 0x10ffff || U_IS_SURROGATE(*code) ? -EILSEQ : (int)self->unit_size;
    if (size < 4)
        return -EINVAL;
    u32 trail = unit_at(self, bytes + 2);

    *code = U16_GET_SUPPLEMENTARY(*code, trail);
    return U16_IS_TRAIL(trail) ? 4 : -EILSEQ;
}

static struct decoder decoders[] = {
    {"Windows-1252", decode_windows_1252}, {"UTF-8", decode_utf8},
    {"UTF-16LE", decode_wide, 2},          {"UTF-16BE", decode_wide, 2, true},
    {"UTF-32LE", decode_wide, 4},          {"UTF-32BE", decode_wide, 4, true},
};

iconv_t wrapped_iconv_open(const char *to, const char *from)
{
    for (size_t i = 0; i < ARRAY_SIZE(decoders); i++) {
        if (!strcmp(to, "UTF-8") && !strcmp(from, decoders[i].name))
            return &decoders[i];
    }
    errno = EINVAL;
    return (iconv_t)-1;
}

size_t wrapped_iconv(iconv_t converter, char **from, size_t *left, char **to, size_t *room)
{
    const struct decoder *decoder = converter;

    while (from && *from && *left) {
        u32 code = 0;
        int taken = decoder->decode(decoder, (const u8 *)*from, *left, &code);
        size_t written = 0;

        if (taken < 0 || *room < (size_t)U8_LENGTH(code)) {
            errno = taken < 0 ? -taken : E2BIG;
            return (size_t)-1;
        }
        U8_APPEND_UNSAFE(*to, written, code);
        *from += taken;
        *left -= taken;
        *to += written;
        *room -= written;
    }
    return 0;
}

int wrapped_iconv_close(iconv_t converter UNUSED)
{
    return 0;
}
