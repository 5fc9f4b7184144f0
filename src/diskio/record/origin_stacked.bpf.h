/*
 * Carries an origin down through device mapper and md. Their clones share the vectors of the
 * bio that they came from, so that bio leaves a root under the address of its vectors.
 */
#pragma once

#include "diskio/record/scratch.bpf.h"

bool roots_exist = false;

/* A root keeps its bio's first vector and the bytes done in it where a bio keeps its times. */
#define ROOT_VECTOR(io) ((io)->allocated_ns)
#define ROOT_VECTOR_DONE(io) ((io)->issued_ns)

GLOBAL int add_root(u32 hook)
{
    struct work *work = work_of(hook);

    if (!work)
        return 0;
    u64 vectors = (u64)KREAD(work->bio, bi_io_vec);
    struct flight *root = flight_find(vectors);

    /* Registered buffers and split bios can bring the same vectors to one disk twice. */
    if (root && root->owner != (u64)work->bio) {
        if (root->io.device == work->io.device)
            root->io.state |= IO_CONTESTED;
        return 0;
    }
    if (!vectors || !work->io.part.bytes || !(root = flight_put(vectors)))
        return 0;
    root->io = work->io;
    root->io.state = IO_IS_ROOT;
    ROOT_VECTOR(&root->io) = KREAD(work->bio, bi_iter.bi_idx);
    ROOT_VECTOR_DONE(&root->io) = bio_vector_done(work->bio);
    root->owner = (u64)work->bio;
    if (!roots_exist)
        roots_exist = true;
    return 0;
}

INLINE void remove_root(struct bio *bio)
{
    u64 vectors = (u64)KREAD(bio, bi_io_vec);
    const struct flight *root = flight_find(vectors);

    if (root && root->owner == (u64)bio)
        flight_remove(vectors);
}

/* Adds up the vectors from work->vector to work->vector_done, into work->bytes_left. */
GLOBAL int measure_vector(u32 hook)
{
    struct work *work = work_of(hook);

    if (!work || work->vector >= work->vector_done)
        return true;
    work->bytes_left += KREAD(vector_at(work->vectors, work->vector), bv_len);
    work->vector++;
    return false;
}

DEFINE_LOOP(measure_vectors, measure_vector, 32, 33)

/* Takes the origin of the stretch of a root that `clone` covers. */
GLOBAL int inherit_through(u32 hook, u64 address)
{
    struct work *work = work_of(hook);
    struct bio *clone = (void *)address;
    u64 vectors = (u64)KTRY(clone, bi_io_vec);
    const struct flight *root = flight_find(vectors);

    if (!work || !root || root->io.state != IO_IS_ROOT || root->io.device == work->io.device ||
        root->io.op != work->io.op)
        return false;
    work->vectors = vectors;
    work->vector = ROOT_VECTOR(&root->io);
    work->vector_done = KREAD(clone, bi_iter.bi_idx);
    work->bytes_left = bio_vector_done(clone) - ROOT_VECTOR_DONE(&root->io);
    measure_vectors(hook);
    u32 bytes = work->io.part.bytes, skip = work->bytes_left;

    if (work->vector != work->vector_done || (u64)skip + bytes > root->io.part.bytes)
        return false;
    work->io.part = root->io.part;
    work->io.flush_origin = root->io.flush_origin;
    part_cut(&work->io.part, skip, bytes);
    return true;
}

INLINE bool inherit_origin(u32 hook, struct bio *bio)
{
    if (!roots_exist)
        return false;
    if (inherit_through(hook, (u64)bio))
        return true;
    /* dm-crypt writes copies. Its private data's second word is the bio that it encrypted. */
    return inherit_through(hook, kernel_try_load((u64)KREAD(bio, bi_private) + sizeof(u64), 8));
}
