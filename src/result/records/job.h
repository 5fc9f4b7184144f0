/* The ranks of a parallel job on one host. */
#pragma once

#include "result/record.h"

/* The fact that is equal for results that one running kernel recorded. */
#define BOOT_FACT "boot_id"

/* A process belongs to a rank from this time on: the rank's command, or a descendant of it. */
struct rank_process_record {
    s64 time_ns;
    u32 rank, pid;
};

/* The rank's command ended. `status` is as a shell reports it, or -1 if it is unknown. */
struct rank_exit_record {
    s64 time_ns;
    u32 rank;
    s32 status;
};

extern const struct record_type rank_process_type, rank_exit_type;
