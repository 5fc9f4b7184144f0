#include "ui/tui/dialog.h"

#include <ctype.h>

#include "base/safe.h"
#include "ui/render/width.h"

#define WHEEL_LINES 3

void cursor_place__settle(struct cursor_place *place, int count, int height)
{
    place->selected = MAX(MIN(place->selected, count - 1), 0);
    place->top = MIN(MAX(place->top, place->selected - MAX(height, 1) + 1), place->selected);
    place->top = MAX(MIN(place->top, count - height), 0);
}

bool cursor_place__move(struct cursor_place *place, int key, int count, int height)
{
    const struct {
        int keys[4], step;
        bool scrolls;
    } moves[] = {
        {{KEY_DOWN, 'j', KEY_CONTROL('N')}, 1},
        {{KEY_UP, 'k', KEY_CONTROL('P')}, -1},
        {{KEY_NPAGE, ' ', KEY_CONTROL('F')}, height, true},
        {{KEY_PPAGE, 'b', KEY_CONTROL('B')}, -height, true},
        {{'d', KEY_CONTROL('D')}, height / 2, true},
        {{'u', KEY_CONTROL('U')}, -height / 2, true},
        {{KEY_WHEEL_DOWN}, WHEEL_LINES, true},
        {{KEY_WHEEL_UP}, -WHEEL_LINES, true},
        {{KEY_END, 'G'}, count},
        {{KEY_HOME, 'g'}, -count},
    };

    for (size_t i = 0; i < ARRAY_SIZE(moves); i++) {
        for (const int *known = moves[i].keys; *known; known++) {
            if (*known != key)
                continue;
            place->selected += moves[i].step;
            place->top += moves[i].scrolls ? moves[i].step : 0;
            cursor_place__settle(place, count, height);
            return true;
        }
    }
    return false;
}

static void draw_menu(const char *title, const menu *items, struct cursor_place place)
{
    static const char *const hints[] = {"Enter", "choose",         "Esc", "cancel",
                                        "a-z",   "jump to a name", NULL};
    int name_width = 0;

    vec_each(item, items)
        name_width = MAX(name_width, (int)width__of(item->name));
    erase();
    screen__title(title, "");
    for (int i = place.top, y = 1; i < (int)items->count && y < LINES - 1; i++, y++) {
        bool selected = i == place.selected;

        if (selected) {
            screen__fill(y, 0, COLS, STYLE_SELECTED);
            screen__put(y, 0, 1, STYLE_SELECTED, ">");
        }
        screen__put(y, 2, COLS, selected ? STYLE_SELECTED : STYLE_STRONG, items->items[i].name);
        screen__put(y, name_width + 4, COLS, selected ? STYLE_SELECTED : STYLE_PLAIN,
                    items->items[i].help ? items->items[i].help : "");
    }
    screen__hints(hints);
}

static int find_by_start(const menu *items, const char *start)
{
    for (size_t i = 0; i < items->count; i++) {
        if (!strncmp(items->items[i].name, start, strlen(start)))
            return (int)i;
    }
    return -1;
}

/* A letter that continues no name begins another. */
static int jump(const menu *items, struct buffer *typed, char letter, int selected)
{
    buffer__add_char(typed, letter);
    if (find_by_start(items, buffer__text(typed)) < 0)
        buffer__add_char(buffer__reset(typed), letter);
    int found = find_by_start(items, buffer__text(typed));

    return found < 0 ? selected : found;
}

int dialog__choose(const char *title, const menu *items, int selected)
{
    struct cursor_place place = {selected};
    struct buffer typed = {0};
    int count = (int)items->count, key = KEY_NONE, y, x;

    while (key != KEY_ENTER && key != KEY_ESCAPE && key != KEY_BACKSPACE && key != KEY_GONE) {
        cursor_place__settle(&place, count, LINES - 2);
        draw_menu(title, items, place);
        key = screen__key(-1);
        screen__clicked(&y, &x);
        if (key == KEY_CLICK && y > 0 && y < LINES - 1 && place.top + y - 1 < count) {
            place.selected = place.top + y - 1;
            key = KEY_ENTER;
        } else if (key < 128 && (islower(key) || isdigit(key) || key == '-' || key == '_')) {
            place.selected = jump(items, &typed, (char)key, place.selected);
        } else if (cursor_place__move(&place, key, count, LINES - 2)) {
            buffer__reset(&typed);
        }
    }
    buffer__free(&typed);
    return key == KEY_ENTER && count ? place.selected : -1;
}

static void draw_prompt(const char *prompt, const char *answer)
{
    struct buffer safe = {0}, fitted = {0};

    screen__fill(LINES - 1, 0, COLS, STYLE_PLAIN);
    int x = screen__put(LINES - 1, 0, COLS * 3 / 4, STYLE_ACCENT, prompt);

    safe__terminal(&safe, answer, screen__unicode());
    width__fit(&fitted, buffer__text(&safe), MAX(COLS - x - 1, 1), CUT_LEFT, screen__unicode());
    move(LINES - 1, x + screen__put(LINES - 1, x, COLS, STYLE_PLAIN, buffer__text(&fitted)));
    buffer__free(&safe);
    buffer__free(&fitted);
}

bool dialog__ask(const char *prompt, struct buffer *answer)
{
    int key = KEY_NONE;

    curs_set(1);
    while (key != KEY_ENTER && key != KEY_ESCAPE && key != KEY_GONE) {
        draw_prompt(prompt, buffer__text(answer));
        key = screen__key(-1);
        if (key == KEY_BACKSPACE && !answer->size)
            break;
        if (key == KEY_BACKSPACE) {
            /* A whole character, in UTF-8. */
            while (--answer->size && ((u8)answer->bytes[answer->size] & 0xc0) == 0x80)
                continue;
        } else if (key == KEY_CONTROL('U')) {
            buffer__reset(answer);
        } else if (key >= ' ' && key <= UINT8_MAX) {
            buffer__add_char(answer, (char)key);
        }
    }
    curs_set(0);
    return key == KEY_ENTER && !answer->err;
}
