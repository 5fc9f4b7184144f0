#include "ui/tui/query_state.h"

#include "base/units.h"
#include "ui/render/cell.h"

int query_state__copy(struct query_state *copy, const struct query_state *state)
{
    *copy = *state;
    memset(&copy->filter.devices, 0, sizeof(copy->filter.devices));
    return vec_append(&copy->filter.devices, state->filter.devices.items,
                      state->filter.devices.count);
}

void query_state__free(struct query_state *state)
{
    vec_free(&state->filter.devices);
}

static bool is_view(const struct query_state *state, const char *name)
{
    return state->view && !strcmp(state->view->name, name);
}

bool query_state__of_requests(const struct query_state *state)
{
    return is_view(state, "slow") || is_view(state, "requests");
}

void query_state__clear_filter(struct query_state *state)
{
    bool with_own = state->filter.with_own;

    query_state__free(state);
    state->filter = FILTER_ALL;
    state->filter.with_own = with_own;
    state->condition_count = 0;
    state->text = state->host = NULL;
}

bool query_state__set_view(struct query_state *state, const struct view *view)
{
    size_t kept = 0;
    bool whole = view || !state->host;

    state->view = view;
    state->host = view ? state->host : NULL;
    state->text = state->group_by = state->sort = NULL;
    if (view && !view__honours(view, &state->filter)) {
        query_state__clear_filter(state);
        return false;
    }
    for (size_t i = 0; i < state->condition_count; i++) {
        if (view__column(view, state->conditions[i].column.name) >= 0)
            state->conditions[kept++] = state->conditions[i];
        else
            whole &= state->conditions[i].in_filter;
    }
    state->condition_count = kept;
    return whole;
}

void query_state__enter_bucket(struct query_state *state, const struct bucket *bucket)
{
    struct filter *filter = &state->filter;

    query_state__set_view(state, view__find("slow"));
    if (bucket->of_size) {
        filter->min_bytes = MAX(filter->min_bytes, (u64)bucket->low);
        filter->max_bytes = MIN(filter->max_bytes, (u64)bucket->high - 1);
    } else {
        filter->slower_than_ns = MAX(filter->slower_than_ns, bucket->low);
        filter->faster_than_ns = MIN(filter->faster_than_ns, bucket->high);
    }
}

/* The columns that tell the query's rows apart, or NULL if those are no sets of requests. */
static const char *find_keys(const struct query_state *state)
{
    static const char *const keys[][2] = {
        {"code", "device,op,pid,process,cause,file,function,stack"},
        {"devices", "device"},
        {"files", "file"},
        {"histogram", "device,op"},
        {"processes", "pid,process"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        if (is_view(state, keys[i][0]))
            return state->group_by ? state->group_by : keys[i][1];
    }
    return query_state__of_requests(state) ? state->group_by : NULL;
}

bool query_state__can_enter(const struct query_state *state)
{
    return find_keys(state);
}

static u32 bit_of(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!strcmp(name, names[i]))
            return 1U << i;
    }
    return 0;
}

/* A pattern that matches only this path; NULL when out of memory. */
static const char *literal_glob(const char *path, struct pool *texts)
{
    struct buffer glob = {0};

    for (; *path; path++)
        buffer__printf(&glob, "%s%c", strchr("*?[\\", *path) ? "\\" : "", *path);
    const char *kept = glob.err ? NULL : pool__text(texts, buffer__text(&glob));

    buffer__free(&glob);
    return kept;
}

/* Filters are quicker than conditions, so each does as much of the work as it can. */
static int add_condition(struct query_state *state, struct condition condition, struct pool *texts)
{
    struct filter *filter = &state->filter;
    const char *name = condition.column.name, *text = NULL;

    if (condition.value.kind == CELL_TEXT &&
        !(text = condition.value.text = pool__text(texts, condition.value.text)))
        return fail_memory();
    if (!strcmp(name, "pid") && condition.value.kind == CELL_NUMBER)
        filter->pid = condition.value.number;
    else if (text && !strcmp(name, "process"))
        filter->process = text;
    else if (text && !strcmp(name, "op"))
        filter->ops = bit_of(text, op_names, OP_COUNT);
    else if (text && !strcmp(name, "cause"))
        filter->causes = bit_of(text, cause_names, CAUSE_COUNT);
    else if (text && !strcmp(name, "file"))
        return (filter->file_glob = literal_glob(text, texts)) ? 0 : fail_memory();
    else if (state->condition_count == MOST_CONDITIONS)
        return fail(-E2BIG, "the rows cannot be narrowed any further");
    else
        state->conditions[state->condition_count++] = condition;

    /* These two filters take in more: the disks beneath, and the functions that it calls. */
    if (text && !strcmp(name, "device")) {
        state->conditions[state->condition_count - 1].in_filter = true;
        filter->devices.count = 0;
        return vec_push(&filter->devices, text);
    }
    if (text && !strcmp(name, "function") && !filter->function) {
        state->conditions[state->condition_count - 1].in_filter = true;
        filter->function = text;
    }
    return 0;
}

