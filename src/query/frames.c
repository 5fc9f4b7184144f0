/* What to call a frame's language, and the end of a stack. */
#include "query/session.h"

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
