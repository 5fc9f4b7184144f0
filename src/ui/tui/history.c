#include "ui/tui/history.h"

#include "query/catalog.h"

/* Takes over the scene even if it fails. */
static int push(struct browser *browser, struct scene scene, int err)
{
    struct scene *kept = err ? NULL : malloc(sizeof(*kept));

    scene.session = browser->settings->query->session;
    scene.no_pane = browser->scenes.count && browser__scene(browser)->no_pane;
    if (kept) {
        screen__message(STYLE_STRONG, "Reading...");
        refresh();
        err = scene__load(&scene);
        *kept = scene;
    }
    if (!err)
        err = kept ? vec_push(&browser->scenes, kept) : fail_memory();
    if (err) {
        scene__free(&scene);
        free(kept);
    }
    return err;
}

int browser__open(struct browser *browser, struct question *question)
{
    return push(browser, (struct scene){.question = *question}, 0);
}

/* For a question that was copied and changed, perhaps in vain. */
static int open_unless(int err, struct browser *browser, struct question *question)
{
    return push(browser, (struct scene){.question = *question}, err);
}

static int copy_question(const struct browser *browser, struct question *question)
{
    return question__copy(question, &browser__scene(browser)->question);
}

int browser__back(struct browser *browser)
{
    if (browser->scenes.count == 1)
        return fail(-ENOENT, "this is the first screen: q quits");
    scene__free(browser__scene(browser));
    free(browser->scenes.items[--browser->scenes.count]);
    return 0;
}

