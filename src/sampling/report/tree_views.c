/* The `top-down` and `bottom-up` views. */
#include <stdio.h>

#include "sampling/report/cells.h"
#include "sampling/report/hotspots.h"

#define LEAST_TEXT_PCT 1.0
#define MOST_INDENTED 40

/* Roots have no frame, and stand for an event. */
struct node {
    const struct profile_event *event;
    const struct frame_record *frame;
    size_t parent, first_child, next_sibling, row; /* 0 is none */
    u32 depth;
    u64 samples;
    double self, total;
};

struct tree {
    bool top_down;
    VEC(struct node) nodes; /* the first is the parent of the roots */
    struct idmap places;    /* from a hash of the parent and the function to a size_t */
};

static struct node *child_of(struct tree *tree, size_t parent, u64 key, struct node fresh)
{
    size_t *place = idmap__put(&tree->places, hash_add(hash_add(0, parent), key));

    if (place && !*place) {
        fresh.parent = parent;
        fresh.depth = parent ? tree->nodes.items[parent].depth + 1 : 0;
        if (!vec_push(&tree->nodes, fresh))
            *place = tree->nodes.count - 1;
    }
    return place && *place ? &tree->nodes.items[*place] : NULL;
}

static int add_path(struct tree *tree, const struct profile_entry *entry, const frame_list *frames)
{
    struct node *node = child_of(tree, 0, entry->event->record.id, (struct node){entry->event});
    size_t count = MAX(frames->count, 1);

    for (size_t i = 0; node && i < count; i++) {
        size_t at = tree->top_down ? count - 1 - i : i;
        const struct frame_record *frame = frames->count ? frames->items[at] : NULL;

        node = child_of(tree, node - tree->nodes.items, frame__function_key(frame),
                        (struct node){entry->event, frame});
        if (!node)
            break;
        node->samples += entry->samples;
        node->total += entry->value;
        node->self += at == 0 ? entry->value : 0;
    }
    return node ? 0 : fail_memory();
}

static int lightest_first(const void *left, const void *right)
{
    const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;

    if (a->event != b->event)
        return COMPARE(b->event, a->event);
    return a->total != b->total ? COMPARE(a->total, b->total) : COMPARE(b, a);
}

/* Gives each node its children, the heaviest first. */
static int link_nodes(struct tree *tree, double least_pct)
{
    VEC(struct node *) order = {0};
    int err = 0;

    vec_each(node, &tree->nodes) {
        if (!err && node->event &&
            (!node->depth || 100 * node->total >= least_pct * node->event->value))
            err = vec_push(&order, node);
    }
    vec_sort(&order, lightest_first);
    vec_each(node, &order) {
        struct node *parent = &tree->nodes.items[(*node)->parent];

        (*node)->next_sibling = parent->first_child;
        parent->first_child = *node - tree->nodes.items;
    }
    vec_free(&order);
    return err;
}

enum {
    ID,
    PARENT,
    DEPTH,
    TOTAL_PCT,
    SELF_PCT,
    TOTAL_NS,
    SELF_NS,
    SAMPLES,
    EVENT,
    FUNCTION,
    MODULE,
    TREE,
    COLUMNS
};

static const struct column columns[COLUMNS] = {
    [ID] = {"id", COLUMN_NUMBER, FOLD_DROP, "the row's number"},
    [PARENT] = {"parent", COLUMN_NUMBER, FOLD_DROP, "that of the row that it stands under"},
    [DEPTH] = {"depth", COLUMN_NUMBER, FOLD_DROP, "0 for a root"},
    [TOTAL_PCT] = {"total_pct", COLUMN_PERCENT, FOLD_DROP, "the share with this path of calls"},
    [SELF_PCT] = {"self_pct", COLUMN_PERCENT, FOLD_SUM, "the part of it in this function's code"},
    [TOTAL_NS] = {"total_ns", COLUMN_DURATION, FOLD_DROP, "total_pct as CPU time"},
    [SELF_NS] = {"self_ns", COLUMN_DURATION, FOLD_SUM, "self_pct as CPU time"},
    [SAMPLES] = {"samples", COLUMN_COUNT, FOLD_DROP, "with this path of calls"},
    [EVENT] = {"event", COLUMN_TEXT, FOLD_DROP, "what was sampled; each has a tree of its own"},
    [FUNCTION] = {"function", COLUMN_TEXT, FOLD_DROP, "its name, or module+offset"},
    [MODULE] = {"module", COLUMN_PATH, FOLD_DROP, "the program or library"},
    [TREE] = {"tree", COLUMN_TEXT, FOLD_DROP, "the function, indented by its depth"},
};

