#include "formats/csv/lines.h"

#include <stdint.h>
#include <string.h>

#include "base/utf8.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define DOS_END_OF_FILE 0x1a

static bool starts_with(const struct lines *lines, const char *bytes, size_t size)
{
    return lines->raw_size >= size && !memcmp(lines->raw, bytes, size);
}

/* Without a mark, UTF-16 shows by its zeros: the header is ASCII, and every other byte of it 0. */
static const char *detect_encoding(const struct lines *lines)
{
    size_t zeros[2] = {0};

    if (starts_with(lines, "\xff\xfe\0\0", 4) || starts_with(lines, "\0\0\xfe\xff", 4))
        return lines->raw[0] ? "UTF-32LE" : "UTF-32BE";
    if (starts_with(lines, "\xff\xfe", 2) || starts_with(lines, "\xfe\xff", 2))
        return (u8)lines->raw[0] == 0xff ? "UTF-16LE" : "UTF-16BE";
    for (size_t i = 0; i + 1 < lines->raw_size; i += 2) {
        zeros[0] += !lines->raw[i] && lines->raw[i + 1];
        zeros[1] += lines->raw[i] && !lines->raw[i + 1];
    }
    if (MAX(zeros[0], zeros[1]) > lines->raw_size / 4)
        return zeros[1] > zeros[0] ? "UTF-16LE" : "UTF-16BE";
    return NULL;
}

static int read_raw(struct lines *lines)
{
    lines->raw_size +=
        fread(lines->raw + lines->raw_size, 1, sizeof(lines->raw) - lines->raw_size, lines->file);
    return ferror(lines->file) ? fail_errno("cannot read it") : 0;
}

static int open_converter(const char *encoding, iconv_t *converter)
{
    *converter = iconv_open("UTF-8", encoding);
    return (intptr_t)*converter == -1 ? fail_errno("cannot convert from %s", encoding) : 0;
}

int lines__open(struct lines *lines, FILE *file)
{
    *lines = (struct lines){.file = file};
    int err = read_raw(lines);

    if (err)
        return err;
    if (starts_with(lines, "PK\3\4", 4) || starts_with(lines, "\xd0\xcf\x11\xe0", 4))
        return fail(-EINVAL, "it is a workbook or an archive: save the sheet as CSV");
    if (starts_with(lines, "\x1f\x8b", 2) || starts_with(lines, "\x28\xb5\x2f\xfd", 4))
        return fail(-EINVAL, "it is compressed: unpack it first");
    const char *encoding = detect_encoding(lines);

    err = encoding ? open_converter(encoding, &lines->converter) : 0;
    lines->encoding = err ? NULL : encoding;
    return err;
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
        return fail(-EILSEQ, "line %u is not valid %s", lines->number, lines->encoding);
    return 0;
}

static bool is_utf8(const char *text)
{
    u32 code;

    for (size_t length = 1; *text && length; text += length)
        length = utf8__decode(text, &code);
    return !*text;
}

static int convert_legacy(struct lines *lines)
{
    size_t size = lines->text.count, capacity = 3 * size, room = capacity;
    char *converted = malloc(capacity), *from = lines->text.items, *to = converted;
    iconv_t converter;
    int err = converted ? open_converter("WINDOWS-1252", &converter) : fail_memory();

    if (!err) {
        if (iconv(converter, &from, &size, &to, &room) == (size_t)-1)
            err = fail(-EILSEQ, "line %u is neither UTF-8 nor Windows-1252", lines->number);
        iconv_close(converter);
    }
    lines->text.count = 0;
    lines->legacy = true;
    if (!err)
        err = vec_append(&lines->text, converted, capacity - room);
    free(converted);
    return err;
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
    int err = is_utf8(lines->text.items) ? 0 : convert_legacy(lines);

    return err ? err : 1;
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
        char byte = lines->decoded[lines->decoded_at++];
        bool skipped = (byte == '\n' && lines->after_return) || byte == DOS_END_OF_FILE;

        lines->after_return = byte == '\r';
        lines->ended = !skipped && (byte == '\n' || byte == '\r');
        if (!byte)
            return fail(-EINVAL, "line %u holds a zero byte: this is not text", lines->number);
        if (lines->text.count > MAX_LINE_BYTES)
            return fail(-E2BIG, "line %u is longer than the limit of 1 MiB", lines->number);
        if (!skipped && !lines->ended && vec_push(&lines->text, byte))
            return -ENOMEM;
    }
    return finish_line(lines);
}
