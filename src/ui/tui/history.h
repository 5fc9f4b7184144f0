/* The panes that lead to the one on the screen. Private to `platio view`. */
#pragma once

#include "ui/tui/browser.h"
#include "ui/tui/pane.h"

struct browser {
    const struct browser_settings *settings;
    VEC(struct pane *) panes;
    struct pool texts;  /* that queries point to */
    const char *search; /* the last one, or NULL */
    char notice[512];   /* shown until the next key */
};

static inline struct pane *browser__pane(const struct browser *browser)
{
    return browser->panes.items[browser->panes.count - 1];
}

/* Adds a pane that shows the query, which it takes over even if it fails. */
int browser__open(struct browser *browser, struct query_state *state);

/* What keys do, besides moving. Each leaves the panes as they were if it fails. */
int browser__enter(struct browser *browser);
int browser__help(struct browser *browser);
int browser__back(struct browser *browser);
int browser__choose_view(struct browser *browser);
int browser__choose_group(struct browser *browser);
int browser__choose_sort(struct browser *browser);
/* By the column at a position in the grid; the other way round if it is sorted so already. */
int browser__sort(struct browser *browser, int position);
int browser__keep_text(struct browser *browser);
int browser__add_filter(struct browser *browser);
int browser__clear_filter(struct browser *browser);

/*
 * Takes in what a running collection has added. Once --keep-last has removed a part, every pane is
 * loaded anew, and those from the first that shows one row or one stack on are closed.
 */
int browser__read_again(struct browser *browser);
