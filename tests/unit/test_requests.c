/* Sums and orders of random requests, against plain arithmetic on the same requests in memory. */
#include "results.h"

#include "diskio/report/index.h"
#include "diskio/report/requests.h"

#define DISKS 2
#define ORIGINS 7
#define END_NS (10 * NS_PER_S)
#define INDEX "r/" INDEX_NAME

static int by_value(const void *a, const void *b)
{
    return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

static void test_merged_histograms_equal_one_and_are_within_one_percent(void **state UNUSED)
{
    static u64 values[5000];

    for (int round = 0; round < 200; round++) {
        struct histogram whole = {0}, merged = {0}, pieces[5] = {0};
        size_t count = 1 + random_below(round % 2 ? 20 : ARRAY_SIZE(values));
        int bits = 1 + (int)random_below(56);

        for (size_t i = 0; i < count; i++) {
            values[i] = random_magnitude(bits);
            assert_ok(histogram__add(&whole, values[i]));
            assert_ok(histogram__add(&pieces[random_below(ARRAY_SIZE(pieces))], values[i]));
        }
        for (size_t i = 0; i < ARRAY_SIZE(pieces); i++) {
            assert_ok(histogram__merge(&merged, &pieces[i]));
            histogram__free(&pieces[i]);
        }
        qsort(values, count, sizeof(*values), by_value);
        for (size_t permille = 1; permille <= 1000; permille += permille < 990 ? 23 : 1) {
            u64 exact = values[(count * permille + 999) / 1000 - 1];
            u64 got = histogram__percentile(&merged, (double)permille / 10);

            assert_int_equal(got, histogram__percentile(&whole, (double)permille / 10));
            assert_in_range(got, exact - exact / 100, exact + exact / 100);
        }
        for (size_t range = 0, at = 0; range < HISTOGRAM_RANGES; range++) {
            size_t first = at;

            while (at < count && values[at] < histogram__bound(range + 1))
                at++;
            assert_int_equal(histogram__range_count(&merged, range), at - first);
        }
        histogram__free(&whole);
        histogram__free(&merged);
    }
}

/* A request's sector is its number here. Origin n is of pid n. */
static struct made {
    struct request_record record;
    u64 origins[3], bytes[3];
} * made;
static size_t made_count;

static u64 latency_of(const struct request_record *record)
{
    return record->queue_ns + record->device_ns;
}

static void make_request(struct made *request, size_t number, s64 end_ns, u64 latency_ns)
{
    struct request_record *record = &request->record;

    *record = (struct request_record){
        .time_ns = end_ns - (s64)latency_ns,
        .disk = 1 + random_below(DISKS),
        .sector = number,
        .op = random_below(2),
        .throttle_ns = random_below(50) ? 0 : random_magnitude(24),
        .queue_ns = latency_ns / 3,
        .device_ns = latency_ns - latency_ns / 3,
    };
    size_t parts = random_below(4) ? 1 : 3;

    for (size_t i = 0; i < parts; i++) {
        request->origins[i] = 1 + (number + i) % ORIGINS;
        request->bytes[i] = 512 * (i ? 1 + random_below(8) : 9);
        record->bytes += request->bytes[i];
    }
    record->origin = request->origins[0];
    record->part_origins = (struct list){request->origins, parts > 1 ? parts : 0};
    record->part_bytes = (struct list){request->bytes, parts > 1 ? parts : 0};
}

/* Roughly in order of completion. Every chunk has a straggler, so that all are open at once. */
static void write_requests(size_t count, size_t chunk_rows)
{
    struct writer *writer = begin_result("r", 0);

    free(made);
    made = calloc(made_count = count, sizeof(*made));
    assert_non_null(made);
    ADD(writer, disk, 1, "sda");
    ADD(writer, disk, 2, "sdb");
    for (u32 id = 1; id <= ORIGINS; id++) {
        ADD(writer, task, id, id, id, TASK_TARGET, "worker");
        ADD(writer, origin, id, id, .cause = CAUSE_DIRECT, .basis = BASIS_EXACT);
    }
    for (size_t i = 0; i < count; i++) {
        /* Round times make many ties. */
        s64 end_ns = (s64)(NS_PER_S + i * 1000 + random_below(300) * 1000);
        u64 latency_ns = i % chunk_rows ? random_magnitude(9) * 1000 : end_ns - random_below(1000);

        make_request(&made[i], i, end_ns, latency_ns);
        assert_ok(writer__add(writer, &request_type, &made[i].record));
        if ((i + 1) % chunk_rows == 0)
            assert_ok(writer__flush(writer));
    }
    ADD(writer, mark, END_NS, MARK_END);
    assert_ok(writer__close(writer, 0));
}

static struct session *open_session(void)
{
    struct session *session = NULL;

    assert_ok(session__open((const char *[]){"r"}, 1, &session));
    return session;
}

/* The bytes that pass, which are 0 if the request does not. */
static u64 passing_bytes(const struct made *request, const struct filter *filter)
{
    const struct request_record *record = &request->record;
    u64 bytes = 0;

    if (record->time_ns < filter->from_ns || record->time_ns >= filter->to_ns ||
        (s64)latency_of(record) < filter->slower_than_ns ||
        (filter->ops && filter->ops != 1U << record->op))
        return 0;
    for (size_t i = 0; i < ARRAY_SIZE(request->origins); i++)
        bytes += !filter->pid || request->origins[i] == filter->pid ? request->bytes[i] : 0;
    return bytes;
}

static void check_disk(const struct disk_totals *disk, const struct filter *filter)
{
    u64 *events = calloc(2 * made_count, sizeof(*events));
    u64 count = 0, bytes = 0, slowest = 0, depth = 0, deepest = 0, busy_ns = 0, in_flight_ns = 0;
    size_t event_count = 0;
    struct op_totals all = {0};
    struct filter from_start = *filter;

    assert_non_null(events);
    from_start.from_ns = INT64_MIN;
    for (const struct made *request = made; request < made + made_count; request++) {
        const struct request_record *record = &request->record;
        s64 begin_ns = MAX(record->time_ns, filter->from_ns);
        s64 end_ns = MIN(record->time_ns + (s64)latency_of(record), filter->to_ns);

        if (record->disk != disk->disk->id || !passing_bytes(request, &from_start))
            continue;
        if (end_ns > begin_ns) {
            events[event_count++] = 2 * begin_ns + 1;
            events[event_count++] = 2 * end_ns;
        }
        if (!passing_bytes(request, filter))
            continue;
        count++;
        bytes += passing_bytes(request, filter);
        slowest = MAX(slowest, latency_of(record));
    }
    qsort(events, event_count, sizeof(*events), by_value);
    for (size_t i = 0; i < event_count; i++) {
        busy_ns += depth ? events[i] / 2 - events[i - 1] / 2 : 0;
        in_flight_ns += depth ? depth * (events[i] / 2 - events[i - 1] / 2) : 0;
        depth += events[i] % 2 ? 1 : -1;
        deepest = MAX(deepest, depth);
    }
    assert_ok(disk_totals__sum(disk, &all));
    assert_int_equal(all.counts.requests, count);
    assert_int_equal(all.counts.bytes, bytes);
    assert_int_equal(all.latency.count, count);
    assert_int_equal(all.latency.max, slowest);
    assert_int_equal(disk->depth_max, deepest);
    assert_int_equal(disk->busy_ns, busy_ns);
    assert_int_equal(disk->in_flight_ns, in_flight_ns);
    histogram__free(&all.latency);
    free(events);
}

static void check_costs(struct session *session, const struct filter *filter)
{
    u64 latency_ns = 0, requests = 0;
    cost_list costs;

    assert_ok(totals__by_origin(session, filter, BY_PROCESS, &costs));
    assert_int_equal(costs.count, filter->pid ? 1 : ORIGINS);
    vec_each(cost, &costs) {
        struct filter one = *filter;
        u64 bytes = 0;

        one.pid = cost->origin->task->pid;
        for (size_t i = 0; i < made_count; i++)
            bytes += passing_bytes(&made[i], &one);
        assert_int_equal(cost->sums.bytes, bytes);
        latency_ns += cost->sums.latency_ns;
        requests += cost->sums.requests;
    }
    for (size_t i = 0; i < made_count; i++) {
        latency_ns -= passing_bytes(&made[i], filter) ? latency_of(&made[i].record) : 0;
        requests -= passing_bytes(&made[i], filter) > 0;
    }
    assert_true(filter->pid || (!latency_ns && !requests));
    vec_free(&costs);
}

static void check_totals(const struct filter *filter)
{
    struct session *session = open_session();
    disk_totals_list disks;

    assert_ok(totals__by_disk(session, filter, &disks));
    assert_int_equal(disks.count, DISKS);
    vec_each(disk, &disks)
        check_disk(disk, filter);
    disk_totals_list__free(&disks);
    check_costs(session, filter);
    session__close(session);
}

static void test_totals_are_exact_with_and_without_the_index(void **state UNUSED)
{
    struct filter filters[] = {FILTER_ALL, FILTER_ALL, FILTER_ALL,
                               FILTER_ALL, FILTER_ALL, FILTER_ALL};

    write_requests(70000, 3000);
    filters[2].pid = 3;
    filters[3].ops = 1 << OP_WRITE;
    filters[4].slower_than_ns = 100000;
    filters[5].from_ns = NS_PER_S + 20 * NS_PER_MS;
    filters[5].to_ns = NS_PER_S + 40 * NS_PER_MS;
    for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
        assert_int_equal(access(INDEX, F_OK), i ? 0 : -1);
        check_totals(&filters[i]);
    }
}

