/* Adds VTune's interval and counter files to a result. */
#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/units.h"
#include "formats/csv/sheet.h"
#include "formats/formats.h"
#include "result/records/imported.h"
#include "result/writer.h"

/* A custom collector starts before the collection and stops after it. */
#define SLACK_NS (10 * NS_PER_S)
/* A stamp this far from the collection is a mistake, even if others of its file are near. */
#define FARTHEST_NS (366 * 86400 * NS_PER_S)
#define HOST_MARKER "-hostname-"

struct file_import {
    const struct import_job *job;
    const char *path, *source;
    struct sheet sheet;
    struct clock_map clocks;
    bool other_host;
};

/* Host names match up to their first dot, since collectors write short and full ones. */
static int check_host(struct file_import *file)
{
    const char *marker = strcasestr(file->source, HOST_MARKER);
    const struct fact_record *host = session__fact(file->job->session, 0, "hostname");

    if (!marker || !host)
        return 0;
    const char *named = marker + strlen(HOST_MARKER);
    size_t length = strcspn(named, ". ");

    file->other_host =
        length && (length != strcspn(host->text, ".") || strncasecmp(named, host->text, length));
    if (file->other_host && file->sheet.clock != STAMP_UTC)
        return fail(-EINVAL,
                    "its name says that it is from the host '%.*s', but the result is from '%s'; "
                    "only UTC stamps hold between hosts",
                    (int)length, named, host->text);
    return 0;
}

static u64 last_stamp(const struct sheet *sheet, const struct entry *entry)
{
    return sheet__series(sheet, entry)->kind == IMPORTED_INTERVAL ? entry->end_stamp : entry->stamp;
}

static int refuse_time(const struct entry *entry, long double time_ns, s64 duration_ns)
{
    long double distance = time_ns < 0 ? -time_ns : time_ns - duration_ns;

    return fail(-ERANGE,
                "line %u: its time lies %s %s the collection: check the clock that the header "
                "names, the unit (nanoseconds), the time zone and the result",
                entry->line,
                distance > FARTHEST_NS ? "over a year" : units__duration((s64)distance).text,
                time_ns < 0 ? "before" : "after");
}

/* Data that misses the collection altogether is on another clock than its header says. */
static int check_times(const struct file_import *file)
{
    s64 duration_ns = session__end(file->job->session);
    long double first = INFINITY, last = -INFINITY;
    const struct entry *earliest = file->sheet.entries.items, *latest = earliest;
    size_t outside = 0;

    vec_each(entry, &file->sheet.entries) {
        long double begin = clock_map__place(&file->clocks, entry->stamp);
        long double end = clock_map__place(&file->clocks, last_stamp(&file->sheet, entry));

        if (begin < -FARTHEST_NS || end - duration_ns > FARTHEST_NS)
            return refuse_time(entry, begin < -FARTHEST_NS ? begin : end, duration_ns);
        earliest = begin < first ? entry : earliest;
        latest = end > last ? entry : latest;
        first = MIN(first, begin);
        last = MAX(last, end);
        outside += end < -SLACK_NS || begin > duration_ns + SLACK_NS;
    }
    if (last < -SLACK_NS)
        return refuse_time(latest, last, duration_ns);
    if (first > duration_ns + SLACK_NS)
        return refuse_time(earliest, first, duration_ns);
    if (outside)
        log__warn("%s: %s of its %s values lie outside the collection, where tracks do not reach",
                  file->path, units__count(outside).text,
                  units__count(file->sheet.entries.count).text);
    return 0;
}

/* The same for any order of the rows and any spelling of the file. */
static u64 digest_of(const struct sheet *sheet)
{
    u64 digest = 0;

    vec_each(entry, &sheet->entries) {
        const struct series *series = sheet__series(sheet, entry);
        u64 words[] = {hash_bytes(series->name, strlen(series->name)),
                       series->kind,
                       series->pid,
                       series->tid,
                       entry->stamp,
                       entry->end_stamp};

        digest += hash_bytes(words, sizeof(words));
    }
    return digest;
}

static int note_import(void *context, const void *record, u32 host UNUSED)
{
    return idmap__put(context, ((const struct import_record *)record)->digest) ? 0 : fail_memory();
}

static int by_series_and_time(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    if (a->series != b->series)
        return COMPARE(a->series, b->series);
    return a->stamp != b->stamp ? COMPARE(a->stamp, b->stamp) : COMPARE(a->line, b->line);
}

