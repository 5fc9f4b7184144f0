#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"

#define ERASE_LINE "\r\033[K"

static _Atomic bool is_quiet, is_muted;
/* Guarded by stderr's own lock. */
static bool progress_shown;
static s64 progress_ns;

void log__set_quiet(bool quiet)
{
    is_quiet = quiet;
}

void log__set_muted(bool muted)
{
    is_muted = muted;
}

bool log__debugging(void)
{
    return getenv("PLATIO_DEBUG") != NULL;
}

void log__progress_end(void)
{
    flockfile(stderr);
    if (progress_shown)
        fputs(ERASE_LINE, stderr);
    progress_shown = false;
    funlockfile(stderr);
}

/* Messages quote names from targets and results, which must not steer the terminal. */
static void print(const char *prefix, const char *end, const char *format, va_list args)
{
    char text[4096];

    if (is_muted)
        return;
    vsnprintf(text, sizeof(text), format, args);
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
            at[0] = at[1] = '?';
        else if ((*at < ' ' && *at != '\n') || *at == 0x7f)
            *at = '?';
    }
    flockfile(stderr);
    log__progress_end();
    fprintf(stderr, "platio: %s%s%s", prefix, text, end);
    funlockfile(stderr);
}

#define PRINT_ARGUMENTS(prefix, end, format)                                                       \
    do {                                                                                           \
        va_list args;                                                                              \
        va_start(args, format);                                                                    \
        print(prefix, end, format, args);                                                          \
        va_end(args);                                                                              \
    } while (0)

void log__error(const char *format, ...)
{
    PRINT_ARGUMENTS("", "\n", format);
}

void log__warn(const char *format, ...)
{
    PRINT_ARGUMENTS("warning: ", "\n", format);
}

void log__info(const char *format, ...)
{
    if (!is_quiet)
        PRINT_ARGUMENTS("", "\n", format);
}

void log__debug(const char *format, ...)
{
    if (log__debugging())
        PRINT_ARGUMENTS("debug: ", "\n", format);
}

void log__progress(const char *format, ...)
{
    s64 now = clock__now();

    flockfile(stderr);
    if (!is_quiet && !is_muted && now - progress_ns >= 100 * NS_PER_MS && isatty(STDERR_FILENO)) {
        PRINT_ARGUMENTS("", "", format);
        progress_shown = true;
        progress_ns = now;
    }
    funlockfile(stderr);
}
