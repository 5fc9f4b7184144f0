/* What to call a frame, its language, and the end of a stack. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/pool.h"
#include "query/session.h"

const char *frame__name_in(const struct frame_record *frame, char text[static FRAME_NAME_BYTES])
{
    if (frame && frame->function && *frame->function)
        return frame->function;
    if (!frame || !frame->module || !*frame->module)
        return "unknown";
    if (!frame->address)
        return basename(frame->module);
    snprintf(text, FRAME_NAME_BYTES, "%.255s+0x%llx", basename(frame->module), frame->address);
    return text;
}

/* Few frames lack a symbol and are ever shown, so their names are made on demand, and kept. */
const char *frame__name(const struct frame_record *frame)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct pool names;
    char text[FRAME_NAME_BYTES];
    const char *found = frame__name_in(frame, text);

    if (found != text)
        return found;
    pthread_mutex_lock(&lock);
    const char *name = pool__text(&names, text);

    pthread_mutex_unlock(&lock);
    return name ? name : basename(frame->module);
}

const char *frame__language(const struct frame_record *frame)
{
    static const char *const names[] = {
        [LANGUAGE_NATIVE] = "native", [LANGUAGE_PYTHON] = "python", [LANGUAGE_JAVA] = "java"};

    return frame->language < ARRAY_SIZE(names) ? names[frame->language] : "";
}

const char *stack__why_cut(const struct stack *stack)
{
    static const char *const reasons[] = {
        [STACK_COMPLETE] = NULL,
        [STACK_TOO_DEEP] = "it is deeper than the limit",
        [STACK_NO_UNWIND_INFO] = "the code has no unwind information",
        [STACK_UNREADABLE] = "its memory could not be read",
        [STACK_UNKNOWN_CODE] = "it leads outside every known mapping",
        [STACK_SHED] = "it was given up under load",
        [STACK_32_BIT] = "the program is a 32-bit one",
        [STACK_UNKNOWN_RUNTIME] = "the frames of its runtime could not be read",
    };

    return (size_t)stack->end < ARRAY_SIZE(reasons) ? reasons[stack->end] : "the cause is unknown";
}
