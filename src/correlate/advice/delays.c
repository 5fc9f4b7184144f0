#include "correlate/advice/delays.h"

#include <math.h>

#include "correlate/advice/seen_delays.h"
#include "diskio/report/requests.h"

/* Normal is a low percentile by count: while waits are slow there are few of them. */
#define NORMAL_PERCENTILE 15
#define LEAST_NORMAL_WAITS 16
#define DELAY_FACTOR 2.5
#define OUTLIER_FACTOR 1.25 /* over the longest of normal waits */
#define LEAST_SINGLE_NS (2 * NS_PER_MS)
/* Some outliers come all the time. A delay counts where they far exceed that, or if it is long. */
#define NOISE_BIN_NS (100 * NS_PER_MS)
#define MOST_NOISE_BINS (1 << 20)
#define NOISE_PERCENTILE 25
#define NOISE_FACTOR 4
#define LEAST_EXCESS_SHARE 0.1
#define EPISODE_GAP_NS (500 * NS_PER_MS)
#define MOST_EPISODES 24
#define SLOWEST_REQUESTS 256
#define OCTAVES 27 /* of ns, up to MOST_NORMAL_NS and beyond */

/* A count of waits by the logarithm of a time. */
struct octaves {
    float counts[OCTAVES], sums_ns[OCTAVES];
};

/* The waits of one program at one stack, by the mean and the longest of each stored total. */
struct place {
    struct octaves means, maxima;
    double count;
};

struct delay_search {
    struct rule_context *ctx;
    struct episodes *episodes;
    struct idmap places;
};

static void octaves__add(struct octaves *octaves, double ns, double count)
{
    int octave = MIN(ilogb(MAX(ns, 1)), OCTAVES - 1);

    octaves->counts[octave] += (float)count;
    octaves->sums_ns[octave] += (float)(count * ns);
}

static double normal_of(const struct octaves *octaves, double count)
{
    double below = 0;

    for (int octave = 0; count >= LEAST_NORMAL_WAITS && octave < OCTAVES; octave++) {
        below += octaves->counts[octave];
        if (below >= count * NORMAL_PERCENTILE / 100)
            return MIN(octaves->sums_ns[octave] / octaves->counts[octave], MOST_NORMAL_NS);
    }
    return 0;
}

static u64 place_key(const struct task_record *task, const struct stack *stack, u8 kind)
{
    return hash_add(hash_add(kind, (uintptr_t)task->process << 8), (uintptr_t)stack);
}

/* What is normal is learnt from all of the result, whatever time is asked about. */
static int learn(void *context, const void *record, UNUSED u32 host)
{
    const struct wait_total_record *total = record;
    struct delay_search *search = context;
    const struct task_record *task = session__task(search->ctx->session, total->task);

    if (!task || !total->count)
        return 0;
    struct place *place = idmap__put(
        &search->places,
        place_key(task, session__stack(search->ctx->session, total->stack), total->kind));
    double count = (double)total->count;

    if (!place)
        return -ENOMEM;
    octaves__add(&place->means, (double)total->wait_ns / count, count);
    octaves__add(&place->maxima, (double)total->max_ns, count);
    place->count += count;
    return 0;
}

static int add_delay(struct delay_search *search, const struct task_record *task,
                     struct delay delay)
{
    struct span run = search->ctx->account.runs[delay.host];
    long thread = filter__task(search->ctx->filter, task)
                      ? account__find_thread(&search->ctx->account, delay.host, task)
                      : -1;
    double ns = span__overlap_ns(delay.span, run);

    if (thread < 0 || !ns || !(delay.excess_ns > 0))
        return 0;
    delay.excess_ns = MIN(delay.excess_ns / span__ns(delay.span), 1) * ns;
    delay.span =
        (struct span){MAX(delay.span.begin_ns, run.begin_ns), MIN(delay.span.end_ns, run.end_ns)};
    delay.thread = thread;
    delay.kind = delay.kind < WAIT_KINDS ? delay.kind : WAIT_OTHER;
    return vec_push(&search->episodes->delays, delay);
}

