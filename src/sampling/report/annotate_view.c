/* The `annotate` view: source text beside its share of the samples. */
#include "sampling/report/cells.h"
#include "sampling/report/hotspots.h"

#define CONTEXT_LINES 3
#define WIDEST_BRIDGE 24 /* lines without samples that are shown to join two with them */
#define TAB_WIDTH 8
#define LEAST_TEXT_PCT 1.0

/* A source line with samples. */
struct spot {
    const struct hotspot *hotspot;
    u64 function;
    double self, total; /* its function's own share, and the largest total of any of its lines */
};

struct annotation {
    const struct query *query;
    struct rows *rows;
    struct hotspots hotspots;
    VEC(struct spot) spots;
};

enum {
    SELF_PCT,
    TOTAL_PCT,
    SELF_NS,
    SAMPLES,
    EVENT,
    FUNCTION,
    SOURCE,
    LINE,
    TEXT,
    COLUMNS
};

static const struct column columns[COLUMNS] = {
    [SELF_PCT] = {"self_pct", COLUMN_PERCENT, FOLD_SUM, "the line's own share of the event"},
    [TOTAL_PCT] = {"total_pct", COLUMN_PERCENT, FOLD_DROP, "with what it calls"},
    [SELF_NS] = {"self_ns", COLUMN_DURATION, FOLD_SUM, "its own CPU time"},
    [SAMPLES] = {"samples", COLUMN_COUNT, FOLD_SUM, "samples in its own code"},
    [EVENT] = {"event", COLUMN_TEXT, FOLD_DROP, "what was sampled"},
    [FUNCTION] = {"function", COLUMN_TEXT, FOLD_DROP, "whose samples the lines surround"},
    [SOURCE] = {"source", COLUMN_PATH, FOLD_DROP, "the source file"},
    [LINE] = {"line", COLUMN_NUMBER, FOLD_DROP, "the line's number"},
    [TEXT] = {"text", COLUMN_TEXT, FOLD_DROP, "the line as it was during collection"},
};

static u64 function_of(const struct hotspot *hotspot)
{
    const struct frame_record *frame = hotspot->frame;

    return hash_add(hash_add(frame__function_key(frame), hotspot->entry->event->record.id),
                    hash_bytes(frame->source, strlen(frame->source)));
}

/* Whether the frame is one that --function names, rather than a caller or callee of one. */
static bool is_named(const struct filter *filter, const struct frame_record *frame)
{
    return filter__stack(filter, &(struct stack){&frame, 1});
}

static int hottest_function_first(const void *left, const void *right)
{
    const struct spot *a = left, *b = right;

    if (a->hotspot->entry->event != b->hotspot->entry->event)
        return COMPARE(a->hotspot->entry->event, b->hotspot->entry->event);
    if (a->function == b->function)
        return COMPARE(a->hotspot->frame->line, b->hotspot->frame->line);
    if (a->self != b->self)
        return COMPARE(b->self, a->self);
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a->function, b->function);
}

static int list_spots(struct annotation *self)
{
    struct idmap sums = IDMAP(struct spot);
    int err = 0;

    vec_each(shown, &self->hotspots.shown) {
        const struct hotspot *hotspot = *shown;

        if (err || !hotspot->frame || !hotspot->frame->line ||
            !is_named(&self->query->filter, hotspot->frame))
            continue;
        struct spot *sum = idmap__put(&sums, function_of(hotspot));

        err = sum ? vec_push(&self->spots, (struct spot){hotspot, function_of(hotspot)})
                  : fail_memory();
        if (sum) {
            sum->self += hotspot->self;
            sum->total = MAX(sum->total, hotspot->total);
        }
    }
    vec_each(spot, &self->spots) {
        const struct spot *sum = idmap__find(&sums, spot->function);

        spot->self = sum->self;
        spot->total = sum->total;
    }
    idmap__free(&sums);
    vec_sort(&self->spots, hottest_function_first);
    return err;
}