/* `next` is the following entry of the same series, or NULL. */
static struct imported_record make_record(const struct file_import *file, const struct entry *entry,
                                          const struct entry *next)
{
    const struct series *series = sheet__series(&file->sheet, entry);
    bool is_interval = series->kind == IMPORTED_INTERVAL;
    u64 end_stamp = is_interval ? entry->end_stamp : next ? next->stamp : entry->stamp;
    s64 time_ns = llroundl(clock_map__place(&file->clocks, entry->stamp));
    s64 end_ns = llroundl(clock_map__place(&file->clocks, end_stamp));
    bool rises = series->kind == IMPORTED_TOTAL && next && next->value >= entry->value;

    return (struct imported_record){
        .since_start_ns = time_ns,
        .duration_ns = MAX(end_ns - time_ns, 0),
        .kind = series->kind,
        .name = series->name,
        .source = file->source,
        .pid = file->other_host ? 0 : series->pid,
        .tid = file->other_host ? 0 : series->tid,
        .value = is_interval ? NAN : entry->value,
        .increase = rises ? next->value - entry->value : NAN,
    };
}

static int write_entries(struct file_import *file)
{
    struct sheet *sheet = &file->sheet;
    bool warned = false;
    int err = 0;

    vec_sort(&sheet->entries, by_series_and_time);
    for (size_t i = 0; !err && i < sheet->entries.count; i++) {
        const struct entry *entry = &sheet->entries.items[i];
        bool has_next = i + 1 < sheet->entries.count && entry[1].series == entry->series;
        struct imported_record record = make_record(file, entry, has_next ? entry + 1 : NULL);

        if (has_next && record.kind == IMPORTED_TOTAL && isnan(record.increase) && !warned) {
            log__warn("%s: line %u: the running total '%s' falls, so it has no rate there; if it "
                      "is no total, end its name in .INST",
                      file->path, entry[1].line, record.name);
            warned = true;
        }
        err = writer__add(file->job->writer, &imported_type, &record);
    }
    return err;
}

static void warn_of_guesses(const struct file_import *file)
{
    if (file->sheet.legacy_encoding)
        log__warn("%s is not UTF-8, so its names were read as Windows-1252", file->path);
    if (file->sheet.ignored_column)
        log__warn("%s: columns such as '%s' are not part of the format, and were left out",
                  file->path, file->sheet.ignored_column);
    if (file->other_host)
        log__warn("%s is from another host, so its pids and tids were left out", file->path);
}

static int add_sheet(struct file_import *file, struct idmap *digests)
{
    struct import_record record = {file->source, digest_of(&file->sheet)};

    if (idmap__find(digests, record.digest))
        return fail(-EEXIST, "the same data has been imported already, and would count twice");
    int err = idmap__put(digests, record.digest) ? check_host(file) : fail_memory();

    if (!err)
        err = clock_map__load(&file->clocks, file->job->session, file->sheet.clock);
    if (!err)
        err = check_times(file);
    if (err)
        return err;
    warn_of_guesses(file);
    err = write_entries(file);
    return err ? err : writer__add(file->job->writer, &import_type, &record);
}

static int refuse_container(const char head[static 4])
{
    if (!memcmp(head, "PK\3\4", 4) || !memcmp(head, "\xd0\xcf\x11\xe0", 4))
        return fail(-EINVAL, "it is a workbook or an archive: save the sheet as CSV");
    if (!memcmp(head, "\x1f\x8b", 2) || !memcmp(head, "\x28\xb5\x2f\xfd", 4))
        return fail(-EINVAL, "it is compressed: unpack it first");
    return 0;
}

static int read_sheet(struct file_import *file)
{
    FILE *stream = fopen(file->path, "re");
    char head[4] = "";
    int err = 0;

    if (!stream)
        return fail_errno("cannot open it");
    if (fread(head, 1, sizeof(head), stream)) {
        rewind(stream);
        err = refuse_container(head) ?: sheet__read(&file->sheet, stream, file->job->decimal_mark);
    }
    fclose(stream);
    return err;
}

static int run(const struct import_job *job)
{
    struct idmap digests = IDMAP(bool);
    int err = session__scan(job->session, &import_type, note_import, &digests);
    size_t earlier = digests.count;

    for (size_t i = 0; !err && i < job->path_count; i++) {
        struct file_import file = {job, job->paths[i], basename(job->paths[i])};

        err = read_sheet(&file);
        if (!err && file.sheet.entries.count)
            err = add_sheet(&file, &digests);
        else if (!err && job->path_count > 1)
            log__warn("%s has no rows of data", file.path);
        if (err)
            error__prefix("%s", file.path);
        sheet__free(&file.sheet);
        clock_map__free(&file.clocks);
    }
    if (!err && digests.count == earlier)
        err = fail(-EINVAL, "%s has no rows of data", job->paths[0]);
    idmap__free(&digests);
    return err;
}

const struct importer csv_importer = {
    .name = "CSV",
    .help = "VTune's interval and counter files",
    .run = run,
};
