/* A compiled method, and the methods that were inlined at a place in it. */
#pragma once

#include "stacks/hotspot/code_cache.h"

#define MAX_SCOPES 128

struct nmethod {
    u64 method;
    u64 id_at;
    u64 code, entry; /* the frame is built from the entry on */
    u64 frame_complete, stubs;
    bool on_stack_replacement;
    u64 deopt_handlers[2]; /* a frame that has been deoptimized returns to one of these */
    u64 original_pc_at;    /* and keeps its return address here, from its sp */
    struct {
        u64 start, end;
    } pcs, scopes, metadata;
};

struct java_scope {
    u64 method;
    u32 bci;
};

bool nmethod__read(struct vm *vm, const struct blob *blob, struct nmethod *nmethod);
/*
 * The first place at or after `pc` that the compiler has described, or 0. Such a place is the end
 * of an instruction: of a call, or with -XX:+DebugNonSafepoints of others too.
 */
u64 nmethod__next_described(struct vm *vm, const struct nmethod *nmethod, u64 pc, u64 *scope);
/* The last at or before `pc`; or else the entry, or the start of the code. */
u64 nmethod__last_described(struct vm *vm, const struct nmethod *nmethod, u64 pc);
/* Fills in the scopes from that one outwards. Returns their number, or 0 if they make no sense. */
size_t nmethod__scopes(struct vm *vm, const struct nmethod *nmethod, u64 scope,
                       struct java_scope scopes[MAX_SCOPES]);
