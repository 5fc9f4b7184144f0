/* --parquet: the tables of each interval, in a folder that stays within a budget. */
#include "base/disk_budget.h"
#include "formats/parquet/budget.h"
#include "formats/parquet/recording.h"
#include "query/interval.h"

#define PATIENCE_NS (30 * NS_PER_S)

struct parquet_output {
    const struct interval_output *options;
    struct user owner;
    u64 used_bytes; /* at most, since others may take files away */
};

static int open_folder(const struct parquet_output *output, struct parquet_folder *folder)
{
    return parquet_folder__open(folder, output->options->path, true, output->owner);
}

static int open_output(const struct interval_output *options, struct user owner, void **state)
{
    struct parquet_output *output = *state = malloc(sizeof(*output));
    struct parquet_folder folder;

    if (!output)
        return fail_memory();
    /* What earlier runs left is measured after the first interval. */
    *output = (struct parquet_output){options, owner, options->budget_bytes};
    int err = open_folder(output, &folder) ?: parquet_folder__check(&folder);

    parquet_folder__close(&folder);
    return err;
}

static int keep_budget(struct parquet_output *output, const struct parquet_folder *folder,
                       const struct session *session)
{
    u64 budget_bytes = output->options->budget_bytes, kept_bytes;
    struct partition_name host;

    if (output->used_bytes < budget_bytes)
        return 0;
    int err =
        recording__name_host(session, 0, &host)
            ?: budget__enforce(folder, host.text, disk_budget__low_mark(budget_bytes), &kept_bytes);

    if (!err)
        output->used_bytes = kept_bytes;
    return err;
}

/* Opens the folder each time, as whatever sends the files on may take it away. */
static int write_tables(void *state, const struct interval *interval)
{
    struct parquet_output *output = state;
    struct parquet_folder folder;
    struct recording_export export = {&folder, .by_monitor = true, .waited_ns = PATIENCE_NS};
    int err = open_folder(output, &folder);

    if (err)
        return err;
    err = recording_export__run(&export, &(struct query){interval->session, FILTER_ALL}, 0);
    output->used_bytes += MIN(export.counts.disk_bytes, UINT64_MAX - output->used_bytes);
    err = keep_budget(output, &folder, interval->session) ?: err;
    parquet_folder__close(&folder);
    return err;
}

const struct interval_sink parquet_sink = {
    .option = "--parquet",
    .patience_ns = PATIENCE_NS,
    .open = open_output,
    .write = write_tables,
    .close = free,
    .marks_cuts = true,
};
