#include "stacks/python/layouts.h"

#include <stdint.h>

#define OFFSETS_COOKIE "xdebugpy"
#define OFFSETS_FREE_THREADED 16
#define OFFSETS_RUNTIME_INTERPRETERS 40
#define OFFSETS_INTERPRETER_NEXT 64
#define OFFSETS_INTERPRETER_THREADS 72

/* They are the same on x86-64 and arm64. test_python_versions.py compares them with the headers. */
/* clang-format off */
static const struct python_layout layouts[] = {
    {.minor = 9, .runtime_interpreters = 32, .interpreter_next = 0, .interpreter_threads = 8,
     .thread_next = 8, .thread_interpreter = 16, .thread_id = 176, .thread_frame = 24,
     .frame_previous = 24, .frame_code = 32, .frame_instruction = 104, .frame_bytes = 112,
     .code_name = 112, .code_file = 104, .code_table = 120, .code_first_line = 40,
     .ascii_text = 48, .other_text = 72},
    {.minor = 10, .runtime_interpreters = 32, .interpreter_next = 0, .interpreter_threads = 8,
     .thread_next = 8, .thread_interpreter = 16, .thread_id = 176, .thread_frame = 24,
     .frame_previous = 24, .frame_code = 32, .frame_instruction = 96, .frame_bytes = 104,
     .code_name = 112, .code_file = 104, .code_table = 120, .code_first_line = 40,
     .ascii_text = 48, .other_text = 72},
    {.minor = 11, .runtime_interpreters = 40, .interpreter_next = 0, .interpreter_threads = 16,
     .thread_next = 8, .thread_interpreter = 16, .thread_id = 152, .thread_frame = 56,
     .c_frame_frame = 8, .frame_previous = 48, .frame_code = 32, .frame_instruction = 56,
     .frame_is_entry = 68, .frame_owner = 69, .frame_bytes = 72,
     .code_name = 128, .code_file = 112, .code_table = 136, .code_first_line = 72,
     .code_first_traceable = 168, .code_bytecode = 184,
     .frame_function = 0, .function_code = 48, .function_version = 128,
     .ascii_text = 48, .other_text = 72},
    {.minor = 12, .runtime_interpreters = 40, .interpreter_next = 0, .interpreter_threads = 72,
     .thread_next = 8, .thread_interpreter = 16, .thread_id = 136, .thread_frame = 56,
     .c_frame_frame = 0, .frame_previous = 8, .frame_code = 0, .frame_instruction = 56,
     .frame_owner = 70, .frame_bytes = 72,
     .code_name = 128, .code_file = 112, .code_table = 136, .code_first_line = 68,
     .code_version = 92, .code_first_traceable = 176, .code_bytecode = 192,
     .ascii_text = 40, .other_text = 56},
    {.minor = 13, .thread_next = 8, .thread_interpreter = 16, .thread_id = 152, .thread_frame = 72,
     .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 70,
     .frame_bytes = 72, .code_name = 128, .code_file = 112, .code_table = 136,
     .code_first_line = 68, .code_version = 92, .code_first_traceable = 184, .code_bytecode = 200,
     .ascii_text = 40, .other_text = 56},
    {.minor = 14, .thread_next = 8, .thread_interpreter = 16, .thread_id = 152, .thread_frame = 72,
     .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 74,
     .frame_bytes = 80, .code_name = 128, .code_file = 112, .code_table = 136,
     .code_first_line = 68, .code_version = 92, .code_first_traceable = 192, .code_bytecode = 208,
     .ascii_text = 40, .other_text = 56},
};
/* clang-format on */

_Static_assert(ARRAY_SIZE(layouts) == PYTHON_NEWEST - PYTHON_OLDEST + 1, "one for each version");

static u64 offset_at(struct bytes offsets, size_t place)
{
    offsets = bytes__from(offsets, place);
    return bytes__unsigned(&offsets, sizeof(u64));
}

/* These fields follow large private structures, which a patch release or a C library can change. */
static const char *take_offsets(struct bytes offsets, struct python_layout *layout)
{
    u64 interpreters = offset_at(offsets, OFFSETS_RUNTIME_INTERPRETERS);
    u64 next = offset_at(offsets, OFFSETS_INTERPRETER_NEXT);
    u64 threads = offset_at(offsets, OFFSETS_INTERPRETER_THREADS);

    if (bytes__left(&offsets) < PYTHON_OFFSETS_BYTES ||
        memcmp(offsets.at, OFFSETS_COOKIE, strlen(OFFSETS_COOKIE)) ||
        (interpreters | next | threads) > UINT16_MAX)
        return "does not describe its own structures";
    if (offset_at(offsets, OFFSETS_FREE_THREADED))
        return "is a free-threaded build";
    layout->runtime_interpreters = interpreters;
    layout->interpreter_next = next;
    layout->interpreter_threads = threads;
    return NULL;
}

const char *python_layout__find(unsigned minor, struct bytes offsets, struct python_layout *layout)
{
    if (minor < PYTHON_OLDEST || minor > PYTHON_NEWEST)
        return "is not one of 3.9 to 3.14";
    *layout = layouts[minor - PYTHON_OLDEST];
    return minor < PYTHON_FIRST_WITH_OFFSETS ? NULL : take_offsets(offsets, layout);
}
