/*
 * A frame before it has a name. The tracker makes these, the symbolizer queues them, and frames.c
 * names each by its kind. One stack may mix kinds.
 */
#pragma once

#include <string.h>

#include "base/pool.h"
#include "result/records/definitions.h"
#include "stacks/binary.h"

enum raw_frame_kind {
    FRAME_IN_FILE,   /* the location is an offset in the binary's file */
    FRAME_GENERATED, /* an address in the process whose generated code the binary stands for */
    FRAME_IN_KERNEL, /* an address in the kernel; there is no binary */
    FRAME_NAMED, /* by a runtime: the location is a line or 0; the binary stands for the process */
};

/* A function of a runtime. It has to last only until its stack has gone to the symbolizer. */
struct frame_name {
    u64 key; /* from frame_name__key */
    enum language language;
    const char *function, *source, *module; /* "" where unknown */
};

struct raw_frame {
    enum raw_frame_kind kind;
    struct binary *binary; /* knows its name, and is held while the frame waits for it */
    u64 location;
    const struct frame_name *name; /* these two are for FRAME_NAMED */
    bool inlined;                  /* into the next frame */
};

static inline u64 frame_name__key(const struct frame_name *name)
{
    const char *texts[] = {name->function, name->source, name->module};
    u64 key = name->language;

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        key = hash_add(key, hash_bytes(texts[i], strlen(texts[i])));
    return key;
}

static inline u64 raw_frame__hash(const struct raw_frame *frame)
{
    u64 code = frame->kind == FRAME_NAMED ? hash_add(frame->name->key, frame->inlined)
               : frame->binary            ? frame->binary->key
                                          : 0;

    return hash_add(hash_add(frame->kind, code), frame->location);
}
