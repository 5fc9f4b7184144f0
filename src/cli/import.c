#include "cli/import.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/suggest.h"
#include "base/user.h"
#include "cli/options.h"
#include "cli/output_options.h"
#include "formats/formats.h"
#include "result/directory.h"
#include "result/writer.h"

#define HEAD_SIZE 4096

/* Returns the number of bytes read. Importers open the file again, so it cannot be a pipe. */
static long read_head(const char *path, u8 head[HEAD_SIZE])
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    long size;

    if (fd < 0)
        return fail_errno("cannot open %s", path);
    if (!fstat(fd, &status) && !S_ISREG(status.st_mode))
        size = fail(-EINVAL, "%s is not a regular file", path);
    else if ((size = read(fd, head, HEAD_SIZE)) < 0)
        size = fail_errno("cannot read %s", path);
    close(fd);
    return size;
}

static const struct importer *recognise(const u8 *head, size_t size)
{
    const struct importer *fallback = NULL;

    for (const struct importer *const *importer = importer_table; *importer; importer++) {
        if (!(*importer)->recognise)
            fallback = *importer;
        else if ((*importer)->recognise(head, size))
            return *importer;
    }
    return fallback;
}

/* An empty file goes with the others: blktrace leaves one for each CPU that did no I/O. */
static int choose_importer(const char *const *paths, size_t count, const struct importer **chosen)
{
    const char *first = NULL;

    for (size_t i = 0; i < count; i++) {
        u8 head[HEAD_SIZE + 1] = {0};
        long size = read_head(paths[i], head);

        if (size < 0)
            return (int)size;
        if (!size)
            continue;
        const struct importer *importer = recognise(head, size);

        if (!importer)
            return fail(-EINVAL, "%s is in no format that platio reads", paths[i]);
        if (first && importer != *chosen)
            return fail(-EINVAL, "%s reads as %s, but %s as %s: import one kind at a time", first,
                        (*chosen)->name, paths[i], importer->name);
        first = first ? first : paths[i];
        *chosen = importer;
    }
    return first ? 0 : fail(-EINVAL, "%s is empty", paths[0]);
}

static int make_result(const struct importer *importer, const char *pattern, struct import_job *job)
{
    struct user user = user__invoking();
    struct result_dir dir;
    int err = result_dir__create(pattern, "import", user.uid, user.gid, &dir);

    if (err)
        return fail_within(err, "%s files make a new result", importer->name);
    err = writer__open(dir.fd, WRITER_WHOLE, &job->writer);
    if (!err)
        err = importer->run(job);
    err = writer__close(job->writer, MIN(err, 0));
    if (err) {
        result_dir__discard(&dir);
        return err;
    }
    log__info("the result is in %s", dir.path);
    result_dir__close(&dir);
    return 0;
}

static int add_segment(const struct importer *importer, struct import_job *job)
{
    struct result_dir dir;
    s64 start_ns, start_wall_ns;
    int err = result_dir__open(session__path(job->session, 0), user__invoking().uid, &dir);

    reader__start(session__reader(job->session, 0), &start_ns, &start_wall_ns);
    if (!err)
        err = writer__open(dir.fd, WRITER_WHOLE, &job->writer);
    if (!err)
        err = writer__begin(job->writer, start_ns, start_wall_ns);
    if (!err)
        err = importer->run(job);
    result_dir__close(&dir);
    return writer__close(job->writer, MIN(err, 0));
}

static int add_to_result(const struct importer *importer, const char *path, struct import_job *job)
{
    int err = session__open(&path, path ? 1 : 0, &job->session);

    if (err)
        return fail_within(err, "%s is taken for %s, which adds to an existing result",
                           job->paths[0], importer->name);
    err = add_segment(importer, job);
    if (!err)
        log__info("added %zu %s to %s", job->path_count, job->path_count == 1 ? "file" : "files",
                  session__path(job->session, 0));
    session__close(job->session);
    return err;
}

static int import_files(const char *result_dir, struct import_job job)
{
    const struct importer *importer = NULL;
    int err = choose_importer(job.paths, job.path_count, &importer);

    if (err)
        return err;
    return importer->makes_result ? make_result(importer, result_dir, &job)
                                  : add_to_result(importer, result_dir, &job);
}

int cli__import(const char *result_dir, const char *const *paths, size_t count)
{
    return count ? import_files(result_dir, (struct import_job){paths, count}) : 0;
}

struct import_settings {
    const char *result_dir;
    struct import_job job;
};

static int set_result_dir(void *settings, const char *value)
{
    struct import_settings *import = settings;

    if (import->result_dir)
        return fail(-EINVAL, "files go into one result only");
    import->result_dir = value;
    return 0;
}

static int set_decimal_mark(void *settings, const char *value)
{
    static const char *const names[] = {"point", "comma"};
    int choice = suggest__choice(value, names, ARRAY_SIZE(names));

    ((struct import_settings *)settings)->job.decimal_mark = choice ? ',' : '.';
    return MIN(choice, 0);
}

static const struct option_row import_options[] = {
    {"result-dir", 'r', "DIR",
     "the result that CSV is added to (default: the highest-numbered one here), or the one to "
     "make of a trace (default: r000import...)",
     set_result_dir},
    {"decimal-mark", 0, "point|comma", "how to read 1,234 or 1.234 where the CSV does not show it",
     set_decimal_mark},
    {"quiet", 'q', NULL, "print only warnings and errors", output_options__set_quiet},
    {0},
};

extern const struct command import_command;

static int run(int argc, char **argv)
{
    struct arguments arguments = {0};
    struct import_settings import = {0};
    int parsed = options__parse(&import_command, argc, argv, (void *[]){&import}, &arguments);

    if (!parsed)
        parsed = arguments__limit_words(&arguments, SIZE_MAX);
    if (!parsed && !arguments.words.count)
        parsed = fail(-EINVAL, "name the files to import");
    import.job.paths = (const char *const *)arguments.words.items;
    import.job.path_count = arguments.words.count;
    int status = parsed ? command__parse_status(&import_command, parsed)
                        : command__finish(import_files(import.result_dir, import.job));

    vec_free(&arguments.words);
    return status;
}

const struct command import_command = {
    .name = "import",
    .usage = "FILE... [-r DIR]",
    .help = "add CSV data to a result, or make a result of a trace",
    .examples = "platio import phases.csv counters.csv -r r000diskio\n"
                "platio import sda.blktrace.* -r old-trace\n",
    .options = {import_options},
    .run = run,
};
