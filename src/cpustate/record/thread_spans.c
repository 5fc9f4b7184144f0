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

struct thread_times {
    s64 until_ns; /* how much of its time is in spans; 0 for a new thread */
    u64 spent_ns[THREAD_STATES], handoffs, handoff_ns;
    s64 marked_ns; /* the since_ns of the last reading */
    u32 missed_rounds;
    struct thread_span_record open; /* ends at until_ns; not yet written */
};

struct slice {
    s64 time_ns;
    u64 task;
    u64 running[SLICE_WORDS], blocked[SLICE_WORDS];
};

void thread_spans__init(struct thread_spans *spans, struct writer *writer)
{
    *spans = (struct thread_spans){writer, IDMAP(struct thread_times), IDMAP(struct slice)};
}

void thread_spans__free(struct thread_spans *spans)
{
    idmap__free(&spans->threads);
    idmap__free(&spans->slices);
}

static bool is_quiet(const struct thread_span_record *span)
{
    return span->running_ns + span->runnable_ns + span->iowait_ns <=
           QUIET_BUSY_NS + span->duration_ns / QUIET_SHARE;
}

static void write_span(struct thread_spans *spans, struct thread_times *thread)
{
    if (thread->open.duration_ns)
        writer__add(spans->writer, &thread_span_type, &thread->open);
    thread->open = (struct thread_span_record){0};
}

static void add_span(struct thread_spans *spans, struct thread_times *thread,
                     const struct thread_span_record *span)
{
    struct thread_span_record *open = &thread->open;
    bool short_enough = open->duration_ns + span->duration_ns <= SLICE_NS;

    if (open->task != span->task || !(short_enough || (is_quiet(open) && is_quiet(span))))
        write_span(spans, thread);
    if (!open->duration_ns) {
        *open = *span;
        return;
    }
    open->duration_ns += span->duration_ns;
    open->running_ns += span->running_ns;
    open->runnable_ns += span->runnable_ns;
    open->iowait_ns += span->iowait_ns;
    open->handoffs += span->handoffs;
    open->handoff_ns += span->handoff_ns;
}

/* Adds a span up to until_ns, with as much of what the clocks have gained as fits in it. */
static void advance(struct thread_spans *spans, struct thread_times *thread,
                    const struct thread_clock *clock, s64 until_ns, const u64 *spent_ns)
{
    if (until_ns <= thread->until_ns)
        return;
    u64 duration_ns = until_ns - thread->until_ns, left_ns = duration_ns, gains[THREAD_ASLEEP];

    for (int state = 0; state < THREAD_ASLEEP; state++) {
        u64 gain = spent_ns[state] - MIN(thread->spent_ns[state], spent_ns[state]);

        gains[state] = MIN(gain, left_ns);
        left_ns -= gains[state];
        thread->spent_ns[state] += gains[state];
    }
    u64 handoffs = MAX(clock->handoffs, thread->handoffs),
        handoff_ns = MAX(clock->handoff_ns, thread->handoff_ns);

    add_span(spans, thread,
             &(struct thread_span_record){thread->until_ns, duration_ns, clock->task,
                                          gains[THREAD_RUNNING], gains[THREAD_RUNNABLE],
                                          gains[THREAD_IOWAIT], handoffs - thread->handoffs,
                                          handoff_ns - thread->handoff_ns});
    thread->handoffs = handoffs;
    thread->handoff_ns = handoff_ns;
    thread->until_ns = until_ns;
}

static struct slice *slice_of(struct thread_spans *spans, const struct thread_clock *clock,
                              s64 number)
{
    struct slice *slice = idmap__put(&spans->slices, hash_add(clock->process, number));

    if (slice) {
        slice->time_ns = number * SLICE_NS;
        slice->task = clock->task;
    }
    return slice;
}

static int add_noted_instants(struct thread_spans *spans, const struct thread_clock *clock)
{
    for (int word = 0; word < SLICE_WORDS; word++) {
        if (!clock->running[word] && !clock->blocked[word])
            continue;
        struct slice *slice = slice_of(spans, clock, clock->since_ns / SLICE_NS);

        if (!slice)
            return fail_memory();
        slice->running[word] |= clock->running[word];
        slice->blocked[word] |= clock->blocked[word];
    }
    return 0;
}

/* Marks the instants after from_ns that the thread spent in the state of the reading. */
static int add_held_instants(struct thread_spans *spans, const struct thread_clock *clock,
                             s64 from_ns)
{
    s64 first = from_ns / INSTANT_NS + 1, end = clock->until_ns / INSTANT_NS + 1;

    if (first >= end || (clock->state != THREAD_RUNNING && clock->state != THREAD_IOWAIT))
        return 0;
    for (s64 number = first / SLICE_INSTANTS; number * SLICE_INSTANTS < end; number++) {
        struct slice *slice = slice_of(spans, clock, number);

        if (!slice)
            return fail_memory();
        u64 *bits = clock->state == THREAD_RUNNING ? slice->running : slice->blocked;

        for (int word = 0; word < SLICE_WORDS; word++)
            bits[word] |= instants__mask(number * SLICE_WORDS + word, first, end);
    }
    return 0;
}

int thread_spans__add(struct thread_spans *spans, const struct thread_clock *clock)
{
    if (!clock->first_ns || clock->state >= THREAD_STATES)
        return 0;
    struct thread_times *thread = idmap__put(&spans->threads, clock->thread);
    u64 spent_ns[THREAD_STATES];

    if (!thread)
        return fail_memory();
    if (!thread->until_ns)
        thread->until_ns = clock->first_ns;
    bool same_state = clock->since_ns == thread->marked_ns;
    int err = same_state ? 0 : add_noted_instants(spans, clock);

    err = err ? err
              : add_held_instants(spans, clock,
                                  same_state ? MAX(thread->until_ns, clock->since_ns)
                                             : clock->since_ns);
    thread->marked_ns = clock->since_ns;
    thread->missed_rounds = 0;
    memcpy(spent_ns, clock->spent_ns, sizeof(spent_ns));
    advance(spans, thread, clock, clock->since_ns, spent_ns);
    spent_ns[clock->state] += MAX(clock->until_ns - clock->since_ns, 0);
    advance(spans, thread, clock, clock->until_ns, spent_ns);
    return err;
}

static void write_slices(struct thread_spans *spans)
{
    const struct slice *slice;

    idmap_each(slice, &spans->slices) {
        struct activity_record activity = {slice->time_ns, slice->task,
                                           list__trimmed(slice->running, SLICE_WORDS),
                                           list__trimmed(slice->blocked, SLICE_WORDS)};

        writer__add(spans->writer, &activity_type, &activity);
    }
    idmap__free(&spans->slices);
}

void thread_spans__end_round(struct thread_spans *spans)
{
    struct thread_times *thread;
    VEC(u64) dead = {0};

    write_slices(spans);
    idmap_each(thread, &spans->threads) {
        if (thread->missed_rounds || !is_quiet(&thread->open) ||
            thread->open.duration_ns >= QUIET_SPAN_NS)
            write_span(spans, thread);
        if (thread->missed_rounds++ >= ROUNDS_OF_GRACE && vec_push(&dead, idmap__key(thread)))
            break;
    }
    vec_each(key, &dead)
        idmap__remove(&spans->threads, *key);
    vec_free(&dead);
}

void thread_spans__end(struct thread_spans *spans)
{
    struct thread_times *thread;

    write_slices(spans);
    idmap_each(thread, &spans->threads)
        write_span(spans, thread);
    idmap__free(&spans->threads);
}
