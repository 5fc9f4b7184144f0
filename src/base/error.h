/*
 * A function that fails returns a negative errno, and leaves a message for the user in a
 * per-thread buffer. Only src/cli prints that message and exits.
 */
#pragma once

#include <errno.h>

#include "base/types.h"

void error__set(const char *format, ...) PRINTF_LIKE(1, 2);
/* Appends ": " and errno's text to the message, and returns -errno. */
int error__set_errno(const char *format, ...) PRINTF_LIKE(1, 2);
/* Says "out of memory", and counts it. */
void error__set_memory(void);
/* How often memory ran out, in any thread: callers that go on without it need not say so. */
u64 error__memory_failures(void);
/* Puts "text: " in front of the current message. */
void error__prefix(const char *format, ...) PRINTF_LIKE(1, 2);
/* This thread's last message. */
const char *error__text(void);

/* Lets the compiler and the analyser see that a failure is never 0. */
static inline int error__negative(int code)
{
    return code < 0 ? code : -EIO;
}

/* return fail(-EINVAL, "no view named '%s'", name); */
#define fail(code, ...) (error__set(__VA_ARGS__), (code))
/* return fail_errno("cannot open %s", path); */
#define fail_errno(...) error__negative(error__set_errno(__VA_ARGS__))
/* return fail_within(err, "cannot read %s", path); */
#define fail_within(code, ...) (error__prefix(__VA_ARGS__), (code))
#define fail_memory() (error__set_memory(), -ENOMEM)
