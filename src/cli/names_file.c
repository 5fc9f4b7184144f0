#include "cli/names_file.h"

#include "base/buffer.h"
#include "formats/lines.h"

#define MOST_MIB 64

/* All of it, since a pipe cannot be read again once its encoding is known. */
static int read_whole(FILE *file, struct buffer *bytes)
{
    char block[8192];
    size_t size;

    while (!bytes->err && (size = fread(block, 1, sizeof(block), file))) {
        buffer__add(bytes, block, size);
        if (bytes->size > MOST_MIB << 20)
            return fail(-EFBIG, "it is larger than %d MiB", MOST_MIB);
    }
    return ferror(file) ? fail_errno("cannot read it") : bytes->err;
}

static int add_lines(struct lines *lines, struct terms *terms)
{
    int status;

    while ((status = lines__next(lines)) > 0) {
        const char *text = lines->text.items + strspn(lines->text.items, " \t");
        int err = *text && *text != '#' ? terms__add_name(terms, text) : 0;

        if (err)
            return fail_within(err, "line %u", lines->number);
    }
    return status;
}

static int add_text(const struct buffer *bytes, struct terms *terms)
{
    FILE *memory = fmemopen(bytes->bytes, bytes->size, "r");
    const struct encoding *encoding = NULL;
    struct lines lines = {0};

    if (!memory)
        return fail_memory();
    int err = encoding__detect(bytes->bytes, bytes->size, &encoding);

    err = err ? err : lines__open(&lines, memory, encoding);
    err = err ? err : add_lines(&lines, terms);
    lines__close(&lines);
    fclose(memory);
    return err;
}

int names_file__read(const char *path, struct terms *terms)
{
    FILE *file = fopen(path, "re");
    struct buffer bytes = {0};

    if (!file)
        return fail_errno("cannot open %s", path);
    int err = read_whole(file, &bytes);

    if (!err && bytes.size)
        err = add_text(&bytes, terms);
    buffer__free(&bytes);
    fclose(file);
    return err ? fail_within(err, "%s", path) : 0;
}
