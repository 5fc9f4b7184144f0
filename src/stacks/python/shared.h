/* What the two sides of the CPython walker agree on. */
#pragma once

#include "base/types.h"

#define PYTHON_MAX_FRAMES 256
#define PYTHON_PART_BYTES 4096
#define PYTHON_TABLE_PARTS 16 /* lines beyond these are unknown */

/* Where the fields are, in bytes from the start of their structures; 0 if a version lacks one. */
struct python_layout {
    u16 minor;
    u16 runtime_interpreters;
    u16 interpreter_next, interpreter_threads;
    u16 thread_next, thread_interpreter, thread_id;
    u16 thread_frame; /* in 3.11 and 3.12, that of the _PyCFrame that has the frame */
    u16 c_frame_frame;
    u16 frame_previous, frame_code, frame_instruction, frame_is_entry, frame_owner;
    u16 frame_bytes; /* enough for those */
    u16 code_name, code_file, code_table, code_first_line, code_version;
    u16 code_first_traceable, code_bytecode;
    u16 frame_function, function_code, function_version; /* only 3.11 has a use for these */
    u16 ascii_text, other_text;                          /* in a compact str */
};

struct python_process {
    u64 runtime, code_type; /* the addresses of _PyRuntime and PyCode_Type */
    struct python_layout layout;
};

enum python_owner {
    PYTHON_OWNER_GENERATOR = 1,
    PYTHON_OWNER_EVALUATOR = 3, /* from 3.12: a frame without code, below those of one C call */
};

/* STACK_EVENT_PYTHON_STACK has these, innermost first. Its id is their key. */
struct python_frame {
    u64 key; /* of its code; 0 if it has none */
    u64 code;
    s32 offset;   /* of its instruction, in bytes; negative before the first */
    u16 is_entry; /* it is the outermost that one call of the evaluator runs */
    u16 owner;
};

enum python_part_kind {
    PYTHON_NAME,
    PYTHON_FILE,
    PYTHON_TABLE,
    PYTHON_PART_KINDS,
};

/* STACK_EVENT_PYTHON_CODE has one of these, then its bytes. Its id is the code's key. */
struct python_part {
    u16 kind;
    u16 width;        /* of a character */
    u32 offset, size; /* of these bytes, among all of the object's */
    u32 is_last;
    s32 first_line, first_traceable;
};
