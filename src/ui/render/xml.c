/* `export xml`: views as XML. It streams, and shares its escaping with the HTML page. */
#include "base/safe.h"
#include "formats/exporting.h"
#include "query/summary.h"
#include "ui/render/data.h"

#define WRITE_BYTES (64 << 10)
#define RECORD_VIEWS "calls,call-trace,requests"

struct xml {
    struct row_sink sink;
    const struct export_job *job;
    struct buffer out;
    const struct column *columns;
    size_t column_count;
};

static void add_attribute(struct buffer *out, const char *name, const char *value)
{
    if (!*value)
        return;
    buffer__printf(out, " %s=\"", name);
    safe__markup(out, value);
    buffer__add_char(out, '"');
}

static void add_stack(struct buffer *out, const struct stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++) {
        const struct frame_record *frame = stack->frames[i];

        buffer__add_text(out, "<frame");
        add_attribute(out, "function", frame__name(frame));
        add_attribute(out, "module", frame->module);
        add_attribute(out, "source", frame->source);
        if (frame->line)
            buffer__printf(out, " line=\"%u\"", frame->line);
        add_attribute(out, "language", frame__language(frame));
        buffer__add_text(out, "/>");
    }
}

static void add_tag(struct buffer *out, const char *opening, const char *name)
{
    buffer__add_text(out, opening);
    buffer__add_text(out, name);
    buffer__add_char(out, '>');
}

static int begin(struct row_sink *sink, const struct column *columns, size_t count)
{
    struct xml *xml = (struct xml *)sink;

    xml->columns = columns;
    xml->column_count = count;
    for (size_t i = 0; i < count; i++) {
        buffer__add_text(&xml->out, "<column");
        add_attribute(&xml->out, "name", columns[i].name);
        add_attribute(&xml->out, "description", columns[i].help);
        buffer__add_text(&xml->out, "/>\n");
    }
    return 0;
}

static int add_row(struct row_sink *sink, const struct cell *cells)
{
    struct xml *xml = (struct xml *)sink;
    struct buffer *out = &xml->out;

    buffer__add_text(out, "<row>");
    for (size_t i = 0; i < xml->column_count; i++) {
        if (cells[i].kind == CELL_NULL)
            continue;
        add_tag(out, "<", xml->columns[i].name);
        if (cells[i].kind == CELL_TEXT)
            safe__markup(out, cells[i].text);
        else if (cells[i].kind == CELL_STACK)
            add_stack(out, cells[i].stack);
        else
            json__add_cell(out, &xml->columns[i], cells[i]); /* numbers and booleans are alike */
        add_tag(out, "</", xml->columns[i].name);
    }
    buffer__add_text(out, "</row>\n");
    return out->size < WRITE_BYTES ? out->err : buffer__flush(out, xml->job->stream);
}

static void add_remark(struct row_sink *sink, const char *text)
{
    struct xml *xml = (struct xml *)sink;

    buffer__add_text(&xml->out, "<remark>");
    safe__markup(&xml->out, text);
    buffer__add_text(&xml->out, "</remark>\n");
}

/* A view that the user named must honour the filter. Any other is left empty if it cannot. */
static int add_view(struct xml *xml, const struct view *view, const struct query *query, bool named)
{
    int err = 0;

    buffer__printf(&xml->out, "<view name=\"%s\">\n", view->name);
    if (named || view__honours(view, &query->filter))
        err = view__run(view, query, &xml->sink);
    else
        add_remark(&xml->sink, "Left empty, since this view cannot apply the filter.");
    buffer__add_text(&xml->out, "</view>\n");
    return err;
}

static int add_member(void *context, const struct view *view, u64 limit)
{
    struct xml *xml = context;
    struct query query = summary__member_query(&xml->job->query, limit);

    return add_view(xml, view, &query, false);
}

static int add_named(struct xml *xml, const char *name)
{
    if (!strcmp(name, "summary"))
        return summary__members(add_member, xml);
    const struct view *view = view__find(name);

    return view ? add_view(xml, view, &xml->job->query, xml->job->view) : -EINVAL;
}

static int run(const struct export_job *job)
{
    struct xml xml = {{begin, add_row, add_remark}, job};
    char *names = strdup(job->view ? job->view : RECORD_VIEWS), *rest = names;
    int err = names ? 0 : fail_memory();

    buffer__add_text(&xml.out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                               "<platio version=\"" PACKAGE_VERSION "\">\n");
    while (!err && rest)
        err = add_named(&xml, strsep(&rest, ","));
    buffer__add_text(&xml.out, "</platio>\n");
    if (!err)
        err = buffer__flush(&xml.out, job->stream);
    buffer__free(&xml.out);
    free(names);
    return err ? err : export_job__warn_of_losses(job);
}

static int check_view(const struct export_job *job, const char *name, const struct view **view)
{
    const struct query *query = &job->query;

    if (!strcmp(name, "summary")) {
        return query->columns || query->group_by || query->sort
                   ? fail(-EINVAL, "--columns, --group-by and --sort do not apply to the summary")
                   : 0;
    }
    if (!(*view = view__find(name)))
        return -EINVAL;
    return job->view || view__honours(*view, &query->filter) ? view__check(*view, query) : 0;
}

static int check(const struct export_job *job)
{
    return export_job__check_views(job, job->view ? job->view : RECORD_VIEWS, check_view);
}

const struct exporter xml_exporter = {
    .name = "xml",
    .help = "calls and requests, or the views in --view (summary too), as XML",
    .takes = TAKES_VIEW | TAKES_LIMIT | TAKES_INTERVAL | TAKES_COLUMNS,
    .check = check,
    .run = run,
};
