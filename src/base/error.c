#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[2048];
static u64 memory_failures;

/* The arguments may point into the message itself, so the new one is built aside. */
static void compose(const char *format, va_list args, const char *suffix)
{
    char text[sizeof(message)];

    vsnprintf(text, sizeof(text), format, args);
    if (suffix) {
        size_t used = strlen(text);

        snprintf(text + used, sizeof(text) - used, ": %.1500s", suffix);
    }
    memcpy(message, text, strlen(text) + 1);
}

void error__set(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    compose(format, args, NULL);
    va_end(args);
}

int error__set_errno(const char *format, ...)
{
    int code = errno;
    va_list args;

    va_start(args, format);
    compose(format, args, strerror(code));
    va_end(args);
    if (code == ENOMEM)
        __atomic_fetch_add(&memory_failures, 1, __ATOMIC_RELAXED);
    return -code;
}

void error__set_memory(void)
{
    error__set("out of memory");
    __atomic_fetch_add(&memory_failures, 1, __ATOMIC_RELAXED);
}

u64 error__memory_failures(void)
{
    return __atomic_load_n(&memory_failures, __ATOMIC_RELAXED);
}

void error__prefix(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    compose(format, args, message);
    va_end(args);
}

const char *error__text(void)
{
    return message;
}
