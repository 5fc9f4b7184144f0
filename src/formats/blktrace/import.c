/* The importers of blktrace's files and of blkparse's text. */
#include <string.h>
#include <sys/stat.h>

#include "formats/blktrace/blktrace.h"
#include "formats/formats.h"

typedef int (*trace_reader)(struct blk_trace *trace, FILE *stream);

/* As blkparse does, takes sda.blktrace.0 to be about sda, if it holds one device. */
static void name_disk(struct blk_trace *trace, const char *path)
{
    const char *file = basename(path), *ending = strstr(file, ".blktrace.");
    char name[sizeof(trace->disks.items->name)];

    if (!ending || !trace->disks.items || !trace->file_disk || trace->file_has_others)
        return;
    snprintf(name, sizeof(name), "%.*s", (int)(ending - file), file);
    name[strcspn(name, "\n")] = '\0';
    vec_each(disk, &trace->disks) {
        if (!strcmp(disk->name, name))
            return;
    }
    memcpy(trace->disks.items[trace->file_disk - 1].name, name, strlen(name) + 1);
}

static int read_file(struct blk_trace *trace, const char *path, trace_reader read,
                     struct pool *files)
{
    FILE *stream = fopen(path, "re");
    size_t known = pool__count(files);
    struct stat status;

    if (!stream)
        return fail_errno("cannot open %s", path);
    int err = fstat(fileno(stream), &status) ? fail_errno("cannot read it") : 0;
    long number = err ? err : pool__add(files, (u64[]){status.st_dev, status.st_ino}, 16);

    trace->file_disk = 0;
    trace->file_has_others = false;
    err = number < 0               ? (int)number
          : (size_t)number < known ? fail(-EINVAL, "it is named twice, and would count twice")
                                   : read(trace, stream);
    fclose(stream);
    name_disk(trace, path);
    return err ? fail_within(err, "%s", path) : 0;
}

static int import(const struct import_job *job, trace_reader read)
{
    struct blk_trace trace = {0};
    struct pool files = {0};
    int err = 0;

    for (size_t i = 0; !err && i < job->path_count; i++)
        err = read_file(&trace, job->paths[i], read, &files);
    err = err ? err : blk_trace__write(&trace, job->writer);
    pool__free(&files);
    blk_trace__free(&trace);
    return err;
}

static int import_binary(const struct import_job *job)
{
    return import(job, blk_binary__read);
}

static int import_text(const struct import_job *job)
{
    return import(job, blk_text__read);
}

const struct importer blktrace_importer = {
    .name = "blktrace",
    .help = "the binary files of blktrace, or a dump of blkparse -d",
    .makes_result = true,
    .recognise = blk_binary__recognise,
    .run = import_binary,
};

const struct importer blkparse_importer = {
    .name = "blkparse",
    .help = "the text that blkparse prints by default",
    .makes_result = true,
    .recognise = blk_text__recognise,
    .run = import_text,
};
