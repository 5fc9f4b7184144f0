/* Files for `platio import`. One that is taken gives a result that opens. */
#include <string.h>
#include <unistd.h>

#include "base/pool.h"
#include "formats/formats.h"
#include "fuzz.h"
#include "result/writer.h"

extern const struct importer csv_importer, sddf_importer, blktrace_importer, blkparse_importer;
extern const struct exporter sddf_exporter, blktrace_exporter;

static void begin_addition(struct import_job *job)
{
    const char *path = fuzz__path("imported");
    s64 start_ns, start_wall_ns;

    REQUIRE(!session__open(&path, 1, &job->session));
    reader__start(session__reader(job->session, 0), &start_ns, &start_wall_ns);
    REQUIRE(!writer__open(reader__dir_fd(session__reader(job->session, 0)), WRITER_WHOLE,
                          &job->writer));
    REQUIRE(!writer__begin(job->writer, start_ns, start_wall_ns));
}

/* A minute long, in which every clock runs from 5 s on; UTC from 2026-01-02 03:04:05. */
static void write_host_result(int dir_fd)
{
    const s64 start_ns = 5 * NS_PER_S, wall_ns = 1767323045 * NS_PER_S;
    struct writer *writer;

    REQUIRE(!writer__open(dir_fd, WRITER_LIVE, &writer) &&
            !writer__begin(writer, start_ns, wall_ns));
    for (s64 ns = 0; ns <= 60 * NS_PER_S; ns += 30 * NS_PER_S)
        writer__add(
            writer, &clocks_type,
            &(struct clocks_record){start_ns + ns, start_ns + ns, wall_ns + ns, start_ns + ns});
    REQUIRE(!writer__close(writer, 0));
}

static void import(const struct importer *importer, const u8 *bytes, size_t size)
{
    int dir_fd = fuzz__new_result("imported");
    char *path = strdup(fuzz__path("input"));
    struct import_job job = {(const char *[]){path}, 1};

    fuzz__write(path, bytes, size);
    if (importer->makes_result) {
        REQUIRE(!writer__open(dir_fd, WRITER_WHOLE, &job.writer));
    } else {
        write_host_result(dir_fd);
        begin_addition(&job);
    }
    if (importer->recognise)
        importer->recognise(bytes, size);
    error__set("%s", "");
    int err = importer->run(&job);

    err = writer__close(job.writer, MIN(err, 0));
    session__close(job.session);
    REQUIRE(!err || *error__text());
    fuzz__refusals += err != 0;
    if (!err) {
        REQUIRE(!session__open((const char *[]){fuzz__path("imported")}, 1, &job.session));
        session__close(job.session);
        fuzz__read_result("imported", hash_bytes(bytes, size));
    }
    free(path);
    close(dir_fd);
}

static void take_export(const struct exporter *exporter, seed_taker take)
{
    struct export_job job = {.query.filter = FILTER_ALL};

    fuzz__copy_stored_result("seed");
    REQUIRE(!session__open((const char *[]){fuzz__path("seed")}, 1, &job.query.session));
    job.stream = fopen(fuzz__path("export"), "w");
    REQUIRE(job.stream && !exporter->run(&job) && !fclose(job.stream));
    session__close(job.query.session);
    fuzz__take_file("export", take);
}

static void run_csv(const u8 *bytes, size_t size)
{
    import(&csv_importer, bytes, size);
}

static void run_sddf(const u8 *bytes, size_t size)
{
    import(&sddf_importer, bytes, size);
}

static void make_sddf_seeds(seed_taker take)
{
    take_export(&sddf_exporter, take);
}

static void run_blktrace(const u8 *bytes, size_t size)
{
    import(&blktrace_importer, bytes, size);
}

static void make_blktrace_seeds(seed_taker take)
{
    take_export(&blktrace_exporter, take);
}

/* Most mutations keep the length, and so the records' bounds. */
static size_t mutate_in_place(u8 *bytes, size_t size, size_t room, u32 luck, byte_mutator mutate)
{
    if (luck % 4 == 0 || size < 8)
        return mutate(bytes, size, room);
    mutate(bytes + luck / 4 % (size - 7), 8, 8);
    return size;
}

static void run_blkparse(const u8 *bytes, size_t size)
{
    import(&blkparse_importer, bytes, size);
}

const struct fuzz_target blktrace_target = {"blktrace", run_blktrace, make_blktrace_seeds,
                                            mutate_in_place};
const struct fuzz_target blkparse_target = {"blkparse", run_blkparse};
const struct fuzz_target csv_target = {"csv", run_csv};
const struct fuzz_target sddf_target = {"sddf", run_sddf, make_sddf_seeds};
