#include "cli/summary.h"

#include "ui/render/text.h"

int cli__print_summary(const char *result_dir, FILE *stream)
{
    struct query query = {.filter = FILTER_ALL};
    struct text_style style = text_style__for(stream);
    int err = session__open(&result_dir, 1, &query.session);

    if (!err) {
        query.filter.kept_from_ns = session__begin(query.session);
        err = text__write_summary(&query, &style, stream);
    }
    session__close(query.session);
    return err;
}
