#include "cli/report_spellings.h"

#include "base/log.h"
#include "base/suggest.h"
#include "query/table.h"

/* NULL if the name is not one of VTune's. */
static const char *our_column(const char *name, size_t length)
{
    static const char *const ours[][2] = {
        {"process-id", "pid"},     {"thread-id", "tid"},
        {"callstack", "stack"},    {"function-only", "function"},
        {"source-line", "line"},   {"source-function", "function"},
        {"source-file", "source"}, {"source-file-path", "source"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(ours); i++) {
        if (!strncmp(ours[i][0], name, length) && !ours[i][0][length])
            return ours[i][1];
    }
    return NULL;
}

/* Appends each name of a list, after `sign` and in platio's spelling. */
static int add_names(struct buffer *out, const char *list, const char *sign)
{
    while (*list) {
        size_t length = strcspn(list, ",");
        const char *ours = our_column(list, length);

        buffer__printf(out, "%s%s%.*s", out->size ? "," : "", sign,
                       (int)(ours ? strlen(ours) : length), ours ?: list);
        list += length + (list[length] != '\0');
    }
    return out->err;
}

int report_spellings__add_sort(struct report_spellings *spellings, const char *list,
                               const char *sign)
{
    return add_names(&spellings->sort, list, sign);
}

static int parse_term(struct row_term *term, const char *text)
{
    int err = row_term__parse(term, text);
    const char *ours = err ? NULL : our_column(term->column, strlen(term->column));

    if (ours)
        snprintf(term->column, sizeof(term->column), "%s", ours);
    return err;
}

int report_spellings__add_filter(struct report_spellings *spellings, const char *text)
{
    struct row_term term;

    return parse_term(&term, text) ?: vec_push(&spellings->terms.list, term);
}

int report_spellings__set_source_object(struct report_spellings *spellings, const char *text)
{
    struct row_term term;

    if (spellings->source_object.value)
        return fail(-EINVAL, "it can be given only once");
    if (parse_term(&term, text) || term.negated ||
        (strcmp(term.column, "function") != 0 && strcmp(term.column, "source") != 0))
        return fail(-EINVAL, "'%s' is neither function=NAME nor source-file=NAME", text);
    spellings->source_object = term;
    return 0;
}

int report_spellings__set_loop_mode(struct report_spellings *spellings, const char *mode)
{
    static const char *const modes[] = {"function-only", "loop-only", "loop-and-function"};
    int chosen = suggest__choice(mode, modes, ARRAY_SIZE(modes));

    spellings->loops = chosen > 0;
    return MIN(chosen, 0);
}

void report_spellings__ignore_search(struct report_spellings *spellings)
{
    if (!spellings->warned_of_search)
        log__warn("-search-dir and -source-search-dir are ignored: a result holds its own names "
                  "and lines, which collect looks up");
    spellings->warned_of_search = true;
}

void report_spellings__ignore_finalization(struct report_spellings *spellings)
{
    if (!spellings->warned_of_finalization)
        log__warn("-finalization-mode is ignored: a result is whole when its collection ends");
    spellings->warned_of_finalization = true;
}

static bool is_view(const struct view *view, const char *name)
{
    return view && !strcmp(view->name, name);
}

/* Turns a report on samples into `annotate`, of that function or file. */
static int apply_source_object(struct report_spellings *spellings, const char **name,
                               struct query *query)
{
    if (strcmp(*name, "hotspots") != 0 && strcmp(*name, "hw-events") != 0 &&
        strcmp(*name, "annotate") != 0) {
        log__warn("-source-object is ignored: it goes with the reports hotspots and hw-events");
        return 0;
    }
    if (query->group_by && strcmp(query->group_by, "source-line") != 0)
        log__warn("-group-by is ignored: -source-object shows lines of source, and no assembly");
    query->group_by = NULL;
    *name = "annotate";
    return vec_push(&spellings->terms.list, spellings->source_object);
}

static int choose_view(const char *name, struct query *query, const struct view **view)
{
    static const struct {
        const char *name, *view, *group_by;
    } others[] = {{"hw-events", "counters"}, {"callstacks", "hotspots", "stack"}};

    /* Counters know no code, but the samples of each event do. */
    if (!strcmp(name, "hw-events") && query->group_by && !strcmp(query->group_by, "source-line")) {
        name = "hotspots";
        query->group_by = "event,line";
    }
    for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
        if (strcmp(name, others[i].name) != 0)
            continue;
        name = others[i].view;
        query->group_by = query->group_by ? query->group_by : others[i].group_by;
    }
    *view = strcmp(name, "summary") != 0 ? view__find(name) : NULL;
    return *view || !strcmp(name, "summary") ? 0 : -EINVAL;
}

