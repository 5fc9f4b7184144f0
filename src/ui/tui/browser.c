#include <ctype.h>

#include "ui/tui/history.h"

#define WATCH_MS 50

static int search_again(struct browser *browser, int direction)
{
    if (!browser->search)
        return fail(-ENOENT, "no search yet: / begins one");
    return pane__search(browser__pane(browser), browser->search, direction);
}

static int search_down(struct browser *browser)
{
    return search_again(browser, 1);
}

static int search_up(struct browser *browser)
{
    return search_again(browser, -1);
}

static int search(struct browser *browser)
{
    struct buffer answer = {0};
    bool asked = dialog__ask("/", &answer);

    if (asked && answer.size)
        browser->search = pool__text(&browser->texts, buffer__text(&answer));
    buffer__free(&answer);
    return asked ? search_down(browser) : 0;
}

/* By the column that stands `step` places from the one that orders the rows now. */
static int step_sort(struct browser *browser, int step)
{
    const struct pane *pane = browser__pane(browser);
    int count = (int)pane->grid.columns.count;
    bool descending;
    int sorted = grid__sorted_by(&pane->grid, &pane->state, &descending);

    return browser__sort(browser, sorted < 0 ? 0 : (sorted + step + count) % count);
}

static int sort_by_next(struct browser *browser)
{
    return step_sort(browser, 1);
}

static int sort_by_previous(struct browser *browser)
{
    return step_sort(browser, -1);
}

static int invert_sort(struct browser *browser)
{
    return step_sort(browser, 0);
}

static int scroll_left(struct browser *browser)
{
    struct grid *grid = &browser__pane(browser)->grid;

    grid->first_column -= grid->first_column > 0;
    return 0;
}

static int scroll_right(struct browser *browser)
{
    struct grid *grid = &browser__pane(browser)->grid;

    grid->first_column += grid->more_columns && grid->first_column + 1 < grid->columns.count;
    return 0;
}

static int select_callee(struct browser *browser)
{
    struct pane *pane = browser__pane(browser);

    pane->frame -= pane->frame > 0;
    return 0;
}

static int select_caller(struct browser *browser)
{
    struct pane *pane = browser__pane(browser);
    const struct stack *stack = detail__stack(pane__detail(pane));

    pane->frame += stack && pane->frame + 1 < (int)stack->depth;
    return 0;
}

static int toggle_detail(struct browser *browser)
{
    browser__pane(browser)->no_detail ^= true;
    return 0;
}

static int next_bucket(struct browser *browser)
{
    struct pane *pane = browser__pane(browser);
    size_t next = 0;

    while (next < pane->buckets.count && pane->buckets.items[next].line <= pane->place.selected)
        next++;
    if (pane->buckets.count)
        pane->place.selected = pane->buckets.items[next % pane->buckets.count].line;
    return 0;
}

static int repaint(struct browser *browser UNUSED)
{
    clearok(stdscr, true);
    return 0;
}

static int click(struct browser *browser)
{
    struct pane *pane = browser__pane(browser);
    int y, x;

    screen__clicked(&y, &x);
    int line = y - pane__first_line(pane), at = pane->place.top + line;

    for (size_t i = 0; line == -1 && i < pane->grid.columns.count; i++) {
        const struct grid_column *column = &pane->grid.columns.items[i];

        if (x >= column->x && x < column->x + column->width)
            return browser__sort(browser, (int)i);
    }
    if (line < 0 || line >= pane__height(pane) || at >= pane__count(pane))
        return 0;
    bool again = at == pane->place.selected;

    pane->place.selected = at;
    return pane__bucket(pane) || (again && pane__is_grid(pane)) ? browser__enter(browser) : 0;
}

