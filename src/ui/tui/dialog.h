/* Questions to the user, and the keys that move through any list. */
#pragma once

#include "base/buffer.h"
#include "ui/tui/screen.h"

/* The selected item of a list, and the first that is shown. */
struct cursor_place {
    int selected, top;
};

/* Applies a key of less or htop to a list of which `height` items show. False for other keys. */
bool cursor_place__move(struct cursor_place *place, int key, int count, int height);
/* Keeps the selection within the list, and on the screen. */
void cursor_place__settle(struct cursor_place *place, int count, int height);

struct menu_item {
    const char *name, *help;
};

typedef VEC(struct menu_item) menu;

/* The position of the chosen item, or -1. Typing selects by the start of a name. */
int dialog__choose(const char *title, const menu *items, int selected);
/* Reads a line at the foot of the screen. False if the user gave up. */
bool dialog__ask(const char *prompt, struct buffer *answer);
