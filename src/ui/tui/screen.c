#include "ui/tui/screen.h"

#include <langinfo.h>
#include <poll.h>
#include <unistd.h>

#include "base/log.h"
#include "base/safe.h"
#include "ui/render/width.h"

/* Long enough for the rest of an arrow key's sequence to cross a network. */
#define ESCAPE_DELAY_MS 100

/* There is one terminal, and curses keeps its own state the same way. */
static struct {
    SCREEN *curses;
    attr_t styles[STYLE_COUNT];
    struct buffer safe, fitted;
    VEC(int) typed_ahead;
    MEVENT mouse;
} screen;

static void choose_styles(void)
{
    static const struct {
        attr_t plain, coloured;
        short foreground, background;
    } looks[STYLE_COUNT] = {
        [STYLE_PLAIN] = {A_NORMAL, A_NORMAL, -1, -1},
        [STYLE_STRONG] = {A_BOLD, A_BOLD, -1, -1},
        [STYLE_FAINT] = {A_DIM, A_DIM, -1, -1},
        [STYLE_ACCENT] = {A_BOLD, A_BOLD, COLOR_CYAN, -1},
        [STYLE_WARNING] = {A_BOLD, A_BOLD, COLOR_YELLOW, -1},
        [STYLE_CHART] = {A_NORMAL, A_NORMAL, COLOR_CYAN, -1},
        [STYLE_TITLE] = {A_REVERSE, A_BOLD, COLOR_WHITE, COLOR_BLUE},
        [STYLE_HEADING] = {A_BOLD | A_UNDERLINE, A_NORMAL, COLOR_BLACK, COLOR_WHITE},
        [STYLE_SELECTED] = {A_REVERSE, A_NORMAL, COLOR_BLACK, COLOR_CYAN},
    };
    const char *no_color = getenv("NO_COLOR");
    bool coloured = !(no_color && *no_color) && has_colors() && start_color() == OK &&
                    use_default_colors() == OK;

    for (int i = 0; i < STYLE_COUNT; i++) {
        if (coloured)
            init_pair((short)(i + 1), looks[i].foreground, looks[i].background);
        screen.styles[i] = coloured ? looks[i].coloured | COLOR_PAIR(i + 1) : looks[i].plain;
    }
}

int screen__check(void)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return fail(-ENOTTY, "standard %s is not a terminal",
                    isatty(STDOUT_FILENO) ? "input" : "output");
    return 0;
}

int screen__open(bool mouse)
{
    const char *type = getenv("TERM");

    screen.curses = newterm(NULL, stdout, stdin);
    if (!screen.curses || !tigetstr("cup")) {
        screen__close();
        return fail(-ENOTTY, "cannot draw on a terminal of the type '%s' (TERM)", type ? type : "");
    }
    log__set_muted(true);
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    if (!getenv("ESCDELAY"))
        set_escdelay(ESCAPE_DELAY_MS);
    mouseinterval(0);
    if (mouse)
        mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
    choose_styles();
    return 0;
}

void screen__close(void)
{
    if (screen.curses) {
        endwin();
        delscreen(screen.curses);
    }
    screen.curses = NULL;
    buffer__free(&screen.safe);
    buffer__free(&screen.fitted);
    vec_free(&screen.typed_ahead);
    log__set_muted(false);
}

bool screen__unicode(void)
{
    return !strcmp(nl_langinfo(CODESET), "UTF-8");
}

static int put_cut(int y, int x, int width, enum style style, const char *text, enum cut_side side)
{
    width = MIN(width, COLS - x);
    if (width <= 0 || y < 0 || y >= LINES || x < 0)
        return 0;
    safe__terminal(buffer__reset(&screen.safe), text, screen__unicode());
    width__fit(buffer__reset(&screen.fitted), buffer__text(&screen.safe), width, side,
               screen__unicode());
    attrset((int)screen.styles[style]);
    mvaddstr(y, x, buffer__text(&screen.fitted));
    return (int)width__of(buffer__text(&screen.fitted));
}

int screen__put(int y, int x, int width, enum style style, const char *text)
{
    return put_cut(y, x, width, style, text, CUT_RIGHT);
}

void screen__fill(int y, int x, int width, enum style style)
{
    attrset(A_NORMAL);
    mvhline(y, x, ' ' | screen.styles[style], width);
}

void screen__rule(int y, int x, int width)
{
    for (int i = 0; i < width; i++)
        screen__put(y, x + i, 1, STYLE_FAINT, screen__unicode() ? "─" : "-");
}

void screen__title(const char *left, const char *right)
{
    int right_width = (int)width__of(right);

    screen__fill(0, 0, COLS, STYLE_TITLE);
    put_cut(0, 1, COLS - right_width - 4, STYLE_TITLE, left, CUT_LEFT);
    screen__put(0, MAX(COLS - right_width - 1, 0), right_width, STYLE_TITLE, right);
}

void screen__hints(const char *const *hints)
{
    screen__fill(LINES - 1, 0, COLS, STYLE_PLAIN);
    for (int x = 1; *hints && x + (int)(strlen(hints[0]) + strlen(hints[1])) < COLS; hints += 2) {
        x += screen__put(LINES - 1, x, COLS, STYLE_ACCENT, hints[0]) + 1;
        x += screen__put(LINES - 1, x, COLS, STYLE_PLAIN, hints[1]) + 2;
    }
}

void screen__message(enum style style, const char *text)
{
    screen__fill(LINES - 1, 0, COLS, STYLE_PLAIN);
    screen__put(LINES - 1, 1, COLS - 1, style, text);
}

static int read_mouse(void)
{
    MEVENT event;

    /* A press and its release may be waiting together, and the latest comes first. */
    while (getmouse(&event) == OK) {
        if (event.bstate & (BUTTON4_PRESSED | BUTTON5_PRESSED))
            return event.bstate & BUTTON4_PRESSED ? KEY_WHEEL_UP : KEY_WHEEL_DOWN;
        if (event.bstate & BUTTON1_PRESSED) {
            screen.mouse = event;
            return KEY_CLICK;
        }
    }
    return KEY_NONE;
}

static int read_key(int wait_ms)
{
    struct pollfd input = {STDIN_FILENO};

    timeout(wait_ms);
    errno = 0;
    int key = getch();

    if (key == ERR)
        return errno == EIO || poll(&input, 1, 0) > 0 ? KEY_GONE : KEY_NONE;
    if (key == KEY_MOUSE)
        return read_mouse();
    if (key == '\n' || key == '\r')
        return KEY_ENTER;
    return key == 127 || key == '\b' ? KEY_BACKSPACE : key;
}

int screen__key(int wait_ms)
{
    if (!screen.typed_ahead.count)
        return read_key(wait_ms);
    int key = screen.typed_ahead.items[0];

    vec_drop_front(&screen.typed_ahead, 1);
    return key;
}

bool screen__quits(int key)
{
    return key == 'q' || key == 'Q' || key == KEY_F(10) || key == KEY_GONE;
}

void screen__clicked(int *y, int *x)
{
    *y = screen.mouse.y;
    *x = screen.mouse.x;
}

bool screen__interrupted(void)
{
    for (int key; (key = read_key(0)) != KEY_NONE;) {
        bool quits = key == KEY_GONE || (key == 'q' && !screen.typed_ahead.count);

        if (key == KEY_ESCAPE) {
            screen.typed_ahead.count = 0;
            return true;
        }
        if (vec_push(&screen.typed_ahead, key) || quits)
            return true;
    }
    return false;
}
