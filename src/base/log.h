/* Messages for the user, on standard error. Safe from any thread. */
#pragma once

#include "base/types.h"

/* Silences log__info and log__progress. */
void log__set_quiet(bool quiet);
/* While muted nothing is printed, for commands that own the whole screen. */
void log__set_muted(bool muted);

void log__error(const char *format, ...) PRINTF_LIKE(1, 2);
void log__warn(const char *format, ...) PRINTF_LIKE(1, 2);
void log__info(const char *format, ...) PRINTF_LIKE(1, 2);
/* Printed only when PLATIO_DEBUG is set in the environment. */
void log__debug(const char *format, ...) PRINTF_LIKE(1, 2);
bool log__debugging(void);

/* One line that rewrites itself, at most ten times a second, and only on a terminal. */
void log__progress(const char *format, ...) PRINTF_LIKE(1, 2);
void log__progress_end(void);
