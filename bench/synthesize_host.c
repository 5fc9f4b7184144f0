/*
 * Writes the result of one made-up host of a fleet, for measuring exports. Five services share two
 * disks at 2,000 requests a second. Arrivals, times, threads, stacks, files and the places of
 * random reads are all drawn by chance, since regular data would compress far better than real.
 */
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/idmap.h"
#include "base/units.h"
#include "result/records/block.h"
#include "result/records/core.h"
#include "result/records/definitions.h"
#include "result/writer.h"

#define START_NS (1000 * NS_PER_S)
#define START_WALL_NS (1772366400 * NS_PER_S) /* noon on 1 March 2026 */
#define MEAN_GAP_NS 500000
#define TICK_NS 16 /* to which requests are timed */
#define CPUS 16
#define DEPTH 24
#define MOST_FILES 2000
#define MOST_THREADS 16
#define EXTENT_BYTES (128ULL << 20)
#define DISK_BYTES (2ULL << 40)

struct service {
    const char *name;
    u32 share_pct, disk, threads, stacks, files;
    enum op op;
    enum cause cause;
    u32 least_bytes, sizes; /* each size is twice the one before */
    u64 file_bytes;         /* of random access; 0 for sequential */
};

static const struct service services[] = {
    {"database", 45, 1, 8, 40, 30, OP_READ, CAUSE_DIRECT, 8192, 1, 1ULL << 30},
    {"journal", 15, 1, 1, 4, 1, OP_WRITE, CAUSE_SYNC, 4096, 3},
    {"broker", 20, 2, 4, 6, 24, OP_WRITE, CAUSE_WRITEBACK, 16384, 5},
    {"analytics", 15, 2, 4, 12, 8, OP_READ, CAUSE_READAHEAD, 131072, 1},
    {"web", 5, 1, 4, 5, MOST_FILES, OP_READ, CAUSE_CACHE_MISS, 4096, 4, 4096},
};

struct host {
    struct writer *writer;
    u64 state;            /* of the generator */
    struct idmap origins; /* bool, by id */
    u64 ends[ARRAY_SIZE(services)][MOST_FILES];
    u16 cpus[ARRAY_SIZE(services)][MOST_THREADS];
};

static u64 draw(struct host *host)
{
    return hash_add(hash_add(0, host->state += 0x632be59bd9b4e019), 1);
}

/* Above 0, and up to 1. */
static double uniform(struct host *host)
{
    return ldexp((double)((draw(host) >> 11) + 1), -53);
}

static double log_normal(struct host *host, double median, double sigma)
{
    double radius = sqrt(-2 * log(uniform(host)));

    return median * exp(sigma * radius * cos(2 * M_PI * uniform(host)));
}

/* Below `count`, with a chance that falls as 1/n. */
static u32 zipf(struct host *host, u32 count)
{
    u32 number = (u32)pow(count + 1, uniform(host)) - 1;

    return MIN(number, count - 1);
}

static u64 ticks(double ns)
{
    return (u64)ns / TICK_NS * TICK_NS;
}

/* Each kind of definition numbers its own. */
static u64 id_of(u64 service, u64 number)
{
    return (service + 1) << 16 | number;
}

/* The same on every host. Stacks differ more towards their inner ends. */
static void define_stack(struct writer *writer, u32 service, u32 number)
{
    char function[64], module[64], source[64];
    u64 frames[DEPTH];

    snprintf(module, sizeof(module), "/usr/bin/%s", services[service].name);
    for (u32 depth = 0; depth < DEPTH; depth++) {
        u32 step = (number >> depth / 3) * DEPTH + depth;

        frames[depth] = id_of(service, step);
        snprintf(function, sizeof(function), "%s_step_%u", services[service].name, step);
        snprintf(source, sizeof(source), "/src/%s/part%u.c", services[service].name, step % 17);
        writer__add(writer, &frame_type,
                    &(struct frame_record){frames[depth], function, module, 64ULL * step, source,
                                           step + 10});
    }
    writer__add(writer, &stack_type,
                &(struct stack_record){id_of(service, number), {frames, DEPTH}});
}

static void define_service(struct host *host, u32 number)
{
    const struct service *service = &services[number];
    u32 pid = 1000 + draw(host) % 4000000;
    char text[96];

    snprintf(text, sizeof(text), "/system.slice/%s.service", service->name);
    for (u32 i = 0; i < service->threads; i++)
        writer__add(host->writer, &task_type,
                    &(struct task_record){id_of(number, i), pid, pid + i, TASK_TARGET,
                                          service->name, "worker", text});
    for (u32 i = 0; i < service->files; i++) {
        snprintf(text, sizeof(text), "/srv/%s/%08x.dat", service->name, (u32)draw(host));
        writer__add(host->writer, &file_type,
                    &(struct file_record){id_of(number, i), text, .inode = id_of(number, i)});
    }
    for (u32 i = 0; i < service->stacks; i++)
        define_stack(host->writer, number, i);
}

