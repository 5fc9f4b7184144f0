/* The disks in the order in which the summary shows them. */
#pragma once

#include "diskio/report/totals.h"
#include "query/summary_text.h"

/* A disk that had requests, and the sum of its operations. */
struct ranked_disk {
    const struct disk_totals *totals;
    struct op_totals all;
    u64 target_ns; /* the latency of the targets' requests, plus 1 if they had any */
};

struct ranked_disks {
    disk_totals_list totals;
    VEC(struct ranked_disk) list; /* the targets' disks first, and then the busiest */
};

/* Free it after a failure too. */
int ranked_disks__find(const struct query *query, struct ranked_disks *disks);
void ranked_disks__free(struct ranked_disks *disks);
