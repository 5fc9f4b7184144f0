#include "ui/tui/help.h"

void help__add_keys(struct canvas *canvas, int width)
{
    static const char *const keys[][2] = {
        {"Enter", "open the requests of a bucket or a row; on a request, show all of it"},
        {"Esc Backspace", "go back, or give up a long query"},
        {"Down Up j k", "move by a line; Tab goes to the summary's next bucket"},
        {"PgDn PgUp", "by a screen (also Space and b); d and u by half a screen"},
        {"Home End g G", "to the first or the last row"},
        {"Left Right h l", "scroll the columns"},
        {"[ ]", "show the source of the callee or of the caller"},
        {"p", "hide or show the pane"},
        {"v F2", "choose another view"},
        {"s F6", "sort by a column; < and > take the next one, and I inverts"},
        {"r F5", "regroup by process, file, function, device, directory, title or any column"},
        {"/ F3", "search; n finds the next and N the previous"},
        {"& \\ F4", "keep the rows that hold a text"},
        {"f", "add filters, named as in 'platio report': op=read slower-than=5ms"},
        {"c", "clear the filters"},
        {"R", "read what a running collection has added"},
        {"? F1", "this help"},
        {"q F10", "quit"},
        {"Mouse", "click selects, a second click opens, a click on a heading sorts"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        canvas__add(canvas, STYLE_ACCENT, "%-15s", keys[i][0]);
        canvas__wrap(canvas, STYLE_PLAIN, width, keys[i][1]);
    }
}
