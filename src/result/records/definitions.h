/*
 * Definitions give a meaning to the ids in other records. One may come before or after its uses,
 * or be lost; and one thing may be defined under several ids. The last one of an id holds.
 */
#pragma once

#include "result/record.h"

enum task_flags {
    TASK_TARGET = 1,
    TASK_KERNEL = 2,    /* a kernel thread */
    TASK_OWN = 4,       /* platio itself */
    TASK_IO_THREAD = 8, /* an io_uring worker or polling thread: it has no user stack */
    TASK_32_BIT = 16,
    TASK_IMPORTED = 32, /* from a trace that has neither targets nor stacks */
};

/* A thread, with the names that it had at the time. Ids are 0 outside platio's PID namespace. */
struct task_record {
    u64 id;
    u32 pid, tid, flags;
    const char *process, *thread, *cgroup;
    const char *title; /* what a target called itself in argv[0]; "" if that is unknown */
    const char *container, *pod, *namespace; /* each "" outside one */
};

enum file_flags {
    FILE_DELETED = 1,
    FILE_PATH_CUT = 2, /* the start of the path is unknown */
    FILE_BLOCK_DEVICE = 4,
    FILE_LOCAL = 8, /* its file system is of a kind that hosts cannot share */
};

/* A file under one of its names. `device` (major << 20 | minor) and `inode` identify it. */
struct file_record {
    u64 id;
    const char *path;
    u32 device, flags;
    u64 inode;
};

enum language {
    LANGUAGE_NATIVE = 0, /* machine code, and generated code that a perf map names */
    LANGUAGE_PYTHON = 1,
    LANGUAGE_JAVA = 2,
};

/* One function of a stack. Code that was inlined has a frame for each function at its address. */
struct frame_record {
    u64 id;
    const char *function; /* demangled; "" where no symbol covers the address */
    const char *module;   /* a path, "[kernel]", "[vdso]"...; "" outside every known mapping */
    u64 address;          /* as the module was linked; 0 in the kernel, to keep its layout secret */
    const char *source;
    u32 line;
    u8 inlined; /* into the next frame */
    u8 language;
};

enum stack_end {
    STACK_COMPLETE = 0, /* it reaches the start of its thread */
    STACK_TOO_DEEP = 1,
    STACK_NO_UNWIND_INFO = 2,
    STACK_UNREADABLE = 3,
    STACK_UNKNOWN_CODE = 4,
    STACK_SHED = 5, /* given up under load */
    STACK_32_BIT = 6,
    STACK_UNKNOWN_RUNTIME = 7, /* it lacks the frames of an interpreter or a virtual machine */
};

struct stack_record {
    u64 id;
    struct list frames; /* innermost first */
    u8 end;
};

/* A line of source text near a frame. */
struct source_record {
    const char *path;
    u32 line;
    const char *text;
};

extern const struct record_type task_type, file_type, frame_type, stack_type, source_type;
