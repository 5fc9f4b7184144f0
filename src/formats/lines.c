#include "formats/lines.h"

#include <stdint.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define DOS_END_OF_FILE 0x1a

static int read_raw(struct lines *lines)
{
    lines->raw_size +=
        fread(lines->raw + lines->raw_size, 1, sizeof(lines->raw) - lines->raw_size, lines->file);
    return ferror(lines->file) ? fail_errno("cannot read it") : 0;
}

int lines__open(struct lines *lines, FILE *file, const struct encoding *encoding)
{
    *lines = (struct lines){.file = file};
    if (encoding && (intptr_t)(lines->converter = iconv_open("UTF-8", encoding->name)) == -1)
        return fail_errno("cannot convert from %s", encoding->name);
    lines->encoding = encoding;
    return 0;
}

void lines__close(struct lines *lines)
{
    if (lines->encoding)
        iconv_close(lines->converter);
    vec_free(&lines->text);
}

/* Leaves `decoded` empty only at the end of the file. */
static int decode_more(struct lines *lines)
{
    int err = read_raw(lines);
    char *from = lines->raw, *to = lines->decoded;
    size_t room = sizeof(lines->decoded);

    if (err)
        return err;
    if (lines->encoding) {
        /* What stops the conversion is met again at the next call, with nothing before it. */
        iconv(lines->converter, &from, &lines->raw_size, &to, &room);
        memmove(lines->raw, from, lines->raw_size);
    } else {
        to = mempcpy(to, from, lines->raw_size);
        lines->raw_size = 0;
    }
    lines->decoded_at = 0;
    lines->decoded_size = to - lines->decoded;
    if (!lines->decoded_size && lines->raw_size)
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
