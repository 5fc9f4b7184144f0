#include "ui/tui/history.h"

#include "query/catalog.h"

/* Takes over the pane even if it fails. */
static int push(struct browser *browser, struct pane pane, int err)
{
    struct pane *kept = err ? NULL : malloc(sizeof(*kept));

    pane.session = browser->settings->query->session;
    pane.no_detail = browser->panes.count && browser__pane(browser)->no_detail;
    if (kept) {
        screen__message(STYLE_STRONG, "Reading...");
        refresh();
        err = pane__load(&pane);
        *kept = pane;
    }
    if (!err)
        err = kept ? vec_push(&browser->panes, kept) : fail_memory();
    if (err) {
        pane__free(&pane);
        free(kept);
    }
    return err;
}

int browser__open(struct browser *browser, struct query_state *state)
{
    return push(browser, (struct pane){.state = *state}, 0);
}

/* For a query that was copied and changed, perhaps in vain. */
static int open_unless(int err, struct browser *browser, struct query_state *state)
{
    return push(browser, (struct pane){.state = *state}, err);
}

static int copy_question(const struct browser *browser, struct query_state *state)
{
    return query_state__copy(state, &browser__pane(browser)->state);
}

int browser__back(struct browser *browser)
{
    if (browser->panes.count == 1)
        return fail(-ENOENT, "this is the first screen: q quits");
    pane__free(browser__pane(browser));
    free(browser->panes.items[--browser->panes.count]);
    return 0;
}

/* Stacks are the only part of a session that a pane cannot get back by loading again. */
static bool holds_stack(const struct pane *pane)
{
    bool holds = pane->kind == PANE_ROW;

    for (size_t i = 0; i < pane->state.condition_count; i++)
        holds |= pane->state.conditions[i].value.kind == CELL_STACK;
    return holds;
}

static int reopen_session(struct browser *browser)
{
    struct session *old = browser->settings->query->session, *fresh;
    const char *paths[MAX_HOSTS];
    size_t kept = 1;

    for (u32 host = 0; host < session__host_count(old); host++)
        paths[host] = session__path(old, host);
    int err = session__open(paths, session__host_count(old), &fresh);

    if (err)
        return err;
    session__set_terms(fresh, session__terms(old));
    while (kept < browser->panes.count && !holds_stack(browser->panes.items[kept]))
        kept++;
    while (browser->panes.count > kept)
        browser__back(browser);
    vec_each(pane, &browser->panes) {
        (*pane)->session = fresh;
        table__free(&(*pane)->row);
        int loaded = pane__load(*pane);

        if (loaded)
            grid__free(&(*pane)->grid);
        err = err ?: loaded;
    }
    browser->settings->query->session = fresh;
    session__close(old);
    return err;
}

int browser__read_again(struct browser *browser)
{
    struct session *session = browser->settings->query->session;

    if (session__is_outdated(session))
        return reopen_session(browser);
    return session__refresh(session) ?: pane__load(browser__pane(browser));
}

int browser__help(struct browser *browser)
{
    struct pane help = {PANE_HELP};

    if (browser__pane(browser)->kind == PANE_HELP)
        return browser__back(browser);
    int err = copy_question(browser, &help.state);

    return push(browser, help, err);
}

static int open_row(struct browser *browser)
{
    struct pane whole = {PANE_ROW};
    struct table_sink keeper = table__sink(&whole.row);
    int err = copy_question(browser, &whole.state);

    err = err ? err : table__send(&browser__pane(browser)->row, &keeper.sink);
    return push(browser, whole, err);
}

int browser__enter(struct browser *browser)
{
    const struct pane *pane = browser__pane(browser);
    const struct bucket *bucket = pane__bucket(pane);
    struct query_state state;

    if (pane->kind != PANE_QUERY)
        return browser__back(browser);
    if (!bucket && !pane->row.row_count)
        return fail(-ENOENT, "nothing to open here%s",
                    pane->buckets.count ? ": Tab selects a bucket of a histogram" : "");
    if (!bucket && !query_state__can_enter(&pane->state))
        return open_row(browser);
    int err = copy_question(browser, &state);

    if (bucket)
        query_state__enter_bucket(&state, bucket);
    else if (!err)
        err = query_state__enter_row(&state, &pane->row, 0, &browser->texts);
    return open_unless(err, browser, &state);
}

int browser__choose_view(struct browser *browser)
{
    const struct view *now = browser__pane(browser)->state.view;
    struct menu_item item;
    struct query_state state;
    menu views = {0};
    int err = 0, chosen = 0;

    while (!err && (item.name = catalog__view_name(views.count, &item.help))) {
        chosen = now && !strcmp(now->name, item.name) ? (int)views.count : chosen;
        err = vec_push(&views, item);
    }
    if (!err && views.count && (chosen = dialog__choose("Views", &views, chosen)) >= 0) {
        err = copy_question(browser, &state);
        if (!query_state__set_view(&state, chosen ? view__find(views.items[chosen].name) : NULL))
            snprintf(browser->notice, sizeof(browser->notice),
                     "This view cannot apply all of the filter: the title says what is left.");
        err = open_unless(err, browser, &state);
    }
    vec_free(&views);
    return err;
}

