#include "correlate/advice/account.h"

static const struct task_record unknown_task = {.process = "", .thread = "", .cgroup = ""};

/* A thread that takes a new name of its own stays the same thread. */
static u64 key_of(u32 host, const struct task_record *task)
{
    return hash_add(task__process_key(host, task), task->tid);
}

long account__find_thread(const struct account *account, u32 host, const struct task_record *task)
{
    const size_t *place = idmap__find(&account->thread_places, key_of(host, task ?: &unknown_task));

    return place ? (long)*place - 1 : -1;
}

long account__thread(struct account *account, u32 host, const struct task_record *task)
{
    struct thread_account thread = {task ?: &unknown_task, host, .life = account->runs[host],
                                    .life_ns = span__ns(account->runs[host])};
    size_t *place = idmap__put(&account->thread_places, key_of(host, thread.task));

    if (!place || (!*place && vec_push(&account->threads, thread)))
        return -ENOMEM;
    *place = *place ?: account->threads.count;
    return (long)*place - 1;
}

static int add_load(struct account *account, struct thread_load load)
{
    size_t *place = idmap__put(&account->load_places, (u64)load.thread * RUN_BINS + load.bin);

    if (!place)
        return -ENOMEM;
    if (!*place) {
        *place = account->loads.count + 1;
        return vec_push(&account->loads, load);
    }
    account->loads.items[*place - 1].running_ns += load.running_ns;
    account->loads.items[*place - 1].wait_ns += load.wait_ns;
    return 0;
}

/* The thread of a record that lies partly in the run; else -1, or -ENOMEM. Sets its share there. */
static long thread_in_run(struct account *account, u32 host, u64 task_id, struct span span,
                          double *share)
{
    const struct task_record *task = spans__task(account->session, account->filter, task_id);

    *share = span__share_in_run(span, account->filter, account->session, host);
    return task && *share > 0 ? account__thread(account, host, task) : -1;
}

static int take_span(void *context, const void *record, u32 host)
{
    const struct thread_span_record *states = record;
    struct account *account = context;
    struct span span = span__of(states->time_ns, states->duration_ns), run = account->runs[host];
    double share;
    long number = thread_in_run(account, host, states->task, span, &share);
    int err = 0;

    if (number < 0)
        return number == -1 ? 0 : (int)number;
    struct thread_account *thread = &account->threads.items[number];
    struct span within = {MAX(span.begin_ns, run.begin_ns), MIN(span.end_ns, run.end_ns)};
    double running_ns = (double)share_of(states->running_ns, 1),
           wait_ns = (double)share_of(states->iowait_ns, 1);

    if (!thread->timed) {
        thread->life = within;
        thread->life_ns = 0;
    }
    thread->timed = true;
    thread->life_ns += span__ns(within);
    span__cover(&thread->life, within);
    thread->running_ns += share * running_ns;
    thread->wait_ns += share * wait_ns;
    thread->runnable_ns += (double)share_of(states->runnable_ns, share);
    thread->handoff_ns += (double)share_of(states->handoff_ns, share);
    thread->handoffs += (double)share_of(states->handoffs, share);
    if (running_ns + wait_ns < span__ns(span) / 100)
        return 0;
    bins_each(bin, account__bins(account, host), within) {
        double part = bins__share(account__bins(account, host), bin, span);

        err = err
                  ?: add_load(account, (struct thread_load){number, bin, (float)(part * running_ns),
                                                            (float)(part * wait_ns)});
    }
    return err;
}

static int take_waits(void *context, const void *record, u32 host)
{
    const struct wait_total_record *total = record;
    struct account *account = context;
    double share;
    long number = thread_in_run(account, host, total->task,
                                span__of(total->time_ns, total->duration_ns), &share);

    if (number < 0)
        return number == -1 ? 0 : (int)number;
    account->threads.items[number].waits_ns[total->kind < WAIT_KINDS ? total->kind : WAIT_OTHER] +=
        (double)share_of(total->wait_ns, share);
    return 0;
}

int account__open(struct account *account, struct session *session, const struct filter *filter)
{
    *account = (struct account){session, filter, .thread_places = IDMAP(size_t),
                                .load_places = IDMAP(size_t), .claim_places = IDMAP(size_t)};
    for (u32 host = 0; host < session__host_count(session); host++) {
        struct span *run = &account->runs[host];

        session__span(session, host, &run->begin_ns, &run->end_ns);
        run->begin_ns = MAX(run->begin_ns, MIN(filter->from_ns, MAX_TIME_NS));
        run->end_ns = MIN(session__clip_to_run(session, host, filter->from_ns, filter->to_ns),
                          session__end(session));
        run->end_ns = MAX(run->end_ns, run->begin_ns);
    }
    int err = spans__scan(session, &thread_span_type, filter, take_span, account);

    idmap__free(&account->load_places);
    return err ?: spans__scan(session, &wait_total_type, filter, take_waits, account);
}

void account__free(struct account *account)
{
    vec_free(&account->threads);
    vec_free(&account->loads);
    vec_free(&account->claims);
    idmap__free(&account->thread_places);
    idmap__free(&account->claim_places);
}

bool account__has_ended(const struct account *account, u32 host)
{
    const struct mark_record *exit = session__mark(account->session, host, MARK_TARGET_EXIT);

    return exit && exit->time_ns <= session__duration(account->session);
}

int account__claim(struct account *account, size_t finding, size_t thread, double ns,
                   struct span span)
{
    if (!(ns > 0))
        return 0;
    size_t *place = idmap__put(&account->claim_places, (u64)finding << 32 | thread);

    if (!place || (!*place && vec_push(&account->claims, (struct claim){finding, thread})))
        return -ENOMEM;
    *place = *place ?: account->claims.count;
    account->claims.items[*place - 1].ns += ns;
    span__cover(&account->claims.items[*place - 1].span, span);
    account->threads.items[thread].claimed_ns += ns;
    return 0;
}
