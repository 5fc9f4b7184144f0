/*
 * How much of its frame generated code has built, where a fault or a sample has stopped it. The
 * few instructions that build and remove a frame are followed up to that place.
 */
#pragma once

#include "stacks/bytes.h"
#include "stacks/unwind.h"

#define PROLOGUE_WINDOW_BYTES 64
#define PROLOGUE_AHEAD_BYTES 4

struct stopped_code {
    struct bytes before; /* the code up to the instruction that is next to run */
    u64 since_entry;     /* how far that lies after the start of the prologue */
    bool past_prologue;  /* says the JVM */
    u64 frame_bytes;
};

/* For a frame that is whole. */
struct unwind_rule prologue__whole_rule(u64 frame_bytes);
/* For a compiled method. The rule's kind is UNWIND_NONE if the state of its frame is unknown. */
struct unwind_rule prologue__rule(const struct stopped_code *code);
/* For a stub that keeps a frame pointer, by the instruction that is next to run. */
struct unwind_rule prologue__stub_rule(const u8 next[PROLOGUE_AHEAD_BYTES]);
