/* Replays kernel events into the recorder, in any order and with some missing. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#undef fail /* base/error.h has its own */

#include "diskio/record/recorder.h"
#include "result/reader.h"
#include "result/writer.h"

#define VOLUME (7 << 20)
#define PAGE 4096
#define MOST 256
#define MS ((u64)NS_PER_MS)

struct replay {
    char path[32];
    struct writer *writer;
    struct recorder recorder;
    struct request_record requests[MOST];
    u64 bytes[MOST][8]; /* of each request, by the origin's task, or by an origin id below 8 */
    size_t count, empty_writes;
    struct idmap tasks; /* of origins */
};

static u64 any_disk(UNUSED void *context, u32 device)
{
    return device;
}

static struct replay *begin(void)
{
    struct replay *replay = calloc(1, sizeof(*replay));

    strcpy(replay->path, "/tmp/platio-replay-XXXXXX");
    int fd = open(mkdtemp(replay->path), O_DIRECTORY);

    assert_int_equal(writer__open(fd, WRITER_LIVE, &replay->writer), 0);
    assert_int_equal(writer__begin(replay->writer, 0, 0), 0);
    close(fd);
    recorder__init(&replay->recorder, replay->writer, any_disk, NULL);
    replay->tasks = IDMAP(u64);
    return replay;
}

static int take_origin(void *context, const void *record)
{
    const struct origin_record *origin = record;

    *(u64 *)idmap__put(&((struct replay *)context)->tasks, origin->id) = origin->task;
    return 0;
}

static int take_unrecorded(void *context, const void *record)
{
    const struct unrecorded_record *unrecorded = record;

    ((struct replay *)context)->empty_writes += unrecorded->empty_writes;
    return 0;
}

static int take_request(void *context, const void *record)
{
    struct replay *replay = context;
    const struct request_record *request = record;

    for (size_t i = 0; i < MAX(request->part_origins.count, 1); i++) {
        u64 origin = request->part_origins.count ? request->part_origins.items[i] : request->origin;
        const u64 *task = idmap__find(&replay->tasks, origin);

        replay->bytes[replay->count][task ? *task : origin] +=
            request->part_bytes.count ? request->part_bytes.items[i] : request->bytes;
    }
    replay->requests[replay->count++] = *request;
    return 0;
}

static void read_back(struct replay *replay)
{
    struct reader *reader = NULL;

    recorder__settle(&replay->recorder, ~0ULL);
    recorder__free(&replay->recorder);
    assert_int_equal(writer__close(replay->writer, 0), 0);
    assert_int_equal(reader__open(replay->path, &reader), 0);
    assert_int_equal(reader__scan(reader, &origin_type, take_origin, replay), 0);
    assert_int_equal(reader__scan(reader, &request_type, take_request, replay), 0);
    assert_int_equal(reader__scan(reader, &unrecorded_type, take_unrecorded, replay), 0);
    unlinkat(reader__dir_fd(reader), "000000.plt", 0);
    reader__close(reader);
    rmdir(replay->path);
    idmap__free(&replay->tasks);
}

static void complete(struct replay *replay, struct io io, u64 completed_ns)
{
    io.device = VOLUME;
    recorder__take(&replay->recorder,
                   &(struct request_event){EVENT_REQUEST, .completed_ns = completed_ns, .io = io},
                   0);
}

static void event(struct replay *replay, u32 kind, u64 task, u64 time_ns)
{
    struct fs_event event = {kind, VOLUME, time_ns, .thread = task, .task = task};

    recorder__take(&replay->recorder, &event, 0);
}

static void commit(struct replay *replay, u64 time_ns)
{
    struct io io = {{PENDING_ORIGIN(CAUSE_JOURNAL, VOLUME), .bytes = 4 * PAGE},
                    .queued_ns = time_ns,
                    .issued_ns = time_ns};

    complete(replay, io, time_ns + MS);
}