static const struct place *place_of(const struct delay_search *search,
                                    const struct task_record *task, const struct stack *stack,
                                    u8 kind)
{
    static const struct place unseen;

    return idmap__find(&search->places, place_key(task, stack, kind)) ?: &unseen;
}

static int take_single(void *context, const void *record, u32 host)
{
    const struct wait_record *wait = record;
    struct delay_search *search = context;
    const struct session *session = search->ctx->session;
    const struct task_record *task = session__task(session, wait->task);
    const struct stack *stack = session__stack(session, wait->stack);
    struct span span = span__of(wait->time_ns, wait->duration_ns);
    double ns = span__ns(span);

    if (!task || ns < LEAST_SINGLE_NS)
        return 0;
    const struct place *place = place_of(search, task, stack, wait->kind);
    double normal_ns = normal_of(&place->means, place->count);

    if (ns < DELAY_FACTOR * normal_ns ||
        ns < OUTLIER_FACTOR * normal_of(&place->maxima, place->count))
        return 0;
    return add_delay(search, task,
                     (struct delay){span, ns - normal_ns, ns, normal_ns, stack,
                                    session__task(session, wait->waker), host, 0, wait->kind,
                                    wait->flags});
}

/* Waits that are too short to be kept singly show only in their mean. */
static int take_total(void *context, const void *record, u32 host)
{
    const struct wait_total_record *total = record;
    struct delay_search *search = context;
    const struct task_record *task = session__task(search->ctx->session, total->task);
    const struct stack *stack = session__stack(search->ctx->session, total->stack);

    if (!task || total->count < LEAST_NORMAL_WAITS || total->max_ns >= total->wait_ns / 2)
        return 0;
    const struct place *place = place_of(search, task, stack, total->kind);
    double normal_ns = normal_of(&place->means, place->count), count = (double)total->count - 1;
    double mean_ns = (double)(total->wait_ns - total->max_ns) / count;

    if (mean_ns >= LEAST_SINGLE_NS || mean_ns < DELAY_FACTOR * normal_ns)
        return 0;
    return add_delay(search, task,
                     (struct delay){span__of(total->time_ns, total->duration_ns),
                                    count * (mean_ns - normal_ns), (double)total->max_ns, normal_ns,
                                    stack, NULL, host, 0, total->kind});
}

/* A program that waits in epoll, or whose waits were not recorded, shows only in its requests. */
static int take_request(void *context, const struct request *request,
                        UNUSED const struct queued_before *ahead)
{
    struct delay_search *search = context;
    struct account *account = &search->ctx->account;
    const struct origin *origin = request->parts[0].origin;
    struct span span = {request->time_ns - (s64)request->throttle_ns, request__end(request)};

    if (!request->counted || !rule_context__is_subject(search->ctx, origin) ||
        origin->cause == CAUSE_WRITEBACK || origin->cause == CAUSE_READAHEAD ||
        origin->cause == CAUSE_JOURNAL || origin->cause == CAUSE_METADATA)
        return 0;
    long thread = account__thread(account, request->host, origin->task);

    if (thread < 0 || account->threads.items[thread].wait_ns > span__ns(span) / 2)
        return error_of(thread);
    vec_each(delay, &search->episodes->delays) {
        if (delay->kind != WAIT_AIO || delay->normal_ns
                ? span__overlap_ns(delay->span, span) > span__ns(span) / 2
                : delay->thread == thread && span__overlap_ns(delay->span, span))
            return 0;
    }
    return add_delay(search, origin->task,
                     (struct delay){span, span__ns(span), span__ns(span), 0, origin->stack, NULL,
                                    request->host, 0, WAIT_AIO});
}

static int take_seen(void *search, const struct task_record *task, struct delay delay)
{
    return add_delay(search, task, delay);
}

static int by_size(const void *a, const void *b)
{
    return COMPARE(*(const float *)a, *(const float *)b);
}

