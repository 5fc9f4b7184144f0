/* The list of views for a terminal. */
#include "query/catalog.h"

#include <string.h>

#include "ui/render/layout.h"
#include "ui/render/width.h"

#define NAME_WIDTH 15
#define HELP_COLUMN (2 + NAME_WIDTH + 2)

int text__write_catalog(const struct text_style *style, FILE *stream)
{
    struct buffer out = {0}, line = {0};
    const char *question = "";
    struct catalog_entry entry;

    for (size_t i = 0; (entry = catalog__entry(i)).name; i++) {
        if (strcmp(entry.question, question) != 0)
            buffer__printf(&out, style->bold ? "%s" BOLD("%s") "\n" : "%s%s\n", i ? "\n" : "",
                           entry.question);
        question = entry.question;
        buffer__printf(buffer__reset(&line), "  %-*s  %s", NAME_WIDTH, entry.name, entry.help);
        width__wrap(&out, buffer__text(&line), style->width, HELP_COLUMN);
    }
    int err = line.err ?: buffer__flush(&out, stream);

    buffer__free(&out);
    buffer__free(&line);
    return err;
}