static const char *expand_tabs(const char *text, char *spaced, size_t size)
{
    size_t used = 0;

    for (; text && *text && used + TAB_WIDTH < size; text++) {
        if (*text != '\t')
            spaced[used++] = *text;
        else
            for (size_t stop = used + TAB_WIDTH - used % TAB_WIDTH; used < stop; used++)
                spaced[used] = ' ';
    }
    spaced[used] = '\0';
    return spaced;
}

/* A line around the group's has no shares, and is left out if its text was not kept. */
static int add_line(struct annotation *self, const struct hotspot *hotspot, u32 line)
{
    const struct profile_event *event = hotspot->entry->event;
    const char *text = session__source_line(self->query->session, hotspot->frame->source, line);
    char spaced[1024];
    struct cell cells[COLUMNS] = {
        [EVENT] = cell__text(event->record.name),
        [FUNCTION] = cell__text(frame__name(hotspot->frame)),
        [SOURCE] = cell__text(hotspot->frame->source),
        [LINE] = cell__number(line),
    };

    if (text)
        cells[TEXT] = (struct cell){
            CELL_TEXT,
            .text = self->query->brief ? expand_tabs(text, spaced, sizeof(spaced)) : text};
    if (line != hotspot->frame->line)
        return text ? rows__add(self->rows, event->host, cells) : 0;
    cells[SELF_PCT] = cell__event_share(event, hotspot->self);
    cells[TOTAL_PCT] = cell__event_share(event, hotspot->total);
    cells[SELF_NS] = cell__event_time(event, hotspot->self);
    cells[SAMPLES] = cell__number((s64)hotspot->samples);
    return rows__add(self->rows, event->host, cells);
}

static int add_lines(struct annotation *self)
{
    const struct spot *spots = self->spots.items;
    bool pruned = self->query->brief && self->query->limit && !self->query->filter.function;
    u64 next = 0; /* the first line of this function that has no row yet */
    int err = 0;

    for (size_t i = 0; !err && i < self->spots.count; i++) {
        const struct hotspot *hotspot = spots[i].hotspot;
        u64 line = hotspot->frame->line, last = line + CONTEXT_LINES;

        if (pruned && 100 * spots[i].total < LEAST_TEXT_PCT * hotspot->entry->event->value)
            continue;
        if (!i || spots[i - 1].function != spots[i].function || line > next + WIDEST_BRIDGE)
            next = line - MIN(line - 1, CONTEXT_LINES);
        if (i + 1 < self->spots.count && spots[i + 1].function == spots[i].function)
            last = MIN(last, spots[i + 1].hotspot->frame->line - 1);
        for (; !err && next <= last; next++)
            err = add_line(self, hotspot, next);
    }
    return err;
}

static int fill(const struct query *query, struct rows *rows)
{
    struct annotation self = {query, rows};
    struct filter everywhere = query->filter;

    /* So that shares stay those of the whole run. */
    everywhere.function = NULL;
    int err = hotspots__sum(&self.hotspots, query->session, &everywhere, BY_LINE);

    err = err ? err : list_spots(&self);
    if (query->brief && count_sampled_events(&self.hotspots.profile, false) < 2)
        rows__hide(rows, EVENT);
    remark_on_samples(query, rows, &self.hotspots.profile);
    if (!err && !self.spots.count && self.hotspots.shown.count)
        rows__remark(rows,
                     "No sample has a source line%s: build with -g, or install debug symbols.",
                     query->filter.function ? " in that function" : "");
    err = err ? err : add_lines(&self);
    vec_free(&self.spots);
    hotspots__free(&self.hotspots);
    return err;
}

const struct view annotate_view = {
    .name = "annotate",
    .rank = VIEWS_CPU + 3,
    .help = "the source of the hottest functions, or of --function, with each line's samples",
    .columns = columns,
    .column_count = COLUMNS,
    .text_columns = "self_pct,total_pct,event,function,line,text",
    .filters = SAMPLE_FILTERS,
    .fill = fill,
};
