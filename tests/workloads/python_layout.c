/* Prints each offset that platio has for a version of CPython and its headers do not, and fails. */
#if __has_include(<Python.h>)
#define Py_BUILD_CORE 1
#define NDEBUG
#include <Python.h>
#include <stddef.h>

#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "stacks/python/layouts.h"

static struct python_layout layout;
static int failures;

#define SAME(ours, theirs)                                                                         \
    (failures += (ours) != (theirs) && printf("%s is %zu\n", #ours, (size_t)(theirs)))
#define FIELD(ours, type, field) SAME(layout.ours, offsetof(type, field))

static void find_layout(void)
{
#if PY_MINOR_VERSION >= 13
    _Py_DebugOffsets offsets = {
        .cookie = "xdebugpy",
        .runtime_state.interpreters_head = offsetof(_PyRuntimeState, interpreters.head),
        .interpreter_state.next = offsetof(PyInterpreterState, next),
        .interpreter_state.threads_head = offsetof(PyInterpreterState, threads.head),
    };
#else
    char offsets;
#endif

    failures +=
        !!python_layout__find(PY_MINOR_VERSION, bytes__of(&offsets, sizeof(offsets)), &layout);
}

static void check_frames(void)
{
#if PY_MINOR_VERSION < 11
    FIELD(interpreter_threads, PyInterpreterState, tstate_head);
    FIELD(thread_frame, PyThreadState, frame);
    FIELD(frame_previous, PyFrameObject, f_back);
    FIELD(frame_code, PyFrameObject, f_code);
    FIELD(frame_instruction, PyFrameObject, f_lasti);
#else
    FIELD(interpreter_threads, PyInterpreterState, threads.head);
    FIELD(frame_previous, _PyInterpreterFrame, previous);
    FIELD(frame_owner, _PyInterpreterFrame, owner);
    SAME(PYTHON_OWNER_GENERATOR, (int)FRAME_OWNED_BY_GENERATOR);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    FIELD(thread_frame, PyThreadState, cframe);
    FIELD(c_frame_frame, _PyCFrame, current_frame);
    FIELD(frame_code, _PyInterpreterFrame, f_code);
    FIELD(frame_instruction, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
    FIELD(thread_frame, PyThreadState, current_frame);
    FIELD(frame_code, _PyInterpreterFrame, f_executable);
    FIELD(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 11
    FIELD(frame_is_entry, _PyInterpreterFrame, is_entry);
    FIELD(frame_function, _PyInterpreterFrame, f_func);
    FIELD(function_code, PyFunctionObject, func_code);
    FIELD(function_version, PyFunctionObject, func_version);
#elif PY_MINOR_VERSION >= 14
    SAME(PYTHON_OWNER_EVALUATOR, (int)FRAME_OWNED_BY_INTERPRETER);
#elif PY_MINOR_VERSION >= 12
    SAME(PYTHON_OWNER_EVALUATOR, (int)FRAME_OWNED_BY_CSTACK);
#endif
}

static void check_code(void)
{
    FIELD(code_file, PyCodeObject, co_filename);
    FIELD(code_first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION < 10
    FIELD(code_table, PyCodeObject, co_lnotab);
#else
    FIELD(code_table, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION < 11
    FIELD(code_name, PyCodeObject, co_name);
#else
    FIELD(code_name, PyCodeObject, co_qualname);
    FIELD(code_first_traceable, PyCodeObject, _co_firsttraceable);
    FIELD(code_bytecode, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION >= 12
    FIELD(code_version, PyCodeObject, co_version);
#endif
    SAME(layout.ascii_text, sizeof(PyASCIIObject));
    SAME(layout.other_text, sizeof(PyCompactUnicodeObject));
}

int main(void)
{
    find_layout();
    FIELD(runtime_interpreters, _PyRuntimeState, interpreters.head);
    FIELD(interpreter_next, PyInterpreterState, next);
    FIELD(thread_next, PyThreadState, next);
    FIELD(thread_interpreter, PyThreadState, interp);
    FIELD(thread_id, PyThreadState, thread_id);
    check_frames();
    check_code();
    return failures != 0;
}
#endif