static int obey(struct browser *browser, int key)
{
    static const struct {
        int keys[4];
        int (*act)(struct browser *browser);
        bool needs_grid;
    } bindings[] = {
        {{KEY_ENTER}, browser__enter},
        {{KEY_ESCAPE, KEY_BACKSPACE}, browser__back},
        {{'?', KEY_F(1)}, browser__help},
        {{'v', KEY_F(2)}, browser__choose_view},
        {{'r', KEY_F(5)}, browser__choose_group},
        {{'f'}, browser__add_filter},
        {{'c'}, browser__clear_filter},
        {{'/', KEY_F(3)}, search},
        {{'n'}, search_down},
        {{'N'}, search_up},
        {{'\t'}, next_bucket},
        {{'R'}, browser__read_again},
        {{KEY_CONTROL('L')}, repaint},
        {{KEY_CLICK}, click},
        {{'&', '\\', KEY_F(4)}, browser__keep_text, true},
        {{'s', KEY_F(6)}, browser__choose_sort, true},
        {{'>'}, sort_by_next, true},
        {{'<'}, sort_by_previous, true},
        {{'I'}, invert_sort, true},
        {{KEY_LEFT, 'h'}, scroll_left, true},
        {{KEY_RIGHT, 'l'}, scroll_right, true},
        {{'['}, select_callee, true},
        {{']'}, select_caller, true},
        {{'p'}, toggle_detail, true},
    };
    struct pane *pane = browser__pane(browser);

    if (cursor_place__move(&pane->place, key, pane__count(pane), pane__height(pane))) {
        bool at_end = pane->place.top + pane__height(pane) >= pane__count(pane);

        return at_end && pane->more_rows ? pane__load_more(pane) : 0;
    }
    for (size_t i = 0; i < ARRAY_SIZE(bindings); i++) {
        for (const int *known = bindings[i].keys; *known; known++) {
            if (*known != key)
                continue;
            if (bindings[i].needs_grid && !pane__is_grid(pane))
                return fail(-EINVAL, "that key works in a grid: v chooses one");
            return bindings[i].act(browser);
        }
    }
    return 0;
}

static void notice_failure(struct browser *browser, int err)
{
    if (!err)
        return;
    snprintf(browser->notice, sizeof(browser->notice), "%s", error__text());
    browser->notice[0] = (char)toupper((u8)browser->notice[0]);
}

static void draw(struct browser *browser)
{
    static const char *const of_summary[] = {
        "?", "help",  "q", "quit",  "Enter", "open bucket", "Tab", "next bucket",
        "v", "views", "r", "group", "f",     "filter",      NULL};
    static const char *const of_grid[] = {
        "?",     "help", "Esc",    "back", "Enter",  "open", "v",      "views", "s",    "sort", "r",
        "group", "f",    "filter", "/",    "search", "[ ]",  "frames", "q",     "quit", NULL};
    static const char *const of_text[] = {"Esc", "back", "/", "search", "q", "quit", NULL};
    struct pane *pane = browser__pane(browser);
    const char *path = session__path(pane->session, 0);
    u32 hosts = session__host_count(pane->session);
    char name[256];

    if (hosts > 1)
        snprintf(name, sizeof(name), "%u results", hosts);
    else
        snprintf(name, sizeof(name), "%s", *basename(path) ? basename(path) : path);
    notice_failure(browser, pane__draw(pane, name));
    if (browser->notice[0])
        screen__message(STYLE_WARNING, browser->notice);
    else
        screen__hints(pane__is_grid(pane)        ? of_grid
                      : pane->kind == PANE_QUERY ? of_summary
                                                 : of_text);
}

/* Returns whether the user quit. `watch` may be NULL. */
static bool converse(struct browser *browser, struct browser_watch *watch)
{
    for (;;) {
        int key;

        draw(browser);
        do {
            if (watch && watch->has_ended(watch))
                return false;
            key = screen__key(watch ? WATCH_MS : -1);
        } while (watch && key == KEY_NONE);
        if (screen__quits(key))
            return true;
        if (watch && browser->panes.count == 1 && (key == KEY_ESCAPE || key == KEY_BACKSPACE))
            return false;
        if (key != KEY_NONE && key != KEY_RESIZE)
            browser->notice[0] = '\0';
        notice_failure(browser, obey(browser, key));
    }
}

int browser__visit(const struct browser_settings *settings, struct query_state *first,
                   struct browser_watch *watch)
{
    struct browser browser = {settings};
    int status = browser__open(&browser, first) ?: converse(&browser, watch);

    vec_each(pane, &browser.panes) {
        pane__free(*pane);
        free(*pane);
    }
    vec_free(&browser.panes);
    pool__free(&browser.texts);
    return status;
}

int browser__run(const struct browser_settings *settings)
{
    struct query_state first;
    int status = screen__open(settings->mouse);

    if (!status)
        status = query_state__copy(&first,
                                   &(struct query_state){settings->view, settings->query->filter});
    if (!status)
        status = browser__visit(settings, &first, NULL);
    screen__close();
    return MIN(status, 0);
}
