#include "formats/lines.h"

#include <stdint.h>
#include <string.h>
#include <unicode/ucnv.h>
#include <unicode/ustring.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define DOS_END_OF_FILE 0x1a

int lines__open(struct lines *lines, FILE *file, const struct encoding *encoding)
{
    UErrorCode status = U_ZERO_ERROR;

    *lines = (struct lines){.file = file, .encoding = encoding};
    if (!encoding)
        return 0;
    lines->converter = ucnv_open(encoding->name, &status);
    ucnv_setToUCallBack(lines->converter, UCNV_TO_U_CALLBACK_STOP, NULL, NULL, NULL, &status);
    if (status == U_MEMORY_ALLOCATION_ERROR)
        return fail_memory();
    return U_SUCCESS(status)
               ? 0
               : fail(-ENOTSUP, "cannot convert from %s: %s", encoding->name, u_errorName(status));
}

void lines__close(struct lines *lines)
{
    ucnv_close(lines->converter);
    vec_free(&lines->text);
}

/* Converts a block in place, up to any byte that is not valid. Returns its new size. */
static size_t convert(struct lines *lines, size_t size)
{
    UChar units[LINES_BLOCK_UNITS], *end = units;
    const char *from = lines->decoded;
    UErrorCode decoding = U_ZERO_ERROR, encoding = U_ZERO_ERROR;
    int32_t length = 0;

    ucnv_toUnicode(lines->converter, &end, units + ARRAY_SIZE(units), &from, from + size, NULL,
                   size < LINES_BLOCK_BYTES, &decoding);
    u_strToUTF8(lines->decoded, sizeof(lines->decoded), &length, units, (int32_t)(end - units),
                &encoding);
    lines->invalid = U_FAILURE(decoding) || U_FAILURE(encoding);
    return U_FAILURE(encoding) ? 0 : length;
}

/* Leaves `decoded` empty only at the end of the file. */
static int decode_more(struct lines *lines)
{
    size_t size = lines->invalid ? 0 : fread(lines->decoded, 1, LINES_BLOCK_BYTES, lines->file);

    if (ferror(lines->file))
        return fail_errno("cannot read it");
    lines->decoded_at = 0;
    lines->decoded_size = lines->converter && !lines->invalid ? convert(lines, size) : size;
    if (!lines->decoded_size && lines->invalid)
        return fail(-EILSEQ, "line %u is not valid %s", lines->number, lines->encoding->name);
    return 0;
}

static int finish_line(struct lines *lines)
{
    size_t mark = strlen(BYTE_ORDER_MARK);

    if (vec_push(&lines->text, '\0'))
        return -ENOMEM;
    /* Files that were joined have a mark in the middle too. */
    if (!strncmp(lines->text.items, BYTE_ORDER_MARK, mark)) {
        lines->text.count -= mark;
        memmove(lines->text.items, lines->text.items + mark, lines->text.count);
    }
    return 1;
}

/* Takes the bytes up to the next control character at once. */
static int take_plain_bytes(struct lines *lines)
{
    const char *start = lines->decoded + lines->decoded_at;
    size_t count = 0, left = lines->decoded_size - lines->decoded_at;
    u8 bits = 0;

    for (; count < left && (u8)start[count] >= ' '; count++)
        bits |= (u8)start[count];
    lines->beyond_ascii |= bits >> 7;
    lines->decoded_at += count;
    lines->after_return &= !count;
    return vec_append(&lines->text, start, count);
}

int lines__next(struct lines *lines)
{
    lines->text.count = 0;
    if (++lines->number == UINT32_MAX)
        return fail(-E2BIG, "it has too many lines");
    for (lines->ended = false; !lines->ended;) {
        int err = lines->decoded_at < lines->decoded_size ? 0 : decode_more(lines);

        if (err)
            return err;
        if (!lines->decoded_size)
            return lines->text.count ? finish_line(lines) : 0;
        if (take_plain_bytes(lines))
            return -ENOMEM;
        if (lines->text.count > MAX_LINE_BYTES)
            return fail(-E2BIG, "line %u is longer than the limit of 1 MiB", lines->number);
        if (lines->decoded_at == lines->decoded_size)
            continue;
        char byte = lines->decoded[lines->decoded_at++];
        bool skipped = (byte == '\n' && lines->after_return) || byte == DOS_END_OF_FILE;

        lines->after_return = byte == '\r';
        lines->ended = !skipped && (byte == '\n' || byte == '\r');
        if (!byte)
            return fail(-EINVAL, "line %u holds a zero byte: this is not text", lines->number);
        if (!skipped && !lines->ended && vec_push(&lines->text, byte))
            return -ENOMEM;
    }
    return finish_line(lines);
}
