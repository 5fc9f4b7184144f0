/* The terminal. All that is drawn passes through screen__put, which makes it safe. */
#pragma once

#define NCURSES_NOMACROS
#include <curses.h>

#include "base/types.h"

#define KEY_ESCAPE 27
#define KEY_CONTROL(letter) ((letter) - 'A' + 1)
/* What screen__key returns besides the keys of curses. */
enum {
    KEY_NONE = KEY_MAX + 1, /* the wait ran out */
    KEY_GONE,               /* the terminal was closed */
    KEY_CLICK,
    KEY_WHEEL_UP,
    KEY_WHEEL_DOWN,
};

enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_ACCENT,
    STYLE_WARNING,
    STYLE_CHART,
    STYLE_TITLE,
    STYLE_HEADING,
    STYLE_SELECTED,
    STYLE_COUNT,
};

struct area {
    int y, x, height, width;
};

/* Fails, naming the cause, unless standard input and output are a terminal that curses can use. */
int screen__check(void);
/* Takes over the terminal, and mutes the log, until screen__close. */
int screen__open(bool mouse);
void screen__close(void);

bool screen__unicode(void);
/* Draws at most `width` columns of the text, with an ellipsis if it is cut. Returns how many. */
int screen__put(int y, int x, int width, enum style style, const char *text);
void screen__fill(int y, int x, int width, enum style style);
void screen__rule(int y, int x, int width);
/* The first line. The left part loses its start if both do not fit. */
void screen__title(const char *left, const char *right);
/* The last line. `hints` holds pairs of a key and what it does, and ends with NULL. */
void screen__hints(const char *const *hints);
void screen__message(enum style style, const char *text);

/* Shows what was drawn, and waits for a key; for ever if `wait_ms` is negative. */
int screen__key(int wait_ms);
bool screen__quits(int key);
/* Where the last KEY_CLICK was. */
void screen__clicked(int *y, int *x);
/* Whether Escape or q was typed. Other keys stay for screen__key. */
bool screen__interrupted(void);
