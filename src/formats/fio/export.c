/*
 * Writes requests as a fio replay log, version 3. It names a scratch file for each disk and never
 * the disk, which a replay of its writes would destroy. All files of a remote mount share one.
 */
#include <ctype.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/units.h"
#include "formats/exporting.h"
#include "query/table.h"

#define COLUMNS "time_ns,device,disk_slot,counted,op_number,sector,bytes,offset"
enum {
    TIME,
    DEVICE,
    DISK_SLOT,
    COUNTED,
    OP,
    SECTOR,
    BYTES,
    OFFSET
};

struct scratch_file {
    char name[80];
    u64 size;
};

struct replay {
    FILE *stream;
    struct buffer out;
    struct scratch_file *files; /* by disk slot */
    s64 first_ns;
    u64 time_us, written, skipped;
};

static void open_file(struct replay *replay, struct scratch_file *file, const char *device)
{
    snprintf(file->name, sizeof(file->name), "replay-%.64s", device ?: "unknown");
    for (char *at = file->name; *at; at++)
        *at = (char)(isascii(*at) && (isalnum(*at) || *at == '-') ? *at : '_');
    buffer__printf(&replay->out, "%llu %s add\n%llu %s open\n", replay->time_us, file->name,
                   replay->time_us, file->name);
}

static int add_request(void *context, const struct cell *row)
{
    /* fio can trim only a block device, and stops at the first trim of a file. */
    static const char *const actions[OP_COUNT] = {
        [OP_READ] = "read", [OP_WRITE] = "write", [OP_FLUSH] = "datasync"};
    struct replay *replay = context;
    struct scratch_file *file = &replay->files[row[DISK_SLOT].number];
    bool placed = row[SECTOR].kind || row[OFFSET].kind;
    u64 offset =
        row[SECTOR].kind ? (u64)row[SECTOR].number * SECTOR_BYTES : (u64)row[OFFSET].number;

    if (!row[COUNTED].number)
        return 0;
    if (!actions[row[OP].number] ||
        ((!row[BYTES].number || !placed) && row[OP].number != OP_FLUSH)) {
        replay->skipped++;
        return 0;
    }
    if (!replay->written++)
        replay->first_ns = row[TIME].number;
    replay->time_us = (u64)(row[TIME].number - replay->first_ns) / NS_PER_US;
    if (!*file->name)
        open_file(replay, file, row[DEVICE].text);
    file->size = MAX(file->size, offset + row[BYTES].number);
    buffer__printf(&replay->out, "%llu %s %s %llu %lld\n", replay->time_us, file->name,
                   actions[row[OP].number], offset, row[BYTES].number);
    return buffer__flush(&replay->out, replay->stream);
}

static int export_fio(const struct export_job *job)
{
    size_t slots = session__disk_count(job->query.session) + 1;
    struct replay replay = {job->stream, .files = calloc(slots, sizeof(struct scratch_file))};
    int err = replay.files ? export_job__check_requests(job, "fio") : fail_memory();

    buffer__add_text(&replay.out, "fio version 3 iolog\n");
    err = err ? err : view__each("requests", COLUMNS, &job->query, add_request, &replay);
    for (size_t i = 0; !err && i < slots; i++) {
        const struct scratch_file *file = &replay.files[i];

        if (!*file->name)
            continue;
        buffer__printf(&replay.out, "%llu %s close\n", replay.time_us, file->name);
        log__info("the replay needs a scratch file %s of %llu bytes", file->name, file->size);
    }
    err = err ? err : buffer__flush(&replay.out, job->stream);
    if (!err && replay.skipped)
        log__warn("left out %s requests, such as discards, that fio cannot make on a file",
                  units__count(replay.skipped).text);
    buffer__free(&replay.out);
    free(replay.files);
    return err ? err : export_job__warn_of_losses(job);
}

const struct exporter fio_exporter = {
    .name = "fio",
    .help = "block requests, as a log that fio replays on scratch files",
    .run = export_fio,
};
