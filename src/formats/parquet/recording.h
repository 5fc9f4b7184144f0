/* Writes the tables of one host's recording, for `export parquet` and for monitor. */
#pragma once

#include "formats/parquet/table_file.h"
#include "query/view.h"

#define PARQUET_SUFFIX ".parquet"

struct recording_export {
    const struct parquet_folder *folder;
    const char *tables; /* with commas; NULL for the usual ones that can apply the filter */
    bool by_monitor;
    s64 waited_ns; /* for how long after its last record the session took in late definitions */
    struct file_counts counts;
};

/* The name of the partitions that hold a host's rows. */
int recording__name_host(const struct session *session, u32 host, struct partition_name *name);
int recording_export__run(struct recording_export *export, const struct query *query, u32 host);