static int add_row(struct rows *rows, const struct tree *tree, const struct node *node)
{
    const struct profile_event *event = node->event;
    size_t parent = tree->nodes.items[node->parent].row;
    char indented[1024];

    snprintf(indented, sizeof(indented), "%*s%s", (int)MIN(node->depth - 1, MOST_INDENTED), "",
             frame__name(node->frame));
    const struct cell cells[COLUMNS] = {
        [ID] = cell__number((s64)node->row),
        [PARENT] = parent ? cell__number((s64)parent) : (struct cell){0},
        [DEPTH] = cell__number(node->depth - 1),
        [TOTAL_PCT] = cell__event_share(event, node->total),
        [SELF_PCT] = cell__event_share(event, node->self),
        [TOTAL_NS] = cell__event_time(event, node->total),
        [SELF_NS] = cell__event_time(event, node->self),
        [SAMPLES] = cell__number((s64)node->samples),
        [EVENT] = cell__text(event->record.name),
        [FUNCTION] = cell__text(frame__name(node->frame)),
        [MODULE] = cell__text(node->frame ? node->frame->module : NULL),
        [TREE] = cell__text(indented),
    };

    return rows__add(rows, event->host, cells);
}

static int add_rows(struct rows *rows, struct tree *tree)
{
    struct node *nodes = tree->nodes.items;
    int err = 0;

    for (size_t at = nodes[0].first_child, count = 0; !err && at;) {
        if (nodes[at].depth) {
            nodes[at].row = ++count;
            err = add_row(rows, tree, &nodes[at]);
        }
        size_t next = nodes[at].first_child;

        for (; !next && at; at = nodes[at].parent)
            next = nodes[at].next_sibling;
        at = next;
    }
    return err;
}

static int fill(const struct query *query, struct rows *rows, bool top_down)
{
    struct tree tree = {top_down, .places = IDMAP(size_t)};
    bool pruned = query->brief && query->limit;
    struct profile profile;
    frame_list frames = {0};
    int err = profile__read(&profile, query->session, &query->filter);

    err = err ? err : vec_push(&tree.nodes, (struct node){0});
    vec_each(entry, &profile.entries) {
        if (entry->event->record.flags & PMU_EVENT_AUXILIARY)
            continue;
        err = err ? err : profile_entry__frames(entry, &frames);
        err = err ? err : add_path(&tree, entry, &frames);
    }
    if (!query->brief)
        rows__hide(rows, TREE);
    else if (count_sampled_events(&profile, false) < 2)
        rows__hide(rows, EVENT);
    remark_on_samples(query, rows, &profile);
    if (pruned && profile.entries.count)
        rows__remark(rows, "Branches under %.0f%% are left out: --limit 0 shows them.",
                     LEAST_TEXT_PCT);
    err = err ? err : link_nodes(&tree, pruned ? LEAST_TEXT_PCT : 0);
    err = err ? err : add_rows(rows, &tree);
    vec_free(&frames);
    vec_free(&tree.nodes);
    idmap__free(&tree.places);
    profile__free(&profile);
    return err;
}

static int fill_top_down(const struct query *query, struct rows *rows)
{
    return fill(query, rows, true);
}

static int fill_bottom_up(const struct query *query, struct rows *rows)
{
    return fill(query, rows, false);
}

const struct view top_down_view = {
    .name = "top-down",
    .rank = VIEWS_CPU + 1,
    .help = "CPU samples as a tree of calls, from the start of each thread down",
    .columns = columns,
    .column_count = COLUMNS,
    .text_columns = "total_pct,self_pct,total_ns,event,tree",
    .filters = SAMPLE_FILTERS,
    .fill = fill_top_down,
};

const struct view bottom_up_view = {
    .name = "bottom-up",
    .rank = VIEWS_CPU + 2,
    .help = "the functions that used the CPU, each with the tree of its callers",
    .columns = columns,
    .column_count = COLUMNS,
    .text_columns = "total_pct,total_ns,event,tree",
    .filters = SAMPLE_FILTERS,
    .fill = fill_bottom_up,
};
