#include "cpustate/record/thread_spans.h"

#include <string.h>

#include "base/vec.h"
#include "result/writer.h"

/* A thread that hardly runs gets one span for this long, so that thousands of them cost little. */
#define QUIET_SPAN_NS (10 * NS_PER_S)
#define QUIET_BUSY_NS (250 * NS_PER_US)
#define QUIET_SHARE 200
/* A dead thread is kept for this many rounds, lest a late reading count it afresh. */
#define ROUNDS_OF_GRACE 2

struct account {
    s64 until_ns; /* how far its time has been dealt out; 0 for a new account */
    u64 spent_ns[THREAD_STATES];
    s64 marked_ns; /* the since_ns of the last reading */
    u32 missed_rounds;
    struct thread_span_record open; /* ends at until_ns; not yet written */
};

struct slice {
    s64 time_ns;
    u64 task;
    u64 running[SLICE_WORDS], blocked[SLICE_WORDS];
};

void thread_book__init(struct thread_book *book, struct writer *writer)
{
    *book = (struct thread_book){writer, IDMAP(struct account), IDMAP(struct slice)};
}

void thread_book__free(struct thread_book *book)
{
    idmap__free(&book->threads);
    idmap__free(&book->slices);
}

static bool is_quiet(const struct thread_span_record *span)
{
    return span->running_ns + span->runnable_ns + span->iowait_ns <=
           QUIET_BUSY_NS + span->duration_ns / QUIET_SHARE;
}

static void write_span(struct thread_book *book, struct account *account)
{
    if (account->open.duration_ns)
        writer__add(book->writer, &thread_span_type, &account->open);
    account->open = (struct thread_span_record){0};
}

static void add_span(struct thread_book *book, struct account *account,
                     const struct thread_span_record *span)
{
    struct thread_span_record *open = &account->open;
    bool short_enough = open->duration_ns + span->duration_ns <= SLICE_NS;

    if (open->task != span->task || !(short_enough || (is_quiet(open) && is_quiet(span))))
        write_span(book, account);
    if (!open->duration_ns) {
        *open = *span;
        return;
    }
    open->duration_ns += span->duration_ns;
    open->running_ns += span->running_ns;
    open->runnable_ns += span->runnable_ns;
    open->iowait_ns += span->iowait_ns;
}

/* Deals out the time up to until_ns, by what the clocks have gained. It never deals out more. */
static void advance(struct thread_book *book, struct account *account, u64 task, s64 until_ns,
                    const u64 *spent_ns)
{
    if (until_ns <= account->until_ns)
        return;
    u64 duration_ns = until_ns - account->until_ns, left_ns = duration_ns, gains[THREAD_ASLEEP];

    for (int state = 0; state < THREAD_ASLEEP; state++) {
        u64 gain = spent_ns[state] - MIN(account->spent_ns[state], spent_ns[state]);

        gains[state] = MIN(gain, left_ns);
        left_ns -= gains[state];
        account->spent_ns[state] += gains[state];
    }
    add_span(book, account,
             &(struct thread_span_record){account->until_ns, duration_ns, task,
                                          gains[THREAD_RUNNING], gains[THREAD_RUNNABLE],
                                          gains[THREAD_IOWAIT]});
    account->until_ns = until_ns;
}

static struct slice *slice_of(struct thread_book *book, const struct thread_clock *clock,
                              s64 number)
{
    struct slice *slice = idmap__put(&book->slices, hash_add(clock->process, number));

    if (slice) {
        slice->time_ns = number * SLICE_NS;
        slice->task = clock->task;
    }
    return slice;
}

static int add_noted_instants(struct thread_book *book, const struct thread_clock *clock)
{
    for (int word = 0; word < SLICE_WORDS; word++) {
        if (!clock->running[word] && !clock->blocked[word])
            continue;
        struct slice *slice = slice_of(book, clock, clock->since_ns / SLICE_NS);

        if (!slice)
            return fail_memory();
        slice->running[word] |= clock->running[word];
        slice->blocked[word] |= clock->blocked[word];
    }
    return 0;
}

/* Marks the instants after from_ns that the thread spent in the state of the reading. */
static int add_held_instants(struct thread_book *book, const struct thread_clock *clock,
                             s64 from_ns)
{
    s64 first = from_ns / INSTANT_NS + 1, end = clock->until_ns / INSTANT_NS + 1;

    if (first >= end || (clock->state != THREAD_RUNNING && clock->state != THREAD_IOWAIT))
        return 0;
    for (s64 number = first / SLICE_INSTANTS; number * SLICE_INSTANTS < end; number++) {
        struct slice *slice = slice_of(book, clock, number);

        if (!slice)
            return fail_memory();
        u64 *bits = clock->state == THREAD_RUNNING ? slice->running : slice->blocked;

        for (int word = 0; word < SLICE_WORDS; word++)
            bits[word] |= instants__mask(number * SLICE_WORDS + word, first, end);
    }
    return 0;
}

int thread_book__add(struct thread_book *book, const struct thread_clock *clock)
{
    if (!clock->first_ns || clock->state >= THREAD_STATES)
        return 0;
    struct account *account = idmap__put(&book->threads, clock->thread);
    u64 spent_ns[THREAD_STATES];

    if (!account)
        return fail_memory();
    if (!account->until_ns)
        account->until_ns = clock->first_ns;
    bool same_state = clock->since_ns == account->marked_ns;
    int err = same_state ? 0 : add_noted_instants(book, clock);

    err = err ? err
              : add_held_instants(book, clock,
                                  same_state ? MAX(account->until_ns, clock->since_ns)
                                             : clock->since_ns);
    account->marked_ns = clock->since_ns;
    account->missed_rounds = 0;
    memcpy(spent_ns, clock->spent_ns, sizeof(spent_ns));
    advance(book, account, clock->task, clock->since_ns, spent_ns);
    spent_ns[clock->state] += MAX(clock->until_ns - clock->since_ns, 0);
    advance(book, account, clock->task, clock->until_ns, spent_ns);
    return err;
}

static void write_slices(struct thread_book *book)
{
    const struct slice *slice;

    idmap_each(slice, &book->slices) {
        struct activity_record activity = {slice->time_ns, slice->task,
                                           list__trimmed(slice->running, SLICE_WORDS),
                                           list__trimmed(slice->blocked, SLICE_WORDS)};

        writer__add(book->writer, &activity_type, &activity);
    }
    idmap__free(&book->slices);
}

void thread_book__end_round(struct thread_book *book)
{
    struct account *account;
    VEC(u64) dead = {0};

    write_slices(book);
    idmap_each(account, &book->threads) {
        if (account->missed_rounds || !is_quiet(&account->open) ||
            account->open.duration_ns >= QUIET_SPAN_NS)
            write_span(book, account);
        if (account->missed_rounds++ >= ROUNDS_OF_GRACE && vec_push(&dead, idmap__key(account)))
            break;
    }
    vec_each(key, &dead)
        idmap__remove(&book->threads, *key);
    vec_free(&dead);
}

void thread_book__end(struct thread_book *book)
{
    struct account *account;

    write_slices(book);
    idmap_each(account, &book->threads)
        write_span(book, account);
    idmap__free(&book->threads);
}
