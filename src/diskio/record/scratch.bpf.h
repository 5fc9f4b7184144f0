/* Each program's working space, one for each CPU. */
#pragma once

#include "diskio/record/kernel.bpf.h"

/* A walk over the blocks of a write, which gives their dirtier those that have none. */
struct claim {
    u64 mapping, at, end;
    u64 folio_end; /* of the folio whose blocks are being claimed */
    u64 entry;     /* for those blocks; 0 until it is needed */
    u8 block_shift, basis;
    bool by_fault;
    bool has_dirtier; /* scratch->new_origin is that dirtier */
    bool was_clean;   /* the folio, until now */
    bool counted;     /* the folio's own entry counts all of it as dirty */
};

/* What dirtier_origin.bpf.h keeps from one run of a hook to the next. */
struct last_dirtier {
    u64 file_key; /* of the file in scratch->new_origin, or 0 */
    u64 id;       /* of the origin with that file and the rest of these, or 0 */
    u64 task, stack, kernel_stack;
    u8 basis;
};

/* The bytes of a file that btrfs compressed together. */
struct compressed_extent {
    u64 mapping, start;
    u32 bytes, done;
};

/* What the global functions of one program pass to each other. */
struct hook_scratch {
    struct origin_event new_origin; /* the origin being put together */
    bool target;                    /* whether that origin's task is a target */
    u64 root_fs;                    /* that task's fs_struct, if it is not the current task */
    u64 own_task;                   /* the current task's id, if that was found on the way */
    u64 dirty_run;                  /* of which that origin is the dirtier, or 0 */
    struct last_dirtier last_dirtier;

    u32 last_device;
    struct disk_state last_disk; /* spares the next bio a search */

    struct io io;
    struct bio *bio;
    u64 vectors;
    union {
        struct {
            u32 vector, vector_done, bytes_left; /* a place in a bio */
        };
        struct {
            u32 parent_vector, clone_vector, bytes_before_clone;
        };
    };
    u32 run_bytes; /* that share the origin which was found last */
    union {
        struct claim claim;
        struct compressed_extent extent;
    };
    u64 syncer, syncer_stack; /* the task that submits written data for a sync of its file, or 0 */
    u32 gathered_bytes;
    u64 lists; /* how many were made so far */
    struct origin_list_event gathered;
};

PROBE_MAP(scratch_areas, PERCPU_ARRAY, struct hook_scratch, HOOKS, 0);

INLINE struct hook_scratch *scratch_of(u32 hook)
{
    return map_at(&scratch_areas, hook);
}