static void times_and_errors(UNUSED void **state)
{
    struct replay *replay = begin();
    const struct request_record *got = replay->requests;

    /* A tag wait; a clock cached before the bio existed; a clock that ran backwards. */
    complete(replay, (struct io){.queued_ns = MS, .allocated_ns = 3 * MS, .issued_ns = 4 * MS},
             9 * MS);
    complete(
        replay,
        (struct io){.queued_ns = 2 * MS, .allocated_ns = MS, .issued_ns = 3 * MS, .status = 10},
        4 * MS);
    complete(replay, (struct io){.queued_ns = MS, .issued_ns = 5 * MS, .status = -ENODATA}, 4 * MS);
    recorder__leftovers(&replay->recorder, &(struct io){.queued_ns = MS, .device = VOLUME}, 1,
                        8 * MS);
    read_back(replay);
    assert_int_equal(replay->count, 4);
    assert_int_equal(got[0].throttle_ns, 2 * MS);
    assert_int_equal(got[0].queue_ns, MS);
    assert_int_equal(got[0].device_ns, 5 * MS);
    assert_int_equal(got[1].time_ns, 2 * MS);
    assert_int_equal(got[1].error, EIO);
    assert_int_equal(got[2].flags, REQUEST_BAD_TIME);
    assert_int_equal(got[2].device_ns, 0);
    assert_int_equal(got[2].error, ENODATA);
    assert_int_equal(got[3].flags, REQUEST_UNFINISHED | REQUEST_NOT_ISSUED);
    assert_int_equal(got[3].queue_ns, 7 * MS);
    free(replay);
}

static void an_empty_write_is_unfinished_only_behind_a_request(UNUSED void **state)
{
    struct replay *replay = begin();
    const struct io ios[] = {
        {.queued_ns = MS, .device = VOLUME + 1, .bios = 1, .op = OP_FLUSH},
        {.queued_ns = MS, .device = VOLUME, .bios = 1, .op = OP_FLUSH},
        {.issued_ns = MS, .device = VOLUME, .op = OP_READ, .state = IO_IS_REQUEST},
    };

    recorder__leftovers(&replay->recorder, ios, ARRAY_SIZE(ios), 8 * MS);
    read_back(replay);
    assert_int_equal(replay->count, 2);
    assert_int_equal(replay->requests[0].disk, VOLUME);
    assert_int_equal(replay->requests[0].op, OP_FLUSH);
    assert_int_equal(replay->empty_writes, 1);
    free(replay);
}

static void a_commit_is_for_its_syncers_or_else_its_changers(UNUSED void **state)
{
    struct replay *replay = begin();

    commit(replay, 10 * MS);
    /* Each end arrives before its beginning, as it can from another CPU. */
    event(replay, EVENT_SYNC_END, 1, 130 * MS);
    event(replay, EVENT_SYNC_END, 2, 150 * MS);
    event(replay, EVENT_SYNC_BEGIN, 1, 100 * MS);
    event(replay, EVENT_SYNC_BEGIN, 2, 110 * MS);
    commit(replay, 120 * MS);
    commit(replay, 140 * MS);
    for (int i = 0; i < 4; i++)
        event(replay, EVENT_CHANGE, i ? 3 : 4, (200 + i) * MS);
    commit(replay, 300 * MS);
    event(replay, EVENT_SYNC_FORCE, 5, 400 * MS);
    commit(replay, 410 * MS);
    commit(replay, 500 * MS);
    read_back(replay);
    const u64 pages[][8] = {{[0] = 4},          {[1] = 2, [2] = 2}, {[2] = 4},
                            {[3] = 3, [4] = 1}, {[5] = 4},          {[3] = 3, [4] = 1}};

    assert_int_equal(replay->count, ARRAY_SIZE(pages));
    for (size_t i = 0; i < ARRAY_SIZE(pages) * 8; i++)
        assert_int_equal(replay->bytes[i / 8][i % 8], pages[i / 8][i % 8] * PAGE);
    free(replay);
}