static bool index_is_used(void)
{
    struct session *session = open_session();
    struct request_totals *host_totals = NULL;
    int err = index__read(session, 0, &host_totals);

    request_totals__free(host_totals);
    session__close(session);
    return !err;
}

static u64 damage_after_totals(void)
{
    struct session *session = open_session();

    assert_ok(request_totals__prepare(session, &FILTER_ALL));
    u64 damage = reader__damage(session__reader(session, 0));

    session__close(session);
    return damage;
}

static void test_a_doubtful_index_is_made_again(void **state UNUSED)
{
    write_requests(66000, 16000);
    assert_ok(close(creat("victim", 0600)));
    assert_ok(symlink("../victim", INDEX));
    check_totals(&FILTER_ALL);
    assert_true(index_is_used());
    assert_int_equal(size_of_file("victim"), 0);

    flip_byte(INDEX, size_of_file(INDEX) / 2);
    assert_false(index_is_used());
    check_totals(&FILTER_ALL);
    assert_true(index_is_used());

    struct writer *writer = begin_result("r", 0);

    ADD(writer, mark, 5, MARK_USER, "added later");
    assert_ok(writer__close(writer, 0));
    assert_false(index_is_used());
    assert_int_equal(damage_after_totals(), 0);

    flip_byte("r/000000.plt", size_of_file("r/000000.plt") / 2);
    assert_false(index_is_used());
    assert_int_equal(damage_after_totals(), 1);
    assert_true(index_is_used());
    assert_int_equal(damage_after_totals(), 1);
}