/* A row of `files` is one container's part of a path. */
static int keep_to_container(struct container_choice *choice, const struct table *table, size_t row,
                             struct pool *texts)
{
    static const char *const columns[] = {"container", "pod", "namespace"};
    const char **globs[] = {&choice->container, &choice->pod, &choice->namespace};

    for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
        struct cell name = table__cell(table, row, columns[i]);

        if (name.kind == CELL_TEXT && !(*globs[i] = literal_glob(name.text, texts)))
            return fail_memory();
    }
    return 0;
}

int query_state__enter_row(struct query_state *state, const struct table *table, size_t row,
                           struct pool *texts)
{
    const char *keys = find_keys(state);
    const char *text = query_state__of_requests(state) ? state->text : NULL;
    struct cell metric = table__cell(table, row, "metric"), low = table__cell(table, row, "low");
    struct cell high = table__cell(table, row, "high"), host = table__cell(table, row, "host");
    int err = is_view(state, "files") && !state->group_by
                  ? keep_to_container(&state->filter.containers, table, row, texts)
                  : 0;

    query_state__set_view(state, view__find("slow"));
    state->text = text;
    if (host.kind == CELL_TEXT && !(state->host = pool__text(texts, host.text)))
        return fail_memory();
    if (metric.kind && low.kind && high.kind)
        query_state__enter_bucket(
            state, &(struct bucket){0, !strcmp(metric.text, "size"), low.number, high.number});
    while (!err && keys && *keys) {
        size_t length = strcspn(keys, ",");
        char name[64];

        snprintf(name, sizeof(name), "%.*s", (int)length, keys);
        int at = view__column(state->view, name);

        if (at < 0)
            return fail(-EINVAL, "single requests have no '%s' to look for", name);
        err = add_condition(
            state,
            (struct condition){*view__column_at(state->view, at), table__cell(table, row, name)},
            texts);
        keys += length + (keys[length] != '\0');
    }
    return err;
}

static void describe_bits(struct buffer *out, const char *label, u32 bits, const char *const *names)
{
    for (size_t i = 0; bits >> i; i++) {
        if (bits >> i & 1) {
            buffer__printf(out, "%s%s", label, names[i]);
            label = ",";
        }
    }
}

static void describe_text(struct buffer *out, const char *name, const char *text)
{
    if (text)
        buffer__printf(out, "  %s=%s", name, text);
}

static void describe_range(struct buffer *out, const char *name, bool has_low,
                           struct units_text low, bool has_high, struct units_text high)
{
    if (has_low && has_high)
        buffer__printf(out, "  %s %s - %s", name, low.text, high.text);
    else if (has_low || has_high)
        buffer__printf(out, "  %s %s %s", name, has_low ? ">=" : "<",
                       has_low ? low.text : high.text);
}

static void describe_filter(struct buffer *out, const struct filter *filter)
{
    describe_range(out, "latency", filter->slower_than_ns > 0,
                   units__duration(filter->slower_than_ns), filter->faster_than_ns < INT64_MAX,
                   units__duration(filter->faster_than_ns));
    describe_range(out, "size", filter->min_bytes, units__size((double)filter->min_bytes),
                   filter->max_bytes < UINT64_MAX, units__size((double)filter->max_bytes + 1));
    describe_range(out, "time", filter->from_ns > INT64_MIN,
                   units__duration(MAX(filter->from_ns, -INT64_MAX)), filter->to_ns < INT64_MAX,
                   units__duration(filter->to_ns));
    vec_each(device, &filter->devices)
        describe_text(out, "device", *device);
    describe_bits(out, "  op=", filter->ops, op_names);
    describe_bits(out, "  cause=", filter->causes, cause_names);
    if (filter->pid)
        buffer__printf(out, "  pid=%u", filter->pid);
    describe_text(out, "process", filter->process);
    describe_text(out, "cgroup", filter->cgroup);
    describe_text(out, "container", filter->containers.container);
    describe_text(out, "pod", filter->containers.pod);
    describe_text(out, "namespace", filter->containers.namespace);
    describe_text(out, "file", filter->file_glob);
    describe_text(out, "function", filter->function);
}

void query_state__describe(const struct query_state *state, struct buffer *out)
{
    buffer__add_text(out, state->view ? state->view->name : "summary");
    if (state->group_by)
        buffer__printf(out, " by %s", state->group_by);
    describe_text(out, "host", state->host);
    describe_filter(out, &state->filter);
    for (size_t i = 0; i < state->condition_count; i++) {
        const struct condition *condition = &state->conditions[i];

        if (condition->in_filter)
            continue;
        buffer__printf(out, "  %s=", condition->column.name);
        if (condition->value.kind == CELL_NULL)
            buffer__add_text(out, "unknown");
        else
            cell__format(out, &condition->column, condition->value);
    }
    if (state->text)
        buffer__printf(out, "  &%s", state->text);
}