/* One bio of MOST pages with random origins, whose parts come late or not at all. */
static void replay_split_bio(unsigned seed)
{
    enum {
        EVENTS = MOST / PARTS_PER_EVENT
    };
    struct replay *replay = begin();
    struct origin_list_event events[EVENTS] = {0};
    u64 truth[MOST][8] = {0};
    u32 origins[MOST], requests = 0;
    bool lost[EVENTS];

    for (u32 page = 0; page < MOST; page++) {
        struct origin_list_event *event = &events[page / PARTS_PER_EVENT];

        if (!event->count) {
            *event =
                (struct origin_list_event){EVENT_ORIGIN_LIST, .list = 9, .position = page * PAGE};
            lost[event - events] = rand_r(&seed) % 4 == 0;
        }
        origins[page] = 1 + rand_r(&seed) % 7;
        event->parts[event->count++] = (struct origin_part){origins[page], .bytes = PAGE};
    }
    for (u32 page = 0, pages; page < MOST; page += pages, requests++) {
        pages = 1 + rand_r(&seed) % MIN(MOST - page, 50);
        for (u32 i = page; i < page + pages; i++)
            truth[requests][lost[i / PARTS_PER_EVENT] ? 0 : origins[i]] += PAGE;
        complete(replay,
                 (struct io){{.list = 9, .bytes = pages * PAGE, .position = page * PAGE},
                             .sector = requests,
                             .issued_ns = 1},
                 2 + rand_r(&seed) % 1000);
    }
    for (int i = 0; i < EVENTS; i++) {
        if (!lost[i])
            recorder__take(&replay->recorder, &events[i], 0);
    }
    read_back(replay);
    assert_int_equal(replay->count, requests);
    for (size_t i = 0; i < requests; i++)
        assert_memory_equal(replay->bytes[i], truth[replay->requests[i].sector], sizeof(truth[0]));
    free(replay);
}

static void lost_parts_become_unknown_and_never_wrong(UNUSED void **state)
{
    for (unsigned seed = 1; seed <= 100; seed++)
        replay_split_bio(seed);
}

/* Task n syncs from n * 100 ms on, and causes commit n. Each event comes at any time, or never. */
static void replay_commits(unsigned seed)
{
    enum {
        TASKS = 7,
        STEPS = 3
    };
    struct replay *replay = begin();
    u32 order[TASKS * STEPS], commits = 0;
    bool lost[TASKS + 1] = {0};

    for (u32 i = 0; i < ARRAY_SIZE(order); i++) {
        u32 other = rand_r(&seed) % (i + 1);

        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
    for (u32 task = 1; task <= TASKS; task++)
        lost[task] = rand_r(&seed) % 4 == 0;
    for (u32 i = 0; i < ARRAY_SIZE(order); i++) {
        u64 task = 1 + order[i] / STEPS, step = order[i] % STEPS;
        u64 time_ns = (100 * task + 10 * step) * MS;

        if (step == 1)
            commit(replay, time_ns);
        else if (step == 2 || !lost[task])
            event(replay, step ? EVENT_SYNC_END : EVENT_SYNC_BEGIN, task, time_ns);
        commits += step == 1;
    }
    read_back(replay);
    assert_int_equal(replay->count, commits);
    for (size_t i = 0; i < commits; i++) {
        u64 task = replay->requests[i].time_ns / (100 * MS);

        assert_int_equal(replay->requests[i].device_ns, MS);
        assert_int_equal(replay->bytes[i][lost[task] ? 0 : task], 4 * PAGE);
    }
    free(replay);
}

static void commits_find_their_syncers_in_any_order(UNUSED void **state)
{
    for (unsigned seed = 1; seed <= 100; seed++)
        replay_commits(seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_and_errors),
        cmocka_unit_test(an_empty_write_is_unfinished_only_behind_a_request),
        cmocka_unit_test(a_commit_is_for_its_syncers_or_else_its_changers),
        cmocka_unit_test(lost_parts_become_unknown_and_never_wrong),
        cmocka_unit_test(commits_find_their_syncers_in_any_order),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