static int drop_noise(struct episodes *episodes, u32 host, struct span run)
{
    struct time_bins bins = {run, MIN((size_t)(span__ns(run) / NOISE_BIN_NS) + 1, MOST_NOISE_BINS)};
    float *excess_ns = calloc(2 * bins.count, sizeof(float));
    size_t kept = 0;

    if (!excess_ns)
        return fail_memory();
    vec_each(delay, &episodes->delays) {
        if (delay->host != host)
            continue;
        bins_each(bin, bins, delay->span)
            excess_ns[bin] += (float)(delay->excess_ns * bins__share(bins, bin, delay->span));
    }
    float *sorted = memcpy(excess_ns + bins.count, excess_ns, bins.count * sizeof(float));

    qsort(sorted, bins.count, sizeof(float), by_size);
    double least_ns = NOISE_FACTOR * sorted[bins.count * NOISE_PERCENTILE / 100] +
                      LEAST_EXCESS_SHARE * NOISE_BIN_NS;

    vec_each(delay, &episodes->delays) {
        if (delay->host != host || delay->longest_ns >= NOISE_BIN_NS ||
            excess_ns[bins__at(bins, delay->span.begin_ns +
                                         (delay->span.end_ns - delay->span.begin_ns) / 2)] >=
                least_ns)
            episodes->delays.items[kept++] = *delay;
    }
    episodes->delays.count = kept;
    free(excess_ns);
    return 0;
}

static int by_time(const void *left, const void *right)
{
    const struct delay *a = left, *b = right;

    return COMPARE(a->host, b->host) ?: COMPARE(a->span.begin_ns, b->span.begin_ns) ?: COMPARE(a->thread, b->thread);
}

static int largest_first(const void *left, const void *right)
{
    const struct episode *a = left, *b = right;

    return COMPARE(b->excess_ns, a->excess_ns) ?: COMPARE(a->first, b->first);
}

static int gather_episodes(struct episodes *episodes)
{
    const struct delay *delay = episodes->delays.items, *last = delay + episodes->delays.count;

    while (delay < last) {
        struct episode episode = {delay, delay, delay->span};

        for (; delay < last && delay->host == episode.first->host &&
               delay->span.begin_ns <= episode.span.end_ns + EPISODE_GAP_NS;
             delay++) {
            episode.span.end_ns = MAX(episode.span.end_ns, delay->span.end_ns);
            episode.excess_ns += delay->excess_ns;
        }
        episode.end = delay;
        episode.excess_ns = MIN(episode.excess_ns, span__ns(episode.span));
        if (episode.excess_ns >= LEAST_INCIDENT_NS && vec_push(&episodes->list, episode))
            return -ENOMEM;
    }
    return 0;
}

int episodes__find(struct episodes *episodes, struct rule_context *ctx)
{
    struct delay_search search = {ctx, episodes, IDMAP(struct place)};
    struct filter slow = *ctx->filter;

    *episodes = (struct episodes){0};
    slow.slower_than_ns = LEAST_INCIDENT_NS;
    int err = session__scan(ctx->session, &wait_total_type, learn, &search)
        ?: spans__scan(ctx->session, &wait_type, ctx->filter, take_single, &search)
        ?: spans__scan(ctx->session, &wait_total_type, ctx->filter, take_total, &search)
        ?: seen_delays__find(ctx, take_seen, &search)
        ?: requests__slowest(ctx->session, &slow, SLOWEST_REQUESTS, false, take_request, &search);

    idmap__free(&search.places);
    for (u32 host = 0; !err && episodes->delays.count && host < session__host_count(ctx->session);
         host++)
        err = drop_noise(episodes, host, ctx->account.runs[host]);
    vec_sort(&episodes->delays, by_time);
    err = err ?: gather_episodes(episodes);
    vec_sort(&episodes->list, largest_first);
    if (episodes->list.count > MOST_EPISODES) {
        ctx->advice->unexamined = episodes->list.count - MOST_EPISODES;
        episodes->list.count = MOST_EPISODES;
    }
    return err;
}

void episodes__free(struct episodes *episodes)
{
    vec_free(&episodes->delays);
    vec_free(&episodes->list);
}
