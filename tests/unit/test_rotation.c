/* A flight recorder's result: what is kept is whole, and what is not takes no room. */
#include "results.h"

#include "correlate/quality/quality.h"
#include "result/held_ids.h"
#include "result/records/job.h"

#define PARTS 3
#define DISK 5
#define OLD_ORIGIN 14

static struct writer *begin_recorder(void)
{
    struct writer *writer = NULL;

    mkdir("result", 0700);
    int dir_fd = open("result", O_RDONLY | O_DIRECTORY);

    assert_ok(writer__open(dir_fd, WRITER_LIVE, &writer));
    close(dir_fd);
    assert_ok(writer__keep_parts(writer, PARTS));
    writer__begin_part(writer, 0);
    assert_ok(writer__begin(writer, 0, 0));
    ADD(writer, disk, .id = DISK, .name = "sda");
    ADD(writer, origin, .id = OLD_ORIGIN, .task = 10, .file = 11, .stack = 13);
    ADD(writer, task, .id = 10, .pid = 77, .process = "daemon");
    ADD(writer, file, .id = 11, .path = "/data");
    ADD(writer, stack, .id = 13, .frames = {(u64[]){12}, 1});
    ADD(writer, frame, .id = 12, .function = "main");
    return writer;
}

static void add_read(struct writer *writer, s64 time_ns, u64 origin)
{
    ADD(writer, request, .time_ns = time_ns, .disk = DISK, .bytes = 4096, .origin = origin);
}

static struct session *open_session(void)
{
    struct session *session = NULL;

    assert_ok(session__open((const char *[]){"result"}, 1, &session));
    return session;
}

static void assert_old_origin_is_whole(const struct session *session)
{
    const struct origin *origin = session__origin(session, OLD_ORIGIN);

    assert_true(origin->task && origin->file && origin->stack);
    assert_string_equal(origin->task->process, "daemon");
    assert_string_equal(origin->file->path, "/data");
    assert_string_equal(origin->stack->frames[0]->function, "main");
}

static void assert_counts(struct session *session, u64 requests, u64 lost)
{
    struct quality quality;

    assert_ok(quality__measure(session, &FILTER_ALL, EVERY_HOST, &quality));
    assert_int_equal(quality.counts.requests, requests);
    assert_int_equal(quality.lost_events, lost);
    quality__free(&quality);
}

static int take_rank(void *rank, const void *record, u32 host UNUSED)
{
    *(u32 *)rank = ((const struct rank_process_record *)record)->rank;
    return 0;
}

static void only_the_newest_parts_remain_with_their_definitions(void **state UNUSED)
{
    struct writer *writer = begin_recorder();

    record__note(writer, NOTE_UNAVAILABLE, "PCIe", "no counters");
    ADD(writer, rank_process, .time_ns = 1, .rank = 3, .pid = 77);
    for (s64 second = 1; second <= 10; second++) {
        writer__begin_part(writer, second * NS_PER_S);
        add_read(writer, second * NS_PER_S, second == 9 ? OLD_ORIGIN : 0);
        ADD(writer, tally, second * NS_PER_S, "lost_requests", second);
    }
    assert_ok(writer__flush(writer));
    u64 size = writer__size(writer);

    assert_ok(writer__close(writer, 0));
    struct session *session = open_session();

    assert_int_equal(reader__size(session__reader(session, 0)), size);
    assert_int_equal(session__begin(session), 8 * NS_PER_S);
    assert_counts(session, PARTS, 8 + 9 + 10);
    assert_old_origin_is_whole(session);
    assert_string_equal(session__disk(session, DISK)->name, "sda");
    assert_string_equal(session__unavailable(session, "PCIe"), "no counters");
    u32 rank = 0;

    assert_ok(session__scan(session, &rank_process_type, take_rank, &rank));
    assert_int_equal(rank, 3);
    session__close(session);
}

static void a_lasting_record_keeps_a_definition_that_comes_late(void **state UNUSED)
{
    struct writer *writer = begin_recorder();

    ADD(writer, dirty, .origin = 99, .bytes = 1);
    writer__begin_part(writer, 1);
    ADD(writer, origin, .id = 99, .task = 10);
    for (int part = 0; part < PARTS; part++)
        writer__begin_part(writer, 2 + part);
    assert_ok(writer__close(writer, 0));
    struct session *session = open_session();

    assert_non_null(session__origin(session, 99)->task);
    assert_null(session__file(session, 11));
    session__close(session);
}

