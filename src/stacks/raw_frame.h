/*
 * A frame before it has a name. The tracker makes these, the symbolizer queues them, and frames.c
 * names each by its kind. One stack may mix kinds.
 */
#pragma once

#include "stacks/binary.h"

enum raw_frame_kind {
    FRAME_IN_FILE,   /* the location is an offset in the binary's file */
    FRAME_GENERATED, /* an address in the process whose generated code the binary stands for */
    FRAME_IN_KERNEL, /* an address in the kernel; there is no binary */
};

struct raw_frame {
    enum raw_frame_kind kind;
    struct binary *binary; /* knows its name, and is held while the frame waits for it */
    u64 location;
};

static inline u64 raw_frame__hash(const struct raw_frame *frame)
{
    return hash_add(hash_add(frame->kind, frame->binary ? frame->binary->key : 0), frame->location);
}
