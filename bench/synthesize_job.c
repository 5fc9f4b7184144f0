/*
 * Writes a made-up result of a job with any number of processes, files and requests, for measuring
 * how diagnosis scales. Sixteen processes run at a time. Each request is one small direct call that
 * its thread waits for, and the disk stalls once, half-way.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/units.h"
#include "result/records/block.h"
#include "result/records/calls.h"
#include "result/records/core.h"
#include "result/records/definitions.h"
#include "result/records/waits.h"
#include "result/writer.h"

#define START_NS (1000 * NS_PER_S)
#define LANES 16
#define CALLS_PER_VISIT 4
#define CALL_NS (600 * 1000LL)
#define COMPUTE_NS (400 * 1000LL)
#define STALL_NS (500 * NS_PER_MS)
#define BLOCK 4096
#define STACKS 64
#define DEPTH 8
#define DEVICE (259 << 20)

struct job {
    struct writer *writer;
    u64 processes, files, visits;
};

/* A few calls of one process on one file. Its id is that of its origin too. */
struct visit {
    u64 id, task, stack, file;
    bool writes;
    s64 time_ns;
    u64 first_call_ns;
};

static int define_names(const struct job *job)
{
    struct writer *writer = job->writer;
    char name[64];
    int err = writer__add(writer, &disk_type,
                          &(struct disk_record){1, "nvme0n1", .device = DEVICE, .node = -1});

    for (u32 id = 1; !err && id <= job->processes; id++)
        err = writer__add(
            writer, &task_type,
            &(struct task_record){id, 4000 + id, 4000 + id, TASK_TARGET, "worker", "worker", "/"});
    for (u32 id = 1; !err && id <= job->files; id++) {
        snprintf(name, sizeof(name), "/data/shard%03u/part%07u.db", id / 1000, id);
        err = writer__add(writer, &file_type,
                          &(struct file_record){id, name, .device = DEVICE, .inode = id});
    }
    for (u32 id = 1; !err && id < STACKS + DEPTH; id++) {
        snprintf(name, sizeof(name), "step_%u", id);
        err = writer__add(
            writer, &frame_type,
            &(struct frame_record){id, name, "/usr/bin/worker", 64ULL * id, "steps.c", id});
    }
    for (u64 id = 1; !err && id <= STACKS; id++) {
        u64 frames[DEPTH];

        for (u64 i = 0; i < DEPTH; i++)
            frames[i] = id + i;
        err = writer__add(writer, &stack_type, &(struct stack_record){id, {frames, DEPTH}});
    }
    return err;
}

static int add_call(struct writer *writer, const struct visit *visit, u64 number, s64 time_ns,
                    u64 duration_ns)
{
    u64 sector = (visit->file * CALLS_PER_VISIT + number) * (BLOCK / SECTOR_BYTES);
    const struct call_record call = {
        .time_ns = time_ns,
        .duration_ns = duration_ns,
        .task = visit->task,
        .stack = visit->stack,
        .file = visit->file,
        .offset = number * BLOCK,
        .size = BLOCK,
        .result = BLOCK,
        .flags = CALL_DIRECT | CALL_ON_DEVICE | CALL_HAS_OFFSET | CALL_REACHED_DEVICE,
        .call = visit->writes ? CALL_WRITE : CALL_READ,
    };
    const struct request_record request = {
        .time_ns = time_ns + 2000,
        .disk = 1,
        .sector = sector,
        .bytes = BLOCK,
        .flags = REQUEST_HAS_OFFSET | REQUEST_SYNC,
        .op = visit->writes ? OP_WRITE : OP_READ,
        .queue_ns = 1000,
        .device_ns = duration_ns - 6000,
        .bios = 1,
        .submitter = visit->task,
        .origin = visit->id,
        .offset_base = (s64)(call.offset - sector * SECTOR_BYTES),
    };
    const struct wait_record wait = {
        .time_ns = time_ns + 4000,
        .duration_ns = duration_ns - 6000,
        .task = visit->task,
        .stack = visit->stack,
        .kind = visit->writes ? WAIT_WRITE : WAIT_READ,
        .flags = WAIT_HAS_SECTOR,
        .sector = sector,
    };
    int err = writer__add(writer, &call_type, &call);

    err = err ? err : writer__add(writer, &request_type, &request);
    return err ? err : writer__add(writer, &wait_type, &wait);
}

static u64 calls_ns(const struct visit *visit)
{
    return visit->first_call_ns + (CALLS_PER_VISIT - 1) * CALL_NS;
}

static u64 visit_ns(const struct visit *visit)
{
    return calls_ns(visit) + CALLS_PER_VISIT * COMPUTE_NS;
}