/* Stacks are the only part of a session that a scene cannot get back by loading again. */
static bool holds_stack(const struct scene *scene)
{
    bool holds = scene->kind == SCENE_ROW;

    for (size_t i = 0; i < scene->question.condition_count; i++)
        holds |= scene->question.conditions[i].value.kind == CELL_STACK;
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
    while (kept < browser->scenes.count && !holds_stack(browser->scenes.items[kept]))
        kept++;
    while (browser->scenes.count > kept)
        browser__back(browser);
    vec_each(scene, &browser->scenes) {
        (*scene)->session = fresh;
        table__free(&(*scene)->row);
        int loaded = scene__load(*scene);

        if (loaded)
            grid__free(&(*scene)->grid);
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
    return session__refresh(session) ?: scene__load(browser__scene(browser));
}

int browser__help(struct browser *browser)
{
    struct scene help = {SCENE_HELP};

    if (browser__scene(browser)->kind == SCENE_HELP)
        return browser__back(browser);
    int err = copy_question(browser, &help.question);

    return push(browser, help, err);
}

static int open_row(struct browser *browser)
{
    struct scene whole = {SCENE_ROW};
    struct table_sink keeper = table__sink(&whole.row);
    int err = copy_question(browser, &whole.question);

    err = err ? err : table__send(&browser__scene(browser)->row, &keeper.sink);
    return push(browser, whole, err);
}

int browser__enter(struct browser *browser)
{
    const struct scene *scene = browser__scene(browser);
    const struct bucket *bucket = scene__bucket(scene);
    struct question question;

    if (scene->kind != SCENE_ANSWER)
        return browser__back(browser);
    if (!bucket && !scene->row.row_count)
        return fail(-ENOENT, "nothing to open here%s",
                    scene->buckets.count ? ": Tab selects a bucket of a histogram" : "");
    if (!bucket && !question__can_enter(&scene->question))
        return open_row(browser);
    int err = copy_question(browser, &question);

    if (bucket)
        question__enter_bucket(&question, bucket);
    else if (!err)
        err = question__enter_row(&question, &scene->row, 0, &browser->texts);
    return open_unless(err, browser, &question);
}

int browser__choose_view(struct browser *browser)
{
    const struct view *now = browser__scene(browser)->question.view;
    struct menu_item item;
    struct question question;
    menu views = {0};
    int err = 0, chosen = 0;

    while (!err && (item.name = catalog__view_name(views.count, &item.help))) {
        chosen = now && !strcmp(now->name, item.name) ? (int)views.count : chosen;
        err = vec_push(&views, item);
    }
    if (!err && views.count && (chosen = dialog__choose("Views", &views, chosen)) >= 0) {
        err = copy_question(browser, &question);
        if (!question__set_view(&question, chosen ? view__find(views.items[chosen].name) : NULL))
            snprintf(browser->notice, sizeof(browser->notice),
                     "This view cannot apply all of the filter: the title says what is left.");
        err = open_unless(err, browser, &question);
    }
    vec_free(&views);
    return err;
}

static int list_groups(const struct view *view, menu *groups)
{
    static const struct menu_item usual[] = {
        {"process", "its name"},
        {"file", "its path"},
        {"function", "the innermost one outside the runtime"},
        {"device", "each layer by itself"},
        {"function,source,line", "the line to blame"},
    };
    int err = 0;

    for (size_t i = 0; !err && i < ARRAY_SIZE(usual); i++) {
        if (!view__check(view, &(struct query){.filter = FILTER_ALL, .group_by = usual[i].name}))
            err = vec_push(groups, usual[i]);
    }
    for (size_t i = 0; !err && i < view->column_count; i++) {
        const struct column *column = &view->columns[i];
        bool listed = column__is_quantity(column) || column->type == COLUMN_TIME;

        vec_each(group, groups)
            listed |= !strcmp(group->name, column->name);
        if (!listed)
            err = vec_push(groups, (struct menu_item){column->name, column->help});
    }
    return err ? err : vec_push(groups, (struct menu_item){"none", "the view's own rows"});
}

int browser__choose_group(struct browser *browser)
{
    struct question question;
    menu groups = {0};
    int err = copy_question(browser, &question), chosen = -1;

    if (!question.view)
        question.view = view__find("slow");
    if (!err)
        err = list_groups(question__of_requests(&question) ? view__find("requests") : question.view,
                          &groups);
    if (!err)
        chosen = dialog__choose("Group by", &groups, 0);
    if (chosen >= 0) {
        question.group_by = chosen + 1 < (int)groups.count ? groups.items[chosen].name : NULL;
        question.sort = NULL;
        err = browser__open(browser, &question);
    } else {
        question__free(&question);
    }
    vec_free(&groups);
    return err;
}

int browser__sort(struct browser *browser, int position)
{
    struct scene *scene = browser__scene(browser);
    struct question *question = &scene->question, before = *question;
    const struct column *column = grid__column(&scene->grid, position);
    bool descending;

    if (grid__sorted_by(&scene->grid, question, &descending) == position)
        question->descending = !descending;
    else
        question->descending = column__is_quantity(column);
    question->sort = column->name;
    /* Its own order needs no scan. */
    if (!strcmp(question->view->name, "slow") && !strcmp(column->name, "latency_ns") &&
        question->descending)
        question->sort = NULL;
    int err = scene__load(scene);

    if (err) {
        *question = before;
        return err;
    }
    scene->place = (struct cursor_place){0};
    grid__reveal(&scene->grid, position, COLS);
    return 0;
}

int browser__choose_sort(struct browser *browser)
{
    const struct scene *scene = browser__scene(browser);
    menu columns = {0};
    bool descending;
    int err = 0, chosen = grid__sorted_by(&scene->grid, &scene->question, &descending);

    for (size_t i = 0; !err && i < scene->grid.columns.count; i++) {
        const struct column *column = grid__column(&scene->grid, i);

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
    struct question question;
    int err = 0;

    if (dialog__ask("Keep rows that hold: ", &answer)) {
        err = copy_question(browser, &question);
        question.text = answer.size ? pool__text(&browser->texts, buffer__text(&answer)) : NULL;
        err = open_unless(answer.size && !question.text ? fail_memory() : err, browser, &question);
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
    struct question question;
    int err = 0;

    if (dialog__ask("Filter (op=read file=*.db from=2s): ", &answer) && answer.size) {
        err = copy_question(browser, &question);
        err = err ? err : add_terms(browser, &question.filter, buffer__text(&answer));
        err = open_unless(err, browser, &question);
    }
    buffer__free(&answer);
    return err;
}

int browser__clear_filter(struct browser *browser)
{
    struct question question;
    int err = copy_question(browser, &question);

    question__clear_filter(&question);
    return open_unless(err, browser, &question);
}