enum old_origin {
    UNUSED_SO_FAR,
    IN_USE,
    HELD
};

static void add_strangers(struct writer *writer, u64 round)
{
    for (u64 id = round << 20; id < (round << 20) + 20000; id += 2) {
        ADD(writer, task, .id = id, .process = "short-lived");
        ADD(writer, origin, .id = id + 1, .task = id);
        ADD(writer, frame, .id = id + 20000, .function = "new");
    }
    assert_ok(writer__flush(writer));
}

/* Returns how often the writer asked for cached ids to be dropped. */
static int churn(struct writer *writer, enum old_origin old_origin)
{
    struct held_ids held = HELD_IDS;
    u32 era = 0;
    int forgettings = 0;

    for (u64 round = 1; round <= 12; round++) {
        writer__begin_part(writer, (s64)round);
        add_read(writer, (s64)round, old_origin == IN_USE ? OLD_ORIGIN : 0);
        add_strangers(writer, round);
        if (!writer__has_forgotten(writer, NULL, &era))
            continue;
        forgettings++;
        held_ids__add(&held, old_origin == HELD ? OLD_ORIGIN : 0);
        held_ids__add(&held, 3); /* which nothing defines or uses */
        writer__hold(writer, &held);
        writer__may_forget(writer);
    }
    add_read(writer, 13, OLD_ORIGIN);
    assert_ok(writer__close(writer, 0));
    return forgettings;
}

static void assert_outlasts_churn(enum old_origin old_origin)
{
    assert_true(churn(begin_recorder(), old_origin) >= 3);
    struct session *session = open_session();

    assert_old_origin_is_whole(session);
    assert_counts(session, PARTS + 1, 0);
    session__close(session);
}

static void churn_does_not_push_out_what_is_in_use(void **state UNUSED)
{
    assert_outlasts_churn(IN_USE);
}

static void churn_does_not_push_out_what_is_held(void **state UNUSED)
{
    assert_outlasts_churn(HELD);
}

static void a_forgotten_definition_is_counted(void **state UNUSED)
{
    churn(begin_recorder(), UNUSED_SO_FAR);
    struct session *session = open_session();

    assert_null(session__origin(session, OLD_ORIGIN)->task);
    assert_counts(session, PARTS + 1, 1);
    session__close(session);
}

static void forgetting_waits_for_the_holders_but_not_for_ever(void **state UNUSED)
{
    struct writer *writer = begin_recorder();
    u32 era = 0;

    for (u64 round = 1; round <= 15; round++) {
        add_strangers(writer, round);
        writer__has_forgotten(writer, NULL, &era);
        if (round == 7)
            assert_int_equal(era, 1);
    }
    assert_true(era > 1);
    assert_ok(writer__close(writer, 0));
}

static void a_live_session_learns_that_a_part_is_gone(void **state UNUSED)
{
    struct writer *writer = begin_recorder();

    assert_ok(writer__flush(writer));
    struct session *session = open_session();

    for (int part = 1; part <= PARTS; part++) {
        assert_false(session__is_outdated(session));
        writer__begin_part(writer, part);
        add_read(writer, part, OLD_ORIGIN);
        assert_ok(writer__flush(writer));
        assert_ok(session__refresh(session));
    }
    assert_true(session__is_outdated(session));
    assert_counts(session, PARTS, 0);
    session__close(session);
    assert_ok(writer__close(writer, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(only_the_newest_parts_remain_with_their_definitions),
        SCRATCH_TEST(a_lasting_record_keeps_a_definition_that_comes_late),
        SCRATCH_TEST(churn_does_not_push_out_what_is_in_use),
        SCRATCH_TEST(churn_does_not_push_out_what_is_held),
        SCRATCH_TEST(a_forgotten_definition_is_counted),
        SCRATCH_TEST(forgetting_waits_for_the_holders_but_not_for_ever),
        SCRATCH_TEST(a_live_session_learns_that_a_part_is_gone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
