#include "formats/csv/fields.h"

#include <string.h>

#include "formats/lines.h"

void fields__init(struct fields *fields, char delimiter)
{
    *fields = (struct fields){0};
    csv_init(&fields->parser, CSV_REPALL_NL);
    csv_set_delim(&fields->parser, delimiter);
    csv_set_blk_size(&fields->parser, 16384);
}

void fields__free(struct fields *fields)
{
    csv_free(&fields->parser);
    vec_free(&fields->row);
    vec_free(&fields->texts);
}

static void take_field(void *bytes, size_t size, void *context)
{
    struct fields *fields = context;

    if (++fields->count > MAX_FIELDS)
        fields->err = fail(-E2BIG, "it has more than the limit of %d fields", MAX_FIELDS);
    else if (vec_append(&fields->texts, bytes, size) || vec_push(&fields->texts, '\0'))
        fields->err = -ENOMEM;
}

static void end_row(int ending UNUSED, void *context)
{
    ((struct fields *)context)->complete = true;
}

/* The length of the white space at `text`: ASCII, or a no-break or zero-width space. */
static size_t space_at(const char *text)
{
    if (*text == ' ' || *text == '\t' || *text == '\n')
        return 1;
    if (!strncmp(text, "\xc2\xa0", 2))
        return 2;
    return !strncmp(text, "\xe2\x80\xaf", 3) || !strncmp(text, "\xe2\x80\x8b", 3) ? 3 : 0;
}

static char *trim(char *text)
{
    while (space_at(text))
        text += space_at(text);
    char *end = text;

    for (char *at = text; *at;) {
        size_t space = space_at(at);

        at += MAX(space, 1);
        end = space ? end : at;
    }
    *end = '\0';
    return text;
}

static int list_fields(struct fields *fields)
{
    char *text = fields->texts.items;

    fields->row.count = 0;
    for (size_t i = 0; i < fields->count; i++) {
        char *next = text + strlen(text) + 1;

        if (vec_push(&fields->row, trim(text)))
            return -ENOMEM;
        text = next;
    }
    return 1;
}

int fields__feed(struct fields *fields, const char *line)
{
    size_t length = strlen(line);

    if (fields->complete)
        fields->count = fields->fed_bytes = fields->texts.count = 0;
    fields->complete = false;
    fields->fed_bytes += length + 1;
    if (fields->fed_bytes > 4 * (size_t)MAX_LINE_BYTES)
        return fail(-E2BIG, "a quote opens and is not closed within 4 MiB");
    if (csv_parse(&fields->parser, line, length, take_field, end_row, fields) != length ||
        csv_parse(&fields->parser, "\n", 1, take_field, end_row, fields) != 1)
        return fail(-EINVAL, "%s", csv_strerror(csv_error(&fields->parser)));
    if (fields->err)
        return fields->err;
    return fields->complete ? list_fields(fields) : 0;
}
