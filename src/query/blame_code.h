/* Whose code a frame is, as far as its names tell. docs/blame.md has the lists in words. */
#pragma once

#include "result/records/definitions.h"

/* In the order in which blame prefers them. */
enum code_kind {
    CODE_PREFERRED, /* by --own */
    CODE_OWN,
    CODE_UNNAMED,  /* the program's, without a symbol */
    CODE_IO_LAYER, /* a well-known program's wrappers of file calls */
    CODE_PACKAGE,  /* I/O middleware, or an installed package */
    CODE_STANDARD, /* the standard library of Python, Java or Node */
    CODE_RUNTIME,  /* that of a compiled language, or the kernel */
    CODE_SKIPPED,  /* by --skip */
};

/* From CODE_OWN to CODE_RUNTIME. */
enum code_kind frame__code_kind(const struct frame_record *frame);
/* Whether it is Python, Java or JavaScript. */
bool frame__is_managed(const struct frame_record *frame);
/* Whether it is native code of the interpreter or virtual machine that runs such frames. */
bool frame__is_engine(const struct frame_record *frame);
/* Whether its name says no more than a file call's does, as with write_all. */
bool frame__is_thin_wrapper(const struct frame_record *frame);
