#include "ui/tui/live.h"

#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "query/table.h"
#include "ui/tui/browser.h"
#include "ui/tui/dashboard.h"

#define REFRESH_NS NS_PER_S
/* How soon the end of the source is noticed. */
#define KEY_WAIT_MS 50

static const struct {
    const char *column, *name;
} orders[] = {
    {"latency_ns", "I/O time"},
    {"requests", "requests"},
    {"read_bytes", "bytes read"},
    {"write_bytes", "bytes written"},
};

struct live {
    struct browser_watch watch;
    struct live_source *source;
    struct query query; /* it has no session before the first refresh */
    struct dashboard dashboard;
    size_t order;
    bool frozen;
    char warning[512];
};

/* Losses come first; then the newest warning, if it was given within the window. */
static int take_warning(void *context, const struct cell *cells)
{
    enum {
        NAME,
        VALUE,
        TIME
    };
    static const char prefix[] = "warning:";
    struct live *live = context;

    if (!strcmp(cells[NAME].text, "lost_events") && cells[VALUE].number) {
        snprintf(live->warning, sizeof(live->warning),
                 "! Events lost lately: %s. Latencies and lists may be incomplete.",
                 units__count(cells[VALUE].number).text);
        return 1;
    }
    if (!strncmp(cells[NAME].text, prefix, strlen(prefix)) &&
        cells[TIME].number >= live->query.filter.from_ns)
        snprintf(live->warning, sizeof(live->warning), "! %s: %s",
                 cells[NAME].text + strlen(prefix), cells[VALUE].text ?: "");
    return 0;
}

static int find_warning(struct live *live)
{
    const struct query query = {live->query.session, live->query.filter};

    live->warning[0] = '\0';
    return view__each("quality", "name,value,time_ns", &query, take_warning, live);
}

/* A session remembers all that it has read, so each refresh takes a new one. */
static int read_again(struct live *live)
{
    struct filter *filter = &live->query.filter;
    int err = live->source->publish(live->source, &filter->to_ns);

    filter->from_ns = filter->to_ns - live->source->window_ns;
    session__close(live->query.session);
    live->query.session = NULL;
    err = err ? err : session__open(&live->source->path, 1, &live->query.session);
    if (err)
        return err;
    session__set_terms(live->query.session, live->source->terms);
    return find_warning(live);
}

static int draw(struct live *live)
{
    const char *const hints[] = {"q",       "quit",
                                 "Space",   live->frozen ? "go on" : "freeze",
                                 "s",       "sort",
                                 "Up Down", "select",
                                 "Enter",   "files and stacks",
                                 NULL};
    const struct filter *filter = &live->query.filter;
    s64 seconds = live->query.session ? filter->to_ns / NS_PER_S : 0;
    char left[512], right[128];

    snprintf(left, sizeof(left), "platio top: %s", live->source->subject);
    snprintf(right, sizeof(right), "%slast %g s, by %s   %lld:%02lld:%02lld",
             live->frozen ? "FROZEN   " : "", (double)live->source->window_ns / NS_PER_S,
             orders[live->order].name, seconds / 3600, seconds / 60 % 60, seconds % 60);
    erase();
    screen__title(left, right);
    screen__hints(hints);
    if (live->warning[0])
        screen__put(LINES - 2, 2, COLS, STYLE_WARNING, live->warning);
    if (!live->query.session) {
        screen__put(1, 2, COLS, STYLE_PLAIN, "Recording the first second...");
        return 0;
    }
    live->query.sort = orders[live->order].column;
    return dashboard__draw(&live->dashboard, &live->query,
                           (struct area){1, 0, LINES - 2 - (live->warning[0] != '\0'), COLS});
}

static bool source_has_ended(struct browser_watch *watch)
{
    struct live_source *source = ((struct live *)watch)->source;

    return source->has_ended(source);
}

/* Recording goes on meanwhile; the session keeps the window that was on the screen. */
static int open_row(struct live *live)
{
    const struct browser_settings settings = {&live->query, .narrow = live->source->narrow};
    struct query_state state;
    struct pool texts = {0};
    int status = dashboard__enter(&live->dashboard, &live->query, &state, &texts);

    if (status > 0) {
        state.filter.from_ns = MAX(state.filter.from_ns, 0);
        status = browser__visit(&settings, &state, &live->watch);
    }
    pool__free(&texts);
    return status == -ECANCELED ? 0 : status;
}

/* Returns 0 to go on, 1 to quit, or -errno. */
static int obey(struct live *live, int key)
{
    if (key == KEY_ENTER)
        return open_row(live);
    if (key == KEY_DOWN || key == 'j' || key == KEY_UP || key == 'k')
        dashboard__move(&live->dashboard, key == KEY_DOWN || key == 'j' ? 1 : -1);
    else if (key == ' ' || key == 'Z')
        live->frozen ^= true;
    else if (key == 's' || key == '>' || key == KEY_F(6))
        live->order = (live->order + 1) % ARRAY_SIZE(orders);
    else if (key == '<')
        live->order = (live->order + ARRAY_SIZE(orders) - 1) % ARRAY_SIZE(orders);
    else if (key == KEY_CONTROL('L'))
        clearok(stdscr, true);
    return screen__quits(key);
}

int live__run(struct live_source *source)
{
    struct live live = {{source_has_ended}, source, {.filter = FILTER_ALL}};
    s64 due_ns = clock__now() + REFRESH_NS + KEY_WAIT_MS * NS_PER_MS;
    int err = draw(&live);

    /* By their starts, the slowest requests would be out of the window before they were known. */
    live.query.filter.by_completion = true;
    while (!err && !source->has_ended(source)) {
        s64 wait_ms = (due_ns - clock__now()) / NS_PER_MS + 1;
        int key = screen__key(live.frozen ? KEY_WAIT_MS : (int)MIN(MAX(wait_ms, 0), KEY_WAIT_MS));

        if ((err = obey(&live, key)) || source->has_ended(source))
            break;
        s64 now = clock__now();
        bool due = !live.frozen && now >= due_ns;

        if (due) {
            due_ns += ((now - due_ns) / REFRESH_NS + 1) * REFRESH_NS;
            err = read_again(&live);
        }
        if (!err && (due || key != KEY_NONE))
            err = draw(&live);
    }
    session__close(live.query.session);
    return MIN(err, 0);
}