/*
 * The option that says what the term does, or NULL. --function also takes in callees, so it stands
 * in only where rows have no function of their own, or where it chooses the lines to annotate.
 */
static const struct option_row *option_for(const struct row_terms *terms,
                                           const struct row_term *term, const struct view *view)
{
    bool of_task = !strcmp(term->column, "process") || !strcmp(term->column, "pid");
    bool of_source = is_view(view, "annotate") && !strcmp(term->column, "function");

    if (term->negated || (!of_task && !of_source && view__column(view, term->column) >= 0) ||
        (of_task && view && !(view->filters & FILTER_TASK)))
        return NULL;
    vec_each(other, &terms->list) {
        if (other != term && !strcmp(other->column, term->column))
            return NULL;
    }
    for (const struct option_row *row = filter_options; row->name; row++) {
        if (row->value && !strcmp(row->name, term->column))
            return row;
    }
    return NULL;
}

/* What VTune's scripts filter by, and hotspots can be grouped by. */
static bool is_usual_column(const char *name)
{
    static const char *const names[] = {"process", "pid",      "thread", "tid",
                                        "module",  "function", "line"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (!strcmp(name, names[i]))
            return true;
    }
    return false;
}

static int apply_terms(struct row_terms *terms, const struct view *view, struct input *input)
{
    bool warned = false;

    for (size_t i = terms->list.count; i--;) {
        const struct row_term *term = &terms->list.items[i];
        const struct option_row *option = option_for(terms, term, view);

        if (option && option->set(input, term->value))
            return fail_within(-EINVAL, "%s", term->column);
        bool ignored =
            !option && is_usual_column(term->column) && view__column(view, term->column) < 0;

        if (ignored && !warned)
            log__warn("-filter is ignored where this report cannot apply it, as for %s%s=%s",
                      term->column, term->negated ? "!" : "", term->value);
        warned |= ignored;
        if (option || ignored)
            terms->list.items[i] = terms->list.items[--terms->list.count];
    }
    if (!terms->list.count)
        return 0;
    if (!view)
        return fail(-EINVAL,
                    "the summary takes one value for each of its filters, such as process=NAME: "
                    "for '%s', name a view",
                    terms->list.items[0].column);
    input->query.row_filter = &terms->row_filter;
    return row_terms__bind(terms, view);
}

/* Hotspots have a value in a column only if they are grouped by it. */
static int add_hotspot_groups(struct report_spellings *spellings)
{
    struct buffer *groups = &spellings->group_by;

    if (spellings->loops)
        add_names(groups, "loop", "");
    vec_each(term, &spellings->terms.list) {
        if (!is_usual_column(term->column))
            continue;
        add_names(groups, groups->size ? "" : "function", "");
        add_names(groups, term->column, "");
    }
    return groups->err;
}

static int apply_groups(struct report_spellings *spellings, const struct view *view,
                        struct query *query)
{
    struct buffer *groups = &spellings->group_by;
    bool of_hotspots = is_view(view, "hotspots");

    /* Elsewhere `line` is only a number, which lines of different files share. */
    if (query->group_by && strstr(query->group_by, "source-line") && !of_hotspots &&
        view__column(view, "source") >= 0)
        add_names(groups, "function,source", "");
    int err = add_names(groups, query->group_by ?: "", "");

    if (spellings->loops && !of_hotspots)
        log__warn("-loop-mode is ignored: only the report hotspots shows loops");
    if (!err && of_hotspots)
        err = add_hotspot_groups(spellings);
    if (groups->size)
        query->group_by = buffer__text(groups);
    return err;
}

int report_spellings__apply(struct report_spellings *spellings, const char *view_name,
                            struct input *input, const struct view **view)
{
    struct query *query = &input->query;
    int err =
        spellings->source_object.value ? apply_source_object(spellings, &view_name, query) : 0;

    err = err ? err : choose_view(view_name, query, view);
    if (err)
        return err;
    if (spellings->sort.size && query->sort)
        return fail(-EINVAL, "give --sort, or --sort-asc and --sort-desc, but not both");
    if (spellings->sort.size)
        query->sort = buffer__text(&spellings->sort);
    if (apply_terms(&spellings->terms, *view, input))
        return fail_within(-EINVAL, "-filter");
    return apply_groups(spellings, *view, query);
}

void report_spellings__free(struct report_spellings *spellings)
{
    buffer__free(&spellings->sort);
    buffer__free(&spellings->group_by);
    vec_free(&spellings->terms.list);
}