static void test_a_read_only_result_needs_no_index(void **state UNUSED)
{
    write_requests(66000, 16000);
    assert_ok(chmod("r", 0500));
    check_totals(&FILTER_ALL);
    assert_int_equal(access(INDEX, F_OK), -1);
    assert_ok(chmod("r", 0700));
}

static void test_the_index_belongs_to_the_results_owner(void **state UNUSED)
{
    struct stat status;

    if (geteuid()) {
        print_message("only root can give files away\n");
        skip();
    }
    write_requests(66000, 16000);
    assert_ok(chown("r", 12345, 54321));
    assert_int_equal(damage_after_totals(), 0);
    assert_ok(stat(INDEX, &status));
    assert_true(status.st_uid == 12345 && status.st_gid == 54321 &&
                (status.st_mode & 0777) == 0600);
    assert_ok(chown(INDEX, 777, 777));
    assert_false(index_is_used());
}

struct order {
    bool *seen;
    size_t count;
    s64 last;
};

static void see(struct order *order, const struct request *request, s64 key)
{
    const struct made *wanted = &made[request->record->sector];

    assert_false(order->seen[request->record->sector]);
    order->seen[request->record->sector] = true;
    assert_true(!order->count++ || key >= order->last);
    order->last = key;
    assert_int_equal(request->parts[0].origin->task->pid, wanted->origins[0]);
    assert_int_equal(request->part_count, wanted->origins[1] ? 3 : 1);
}