static u32 draw_service(struct host *host)
{
    u32 number = 0;

    for (u32 luck = draw(host) % 100; luck >= services[number].share_pct; number++)
        luck -= services[number].share_pct;
    return number;
}

static u64 sector_of(u64 file_id, u64 offset)
{
    u64 extent = hash_add(hash_add(1, file_id), offset / EXTENT_BYTES) % DISK_BYTES & ~4095ULL;

    return (extent + offset % EXTENT_BYTES) / SECTOR_BYTES;
}

static int add_request(struct host *host, s64 time_ns)
{
    u32 number = draw_service(host);
    const struct service *service = &services[number];
    u32 stack = zipf(host, service->stacks), file = zipf(host, service->files);
    u32 bytes = service->least_bytes << zipf(host, service->sizes);
    /* One thread reads or writes a file in order. */
    u32 thread = (service->file_bytes ? draw(host) : file) % service->threads;
    u64 *end = &host->ends[number][file];
    u64 offset = service->file_bytes ? draw(host) % service->file_bytes / bytes * bytes : *end;
    u64 origin = id_of(number, file) << 16 | stack << 8 | thread;
    bool *defined = idmap__put(&host->origins, origin);
    u16 *cpu = &host->cpus[number][thread];

    if (!defined)
        return fail_memory();
    if (!*defined)
        writer__add(host->writer, &origin_type,
                    &(struct origin_record){origin, id_of(number, thread), id_of(number, stack), 0,
                                            id_of(number, file), service->cause, BASIS_EXACT});
    *defined = true;
    *end = offset + bytes;
    *cpu = draw(host) % 50 ? *cpu : draw(host) % CPUS;
    struct request_record request = {
        .time_ns = time_ns,
        .disk = service->disk,
        .sector = sector_of(id_of(number, file), offset),
        .bytes = bytes,
        .flags = REQUEST_HAS_OFFSET,
        .op = service->op,
        .queue_ns = ticks(log_normal(host, 2000, 0.5)),
        .device_ns = ticks(log_normal(host, 90000 + bytes / 2.0, draw(host) % 100 ? 0.4 : 2)),
        .bios = 1,
        .cpu = *cpu,
        .submitter = id_of(number, thread),
        .origin = origin,
    };

    request.offset_base = (s64)(offset - request.sector * SECTOR_BYTES);
    return writer__add(host->writer, &request_type, &request);
}

static int synthesize(struct host *host, int dir_fd, u32 number, u64 requests)
{
    int err = writer__open(dir_fd, WRITER_WHOLE, &host->writer);
    s64 time_ns = START_NS;
    char name[32];

    err = err ? err : writer__begin(host->writer, START_NS, START_WALL_NS + number);
    if (err)
        return writer__close(host->writer, err);
    snprintf(name, sizeof(name), "host%03u", number);
    record__text_fact(host->writer, "hostname", name);
    record__number_fact(host->writer, "block_tracing", 1);
    writer__add(host->writer, &disk_type, &(struct disk_record){1, "nvme0n1", .node = -1});
    writer__add(host->writer, &disk_type, &(struct disk_record){2, "nvme1n1", .node = -1});
    for (u32 service = 0; service < ARRAY_SIZE(services); service++)
        define_service(host, service);
    for (u64 i = 0; !err && i < requests; i++)
        err = add_request(host, time_ns += (s64)ticks(-MEAN_GAP_NS * log(uniform(host))));
    writer__add(host->writer, &mark_type,
                &(struct mark_record){time_ns + NS_PER_S, MARK_END, "it was made up"});
    return writer__close(host->writer, err);
}

int main(int argc, char **argv)
{
    static struct host host = {.origins = {sizeof(bool)}};
    s64 number = 0, requests = 0;

    if (argc != 4) {
        fprintf(stderr, "usage: %s NEW-DIRECTORY HOST-NUMBER REQUESTS\n", argv[0]);
        return 2;
    }
    int err = units__parse_integer(argv[2], 0, 1000000, &number)
                  ?: units__parse_integer(argv[3], 0, 1000000000000, &requests);
    int dir_fd = err || mkdir(argv[1], 0700) ? -1 : open(argv[1], O_RDONLY | O_DIRECTORY);

    host.state = hash_add(1, number);
    if (!err)
        err = dir_fd < 0 ? fail_errno("cannot create %s", argv[1])
                         : synthesize(&host, dir_fd, number, requests);
    if (err)
        fprintf(stderr, "%s: %s\n", argv[0], error__text());
    return err ? 1 : 0;
}
