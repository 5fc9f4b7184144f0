/*
 * Writes a result with any number of made-up requests, for measuring how reading scales. It
 * resembles a run at 200,000 IOPS and depth 32 on two disks, with each CPU's records in batches.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/units.h"
#include "result/records/block.h"
#include "result/records/core.h"
#include "result/records/definitions.h"
#include "result/writer.h"

#define START_NS (1000 * NS_PER_S)
#define GAP_NS 5000
#define CPUS 4
#define BATCH 512ULL
#define FRAMES 5000
#define DEPTH 30
#define TASKS 16
#define FILES 200

/* Ids of each kind count from 1. */
static u64 pick(u64 seed, u64 count)
{
    return hash_add(hash_add(1, seed), 2) % count + 1;
}

static void define_names(struct writer *writer)
{
    char name[64];

    writer__add(writer, &disk_type, &(struct disk_record){1, "nvme0n1", .node = -1});
    writer__add(writer, &disk_type, &(struct disk_record){2, "sda", .node = -1});
    for (u32 id = 1; id <= TASKS; id++)
        writer__add(writer, &task_type,
                    &(struct task_record){id, 4000 + id, 4000 + id, TASK_TARGET, "synthetic",
                                          "worker", "/"});
    for (u32 id = 1; id <= FILES; id++) {
        snprintf(name, sizeof(name), "/data/table%03u.db", id);
        writer__add(writer, &file_type, &(struct file_record){id, name, .inode = id});
    }
    for (u32 id = 1; id <= FRAMES; id++) {
        snprintf(name, sizeof(name), "step_%u", id);
        writer__add(
            writer, &frame_type,
            &(struct frame_record){id, name, "/usr/bin/synthetic", 64ULL * id, "steps.c", id});
    }
}

static void define_origins(struct writer *writer, u64 count)
{
    for (u64 id = 1; id <= count; id++) {
        u64 frames[DEPTH];

        /* As in a real program, stacks differ more towards their inner ends. */
        for (u64 i = 0; i < DEPTH; i++)
            frames[i] = pick((id >> i / 2) * DEPTH + i, FRAMES);
        writer__add(writer, &stack_type, &(struct stack_record){id, {frames, DEPTH}});
        writer__add(writer, &origin_type,
                    &(struct origin_record){id, pick(id, TASKS), id, 0, pick(id + 1, FILES),
                                            id % 4 ? CAUSE_DIRECT : CAUSE_WRITEBACK, BASIS_EXACT});
    }
}

static struct request_record make_request(u64 number, u64 origins)
{
    u64 origin = pick(number, pick(number + 1, origins)), luck = pick(number + 2, 1ULL << 40);

    return (struct request_record){
        .time_ns = START_NS + (s64)(number * GAP_NS),
        .disk = luck % 16 ? 1 : 2,
        .sector = (luck >> 8) % (1 << 20) * 8,
        .bytes = luck % 7 ? 4096 : 4096 << (luck % 5),
        .flags = REQUEST_HAS_OFFSET,
        .op = origin % 4 ? OP_READ : OP_WRITE,
        .queue_ns = 1000 + (luck >> 4) % 2000,
        /* The chance of a wait falls with its length, up to 100 ms. */
        .device_ns = 80000 + (luck >> 12) % 120000 + 100 * NS_PER_MS / pick(number + 3, 1 << 17),
        .bios = 1,
        .cpu = number % CPUS,
        .submitter = pick(origin, TASKS),
        .origin = origin,
    };
}

static int synthesize(int dir_fd, u64 requests, u64 origins)
{
    struct writer *writer = NULL;
    int err = writer__open(dir_fd, WRITER_WHOLE, &writer);

    err = err ? err : writer__begin(writer, START_NS, START_NS);
    if (err)
        return writer__close(writer, err);
    record__text_fact(writer, "command", "synthetic");
    record__number_fact(writer, "block_tracing", 1);
    define_names(writer);
    define_origins(writer, origins);
    for (u64 first = 0; !err && first < requests; first += CPUS * BATCH) {
        for (u64 i = 0; !err && i < CPUS * BATCH; i++) {
            u64 number = first + i % BATCH * CPUS + i / BATCH;
            struct request_record request = make_request(number, origins);

            err = number < requests ? writer__add(writer, &request_type, &request) : 0;
        }
    }
    s64 end_ns = START_NS + (s64)(requests * GAP_NS) + 101 * NS_PER_MS;

    writer__add(writer, &mark_type, &(struct mark_record){end_ns, MARK_END, "it was made up"});
    return writer__close(writer, err);
}

int main(int argc, char **argv)
{
    s64 requests = 0, origins = 1000;

    if (argc < 3 || argc > 4) {
        fprintf(stderr, "usage: %s NEW-DIRECTORY REQUESTS [STACKS]\n", argv[0]);
        return 2;
    }
    int err = units__parse_integer(argv[2], 0, 1000000000000, &requests);

    if (!err && argc > 3)
        err = units__parse_integer(argv[3], 1, 100000000, &origins);
    int dir_fd = err || mkdir(argv[1], 0700) ? -1 : open(argv[1], O_RDONLY | O_DIRECTORY);

    if (!err)
        err = dir_fd < 0 ? fail_errno("cannot create %s", argv[1])
                         : synthesize(dir_fd, requests, origins);
    if (err)
        fprintf(stderr, "%s: %s\n", argv[0], error__text());
    return err ? 1 : 0;
}
