/* What a user would do with a result: whatever it holds, each report ends or is refused. */
#include "formats/formats.h"
#include "fuzz.h"
#include "ui/html/html.h"
#include "ui/render/data.h"
#include "ui/render/text.h"

#define REPORTS_FOR_EACH_INPUT 3
#define MOST_ROWS 2000

bool fuzz__thorough;

static void write_view(const struct view *view, struct query query, u64 luck, FILE *stream)
{
    struct text_style style = {.width = 80, .stacks = luck & 4 ? query.session : NULL};

    query.limit = MOST_ROWS;
    query.columns = luck & 8 ? NULL : "all";
    if (luck % 4 == 0)
        text__write_view(view, &query, &style, stream);
    else if (luck % 4 == 1)
        csv__write_view(view, &query, ",", stream);
    else
        json__write_view(view, &query, stream);
}

static void write_report(size_t number, const struct query *query, u64 luck, FILE *stream)
{
    if (!number--)
        text__write_summary(query, &(struct text_style){.width = 80}, stream);
    if (!number--)
        html__write(query, NULL, stream);
    for (const struct view *const *view = view_table; *view; view++) {
        if (!number--)
            write_view(*view, *query, luck, stream);
    }
    for (const struct exporter *const *exporter = exporter_table; *exporter; exporter++) {
        if (!number-- && !(*exporter)->writes_folder)
            (*exporter)->run(&(struct export_job){.query = *query, .stream = stream});
    }
}

static size_t count_reports(void)
{
    size_t count = 2;

    for (const struct view *const *view = view_table; *view; view++)
        count++;
    for (const struct exporter *const *exporter = exporter_table; *exporter; exporter++)
        count++;
    return count;
}

void fuzz__read_result(const char *name, u64 luck)
{
    struct query query = {.filter = FILTER_ALL};
    const char *path = fuzz__path(name);

    if (session__open(&path, 1, &query.session)) {
        REQUIRE(*error__text());
        fuzz__refusals++;
        return;
    }
    size_t count = count_reports();
    FILE *stream = fopen("/dev/null", "w");

    REQUIRE(stream);
    for (size_t i = 0; i < (fuzz__thorough ? count : REPORTS_FOR_EACH_INPUT); i++) {
        luck = hash_add(luck, i);
        write_report(fuzz__thorough ? i : (luck >> 32) % count, &query, luck >> 24, stream);
    }
    fclose(stream);
    session__close(query.session);
}