static int add_totals(struct writer *writer, const struct visit *visit)
{
    const struct call_total_record calls = {
        .time_ns = visit->time_ns,
        .span_ns = visit_ns(visit) - COMPUTE_NS,
        .task = visit->task,
        .stack = visit->stack,
        .file = visit->file,
        .call = visit->writes ? CALL_WRITE : CALL_READ,
        .flags = CALL_DIRECT | CALL_ON_DEVICE,
        .sums = {.count = CALLS_PER_VISIT,
                 .bytes = (u64)CALLS_PER_VISIT * BLOCK,
                 .duration_ns = calls_ns(visit),
                 .max_ns = visit->first_call_ns,
                 .device_calls = CALLS_PER_VISIT,
                 .sequential = CALLS_PER_VISIT - 1,
                 .aligned = CALLS_PER_VISIT,
                 .high = (u64)CALLS_PER_VISIT * BLOCK},
    };
    const struct wait_total_record waits = {
        .time_ns = visit->time_ns,
        .duration_ns = calls.span_ns,
        .task = visit->task,
        .stack = visit->stack,
        .kind = visit->writes ? WAIT_WRITE : WAIT_READ,
        .count = CALLS_PER_VISIT,
        .wait_ns = calls_ns(visit) - CALLS_PER_VISIT * 6000ULL,
        .max_ns = visit->first_call_ns - 6000,
    };
    const struct thread_span_record span = {
        .time_ns = visit->time_ns,
        .duration_ns = visit_ns(visit),
        .task = visit->task,
        .running_ns = visit_ns(visit) - waits.wait_ns,
        .iowait_ns = waits.wait_ns,
    };
    int err = writer__add(writer, &call_total_type, &calls);

    err = err ? err : writer__add(writer, &wait_total_type, &waits);
    return err ? err : writer__add(writer, &thread_span_type, &span);
}

static int add_visit(struct writer *writer, const struct visit *visit)
{
    s64 time_ns = visit->time_ns;
    int err = writer__add(writer, &origin_type,
                          &(struct origin_record){visit->id, visit->task, visit->stack, 0,
                                                  visit->file, CAUSE_DIRECT, BASIS_EXACT});

    for (u64 i = 0; !err && i < CALLS_PER_VISIT; i++) {
        u64 duration_ns = i ? CALL_NS : visit->first_call_ns;

        err = add_call(writer, visit, i, time_ns, duration_ns);
        time_ns += (s64)duration_ns + COMPUTE_NS;
    }
    return err ? err : add_totals(writer, visit);
}

static int add_run(const struct job *job)
{
    u64 rounds = job->visits / LANES, generations = job->processes / LANES;
    s64 time_ns = START_NS;
    int err = 0;

    for (u64 round = 0; !err && round < rounds; round++) {
        struct visit visit = {.first_call_ns = round == rounds / 2 ? STALL_NS : CALL_NS};

        for (u64 lane = 0; !err && lane < LANES; lane++) {
            visit.id = round * LANES + lane + 1;
            visit.task = round * generations / rounds * LANES + lane + 1;
            visit.file = visit.id % job->files + 1;
            visit.stack = visit.id % STACKS + 1;
            visit.writes = visit.stack % 4 == 0;
            visit.time_ns = time_ns + (s64)lane * 1000;
            err = add_visit(job->writer, &visit);
        }
        time_ns += (s64)visit_ns(&visit);
    }
    return err ? err
               : writer__add(
                     job->writer, &mark_type,
                     &(struct mark_record){time_ns + NS_PER_MS, MARK_END, "it was made up"});
}

static int synthesize(int dir_fd, struct job *job)
{
    int err = writer__open(dir_fd, WRITER_WHOLE, &job->writer);

    err = err ? err : writer__begin(job->writer, START_NS, START_NS);
    if (err)
        return writer__close(job->writer, err);
    record__text_fact(job->writer, "command", "worker");
    record__text_fact(job->writer, CALLS_FACT, "summary");
    record__number_fact(job->writer, "block_tracing", 1);
    record__number_fact(job->writer, "cpus", LANES);
    err = define_names(job);
    return writer__close(job->writer, err ? err : add_run(job));
}

int main(int argc, char **argv)
{
    s64 processes = 0, files = 0, requests = 0;

    if (argc != 5) {
        fprintf(stderr, "usage: %s NEW-DIRECTORY PROCESSES FILES REQUESTS\n", argv[0]);
        return 2;
    }
    int err = units__parse_integer(argv[2], LANES, 4000000, &processes);

    err = err ? err : units__parse_integer(argv[3], 1, 100000000, &files);
    err = err ? err
              : units__parse_integer(argv[4], CALLS_PER_VISIT * MAX(processes, files), 10000000000,
                                     &requests);
    int dir_fd = err || mkdir(argv[1], 0700) ? -1 : open(argv[1], O_RDONLY | O_DIRECTORY);
    struct job job = {NULL, processes, files, requests / CALLS_PER_VISIT};

    if (!err)
        err = dir_fd < 0 ? fail_errno("cannot create %s", argv[1]) : synthesize(dir_fd, &job);
    if (err)
        fprintf(stderr, "%s: %s\n", argv[0], error__text());
    return err ? 1 : 0;
}