static int list_groups(const struct view *view, menu *groups)
{
    static const struct menu_item usual[] = {
        {"process", "its name"},
        {"file", "its path"},
        {"function", "the one to blame"},
        {"device", "each layer by itself"},
        {"function,source,line", "the line to blame"},
        {"directory", "the file's parent"},
        {"title", "the name that the process gave itself"},
    };
    int err = 0;

    for (size_t i = 0; !err && i < ARRAY_SIZE(usual); i++) {
        if (!view__check(view, &(struct query){.filter = FILTER_ALL, .group_by = usual[i].name}))
            err = vec_push(groups, usual[i]);
    }
    for (size_t i = 0; !err && i < view->column_count; i++) {
        const struct column *column = &view->columns[i];
        bool listed = column__is_quantity(column) || column->type == COLUMN_TIME ||
                      !strcmp(column->name, "wall_time");

        vec_each(group, groups)
            listed |= !strcmp(group->name, column->name);
        if (!listed)
            err = vec_push(groups, (struct menu_item){column->name, column->help});
    }
    return err ? err : vec_push(groups, (struct menu_item){"none", "the view's own rows"});
}

int browser__choose_group(struct browser *browser)
{
    struct query_state state;
    menu groups = {0};
    int err = copy_question(browser, &state), chosen = -1;

    if (!state.view)
        state.view = view__find("slow");
    if (!err)
        err = list_groups(query_state__of_requests(&state) ? view__find("requests") : state.view,
                          &groups);
    if (!err)
        chosen = dialog__choose("Group by", &groups, 0);
    if (chosen >= 0) {
        state.group_by = chosen + 1 < (int)groups.count ? groups.items[chosen].name : NULL;
        state.sort = NULL;
        err = browser__open(browser, &state);
    } else {
        query_state__free(&state);
    }
    vec_free(&groups);
    return err;
}

static bool shows_rank(const struct grid *grid)
{
    for (size_t i = 0; i < grid->columns.count; i++) {
        if (!strcmp(grid__column(grid, i)->name, RANK_COLUMN))
            return true;
    }
    return false;
}

int browser__sort(struct browser *browser, int position)
{
    struct pane *pane = browser__pane(browser);
    struct query_state *state = &pane->state, before = *state;
    const struct column *column = grid__column(&pane->grid, position);
    bool descending;

    if (grid__sorted_by(&pane->grid, state, &descending) == position)
        state->descending = !descending;
    else
        state->descending = column__is_quantity(column);
    state->sort = column->name;
    /* Its own order needs no scan. */
    if (!strcmp(state->view->name, "slow") && state->descending &&
        !strcmp(column->name, shows_rank(&pane->grid) ? RANK_COLUMN : "latency_ns"))
        state->sort = NULL;
    int err = pane__load(pane);

    if (err) {
        *state = before;
        return err;
    }
    pane->place = (struct cursor_place){0};
    grid__reveal(&pane->grid, position, COLS);
    return 0;
}

int browser__choose_sort(struct browser *browser)
{
    const struct pane *pane = browser__pane(browser);
    menu columns = {0};
    bool descending;
    int err = 0, chosen = grid__sorted_by(&pane->grid, &pane->state, &descending);

    for (size_t i = 0; !err && i < pane->grid.columns.count; i++) {
        const struct column *column = grid__column(&pane->grid, i);

        err = vec_push(&columns, (struct menu_item){column->name, column->help});
    }
    if (!err && (chosen = dialog__choose("Sort by", &columns, chosen)) >= 0)
        err = browser__sort(browser, chosen);
    vec_free(&columns);
    return err;
}

int browser__keep_text(struct browser *browser)
{
    struct buffer answer = {0};
    struct query_state state;
    int err = 0;

    if (dialog__ask("Keep rows that hold: ", &answer)) {
        err = copy_question(browser, &state);
        state.text = answer.size ? pool__text(&browser->texts, buffer__text(&answer)) : NULL;
        err = open_unless(answer.size && !state.text ? fail_memory() : err, browser, &state);
    }
    buffer__free(&answer);
    return err;
}

/* Terms are parted by spaces, except within double quotes. */
static int add_terms(struct browser *browser, struct filter *filter, const char *text)
{
    struct buffer term = {0};
    int err = 0;

    while (!err && *(text += strspn(text, " "))) {
        buffer__reset(&term);
        for (bool quoted = false; *text && (quoted || *text != ' '); text++) {
            if (*text == '"')
                quoted = !quoted;
            else
                buffer__add_char(&term, *text);
        }
        const char *kept = pool__text(&browser->texts, buffer__text(&term));

        err = kept ? browser->settings->narrow(browser->settings->query->session, filter, kept)
                   : fail_memory();
    }
    buffer__free(&term);
    return err;
}

int browser__add_filter(struct browser *browser)
{
    struct buffer answer = {0};
    struct query_state state;
    int err = 0;

    if (dialog__ask("Filter (op=read file=*.db from=2s): ", &answer) && answer.size) {
        err = copy_question(browser, &state);
        err = err ? err : add_terms(browser, &state.filter, buffer__text(&answer));
        err = open_unless(err, browser, &state);
    }
    buffer__free(&answer);
    return err;
}

int browser__clear_filter(struct browser *browser)
{
    struct query_state state;
    int err = copy_question(browser, &state);

    query_state__clear_filter(&state);
    return open_unless(err, browser, &state);
}
