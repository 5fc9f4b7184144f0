/* HotSpot's compressed streams: line tables, and the scopes of compiled code. */
#pragma once

#include "base/vec.h"
#include "stacks/bytes.h"

#define STREAM_NUMBER_BYTES 5 /* at most */

/* A line begins at this bytecode index. */
struct java_line {
    u32 bci, line;
};

typedef VEC(struct java_line) java_lines;

/* `version` is the JVM's. */
u32 stream__number(struct bytes *bytes, u32 version);
/* Appends a method's lines. Fails if the table does not end within `bytes`. */
int stream__lines(struct bytes bytes, u32 version, java_lines *lines);
/* The line that the JVM gives for a bytecode index, or 0. */
u32 java_lines__find(const java_lines *lines, u32 bci);
