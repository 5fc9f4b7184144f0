/*
 * Carries an origin down through device mapper and md. Their clones share the vectors of the
 * bio that they came from, so that parent leaves an entry under the address of its vectors.
 */
#pragma once

#include "diskio/record/inflight.bpf.h"

bool parents_exist = false;

GLOBAL int add_parent(u32 hook)
{
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch)
        return 0;
    u64 vectors = (u64)KREAD(scratch->bio, bi_io_vec);
    struct inflight_io *parent = inflight_find(vectors);

    /* Registered buffers and split bios can bring the same vectors to one disk twice. */
    if (parent && parent->parent_bio != (u64)scratch->bio) {
        if (parent->io.device == scratch->io.device)
            parent->io.state |= IO_CONTESTED;
        return 0;
    }
    if (!vectors || !scratch->io.part.bytes || !(parent = inflight_put(vectors)))
        return 0;
    parent->io = scratch->io;
    parent->io.state = IO_IS_PARENT;
    parent->io.first_vector = KREAD(scratch->bio, bi_iter.bi_idx);
    parent->io.first_vector_done = bio_vector_done(scratch->bio);
    parent->parent_bio = (u64)scratch->bio;
    if (!parents_exist)
        parents_exist = true;
    return 0;
}

INLINE void remove_parent(struct bio *bio)
{
    u64 vectors = (u64)KREAD(bio, bi_io_vec);
    struct inflight_io *parent = inflight_find(vectors);

    if (parent && parent->parent_bio == (u64)bio)
        inflight_retire(parent, vectors);
}

/* Adds one of the vectors between the parent's first and the clone's. */
GLOBAL int measure_vector(u32 hook)
{
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch || scratch->parent_vector >= scratch->clone_vector)
        return true;
    scratch->bytes_before_clone +=
        KREAD(vector_at(scratch->vectors, scratch->parent_vector), bv_len);
    scratch->parent_vector++;
    return false;
}

DEFINE_LOOP(measure_vectors, measure_vector, 32, 33)

/* Takes the origin of the stretch of a parent that `clone` covers. */
GLOBAL int inherit_through(u32 hook, u64 address)
{
    struct hook_scratch *scratch = scratch_of(hook);
    struct bio *clone = (void *)address;
    u64 vectors = (u64)KTRY(clone, bi_io_vec);
    const struct inflight_io *parent = inflight_find(vectors);

    if (!scratch || !parent || parent->io.state != IO_IS_PARENT ||
        parent->io.device == scratch->io.device || parent->io.op != scratch->io.op)
        return false;
    scratch->vectors = vectors;
    scratch->parent_vector = parent->io.first_vector;
    scratch->clone_vector = KREAD(clone, bi_iter.bi_idx);
    scratch->bytes_before_clone = bio_vector_done(clone) - parent->io.first_vector_done;
    measure_vectors(hook);
    u32 bytes = scratch->io.part.bytes, skip = scratch->bytes_before_clone;

    if (scratch->parent_vector != scratch->clone_vector ||
        (u64)skip + bytes > parent->io.part.bytes)
        return false;
    scratch->io.part = parent->io.part;
    scratch->io.flush_origin = parent->io.flush_origin;
    part_cut(&scratch->io.part, skip, bytes);
    return true;
}

INLINE bool inherit_origin(u32 hook, struct bio *bio)
{
    if (!parents_exist)
        return false;
    if (inherit_through(hook, (u64)bio))
        return true;
    /* dm-crypt writes copies. Its private data's second word is the bio that it encrypted. */
    return inherit_through(hook, kernel_try_load((u64)KREAD(bio, bi_private) + sizeof(u64), 8));
}