static int see_by_time(void *context, const struct request *request)
{
    see(context, request, request->time_ns);
    return 0;
}

static int see_slow(void *context, const struct request *request, const struct queued_before *ahead)
{
    u64 counts[ORIGINS + 1] = {0}, count = 0, most = 0;

    see(context, request, -(s64)(request->throttle_ns + request->latency_ns));
    if (!ahead)
        return 0;
    s64 arrival_ns = request->time_ns - (s64)request->throttle_ns;

    for (size_t i = 0; i < made_count; i++) {
        const struct request_record *other = &made[i].record;
        s64 end_ns = other->time_ns + (s64)latency_of(other);

        if (other->disk != request->record->disk || other->time_ns > arrival_ns ||
            (other->time_ns == arrival_ns && end_ns >= request__end(request)) ||
            end_ns <= arrival_ns)
            continue;
        count++;
        counts[other->origin]++;
        most = MAX(most, counts[other->origin]);
    }
    assert_int_equal(ahead->count, count);
    assert_int_equal(ahead->most, most);
    assert_int_equal(count ? counts[ahead->task->pid] : 0, most);
    return 0;
}

static void check_slowest(struct session *session, size_t limit, bool with_ahead)
{
    struct order order = {calloc(made_count, 1)};

    assert_ok(requests__slowest(session, &FILTER_ALL, limit, with_ahead, see_slow, &order));
    assert_int_equal(order.count, limit ? limit : made_count);
    for (size_t i = 0; i < made_count; i++)
        assert_true(order.seen[i] ||
                    (s64)(made[i].record.throttle_ns + latency_of(&made[i].record)) <= -order.last);
    free(order.seen);
}

/* More requests than either order holds in memory at once. */
static void test_both_orders_give_every_request_once(void **state UNUSED)
{
    write_requests(400000, 8000);
    struct session *session = open_session();
    struct order order = {calloc(made_count, 1)};

    assert_ok(requests__by_time(session, &FILTER_ALL, see_by_time, &order));
    assert_int_equal(order.count, made_count);
    check_slowest(session, 0, false);
    check_slowest(session, 70, false);
    free(order.seen);
    session__close(session);
}

static void test_the_requests_ahead_are_those_in_flight(void **state UNUSED)
{
    write_requests(3000, 200);
    struct session *session = open_session();

    check_slowest(session, 40, true);
    check_slowest(session, 0, true);
    session__close(session);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_merged_histograms_equal_one_and_are_within_one_percent),
        SCRATCH_TEST(test_totals_are_exact_with_and_without_the_index),
        SCRATCH_TEST(test_a_doubtful_index_is_made_again),
        SCRATCH_TEST(test_a_read_only_result_needs_no_index),
        SCRATCH_TEST(test_the_index_belongs_to_the_results_owner),
        SCRATCH_TEST(test_both_orders_give_every_request_once),
        SCRATCH_TEST(test_the_requests_ahead_are_those_in_flight),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
