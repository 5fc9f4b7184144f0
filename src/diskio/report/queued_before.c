/*
 * With the subjects in order of disk and times, those that a request is ahead of form one stretch.
 * Each request therefore adds to its group's count at one position and takes from it at another,
 * and a walk over the positions gives every answer, however deep the queues were.
 */
#include "diskio/report/queued_before.h"

#include <pthread.h>
#include <string.h>

#include "base/pool.h"

struct subject {
    u64 queue;           /* its host and disk */
    s64 time_ns, end_ns; /* it begins with its wait for a tag, if it had one */
    size_t number;
};

/* Requests with one process and one cause. */
struct group {
    const struct task_record *task;
    enum cause cause;
    s64 count;
    bool listed;
};

struct change {
    u64 key; /* the position, then the group */
    s64 count;
};

struct search {
    VEC(struct subject) subjects;
    VEC(s64) times; /* of the subjects, in order whatever their disks */
    chunk_list chunks;
    struct request_filter *request_filters;

    pthread_mutex_t lock; /* guards the rest */
    struct pool group_keys;
    VEC(struct group) groups;
    struct idmap changes; /* s64, by a change's key */
};

struct stretch {
    size_t from, to;
    const struct origin *origin;
};

struct finder {
    const struct search *search;
    VEC(struct stretch) stretches;
};

static u64 queue_of(u32 host, size_t disk_slot)
{
    return (u64)host << 32 | disk_slot;
}

static int by_queue_and_time(const void *a, const void *b)
{
    const struct subject *x = a, *y = b;

    if (x->queue != y->queue)
        return COMPARE(x->queue, y->queue);
    return x->time_ns != y->time_ns ? COMPARE(x->time_ns, y->time_ns)
                                    : COMPARE(x->end_ns, y->end_ns);
}

static int by_number(const void *a, const void *b)
{
    return COMPARE(*(const s64 *)a, *(const s64 *)b);
}

static size_t position(const struct search *search, u64 queue, s64 time_ns, s64 end_ns)
{
    return vec_lower_bound(&search->subjects, by_queue_and_time,
                           (struct subject){queue, time_ns, end_ns});
}

static int find_stretch(void *context, const struct request *request)
{
    struct finder *finder = context;
    const struct search *search = finder->search;
    u64 queue = queue_of(request->host, request->disk_slot);
    struct stretch stretch = {position(search, queue, request->time_ns, request__end(request) + 1),
                              0, request->parts[0].origin};

    if (stretch.from == search->subjects.count ||
        search->subjects.items[stretch.from].queue != queue ||
        search->subjects.items[stretch.from].time_ns >= request__end(request))
        return 0;
    stretch.to = position(search, queue, request__end(request), INT64_MIN);
    return vec_push(&finder->stretches, stretch);
}

static long group_of(struct search *search, const struct origin *origin)
{
    const struct task_record *task = origin->task;
    u64 key[] = {task ? task->pid : 0, task ? (uintptr_t)task->process : 0, origin->cause};
    long number = pool__add(&search->group_keys, key, sizeof(key));

    if (number == (long)search->groups.count &&
        vec_push(&search->groups, (struct group){task, origin->cause}))
        return -ENOMEM;
    return number;
}

static int add_change(struct search *search, size_t at, long group, s64 count)
{
    s64 *sum = idmap__put(&search->changes, (u64)at << 32 | group);

    if (sum)
        *sum += count;
    return sum ? 0 : -ENOMEM;
}

static int search_chunk(void *context, u32 worker, size_t number)
{
    struct search *search = context;
    struct finder finder = {search};
    int err = request_filter__visit(&search->request_filters[worker], search->chunks.items[number],
                                    find_stretch, &finder);

    pthread_mutex_lock(&search->lock);
    vec_each(stretch, &finder.stretches) {
        long group = err ? err : group_of(search, stretch->origin);

        err = group < 0 ? (int)group : add_change(search, stretch->from, group, 1);
        err = err ? err : add_change(search, stretch->to, group, -1);
    }
    pthread_mutex_unlock(&search->lock);
    vec_free(&finder.stretches);
    return err;
}

/* Groups are numbered as threads meet them, so a tie must be broken by what they are. */
static bool outweighs(const struct group *group, const struct queued_before *best)
{
    u32 pid = group->task ? group->task->pid : 0, best_pid = best->task ? best->task->pid : 0;

    if ((u64)group->count != best->most)
        return (u64)group->count > best->most;
    if (pid != best_pid || group->cause != best->cause)
        return pid != best_pid ? pid > best_pid : group->cause > best->cause;
    return group->task && (!best->task || strcmp(group->task->process, best->task->process) < 0);
}

typedef VEC(struct group *) group_list;

/* Also drops the groups that have nothing in flight any more. */
static struct queued_before sum_up(group_list *active)
{
    struct queued_before ahead = {0};
    size_t kept = 0;

    vec_each(item, active) {
        struct group *group = *item;

        group->listed = group->count > 0;
        if (!group->listed)
            continue;
        active->items[kept++] = group;
        if (outweighs(group, &ahead))
            ahead = (struct queued_before){ahead.count, group->count, group->task, group->cause};
        ahead.count += group->count;
    }
    active->count = kept;
    return ahead;
}

static int walk(struct search *search, struct queued_before *answers)
{
    VEC(struct change) changes = {0};
    group_list active = {0};
    const s64 *count;
    size_t next = 0;

    if (vec_reserve(&changes, search->changes.count) ||
        vec_reserve(&active, search->groups.count)) {
        vec_free(&changes);
        return -ENOMEM;
    }
    idmap_each(count, &search->changes)
        changes.items[changes.count++] = (struct change){idmap__key(count), *count};
    vec_sort(&changes, by_number);
    for (size_t at = 0; at < search->subjects.count; at++) {
        for (; next < changes.count && changes.items[next].key >> 32 == at; next++) {
            struct group *group = &search->groups.items[(u32)changes.items[next].key];

            group->count += changes.items[next].count;
            if (!group->listed)
                active.items[active.count++] = group;
            group->listed = true;
        }
        answers[search->subjects.items[at].number] = sum_up(&active);
    }
    vec_free(&changes);
    vec_free(&active);
    return 0;
}

static int list_subjects(struct search *search, struct session *session, const held_requests *held)
{
    vec_each(request, held) {
        size_t disk_slot = session__disk_number(session, request->record.disk) + 1;
        s64 end_ns = request->time_ns + (s64)request->latency_ns;
        s64 begin_ns = request->time_ns - (s64)request__tag_wait_ns(&request->record);
        struct subject subject = {queue_of(id__host(request->id), disk_slot), begin_ns, end_ns,
                                  request - held->items};

        if (vec_push(&search->subjects, subject) || vec_push(&search->times, subject.time_ns))
            return -ENOMEM;
    }
    vec_sort(&search->subjects, by_queue_and_time);
    vec_sort(&search->times, by_number);
    return 0;
}

static void keep_overlapping_chunks(struct search *search)
{
    size_t kept = 0;

    vec_each(chunk, &search->chunks) {
        size_t at = vec_lower_bound(&search->times, by_number, (*chunk)->first_ns);

        if (at < search->times.count && search->times.items[at] < (*chunk)->end_ns)
            search->chunks.items[kept++] = *chunk;
    }
    search->chunks.count = kept;
}

int queued_before__find(struct session *session, const held_requests *subjects,
                        struct queued_before *answers)
{
    struct filter all = FILTER_ALL;

    all.with_own = true;
    struct search search = {
        .request_filters = request_filters__new(session, &all, REQUESTS_BEGUN),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changes = IDMAP(s64),
    };
    int err = search.request_filters ? list_subjects(&search, session, subjects) : -ENOMEM;

    err = err ? err : session__select_chunks(session, &all, REQUESTS_BEGUN, &search.chunks);
    if (!err) {
        keep_overlapping_chunks(&search);
        err = parallel__run(search.chunks.count, parallel__workers(), search_chunk, &search);
    }
    err = err ? err : walk(&search, answers);
    vec_free(&search.subjects);
    vec_free(&search.times);
    vec_free(&search.chunks);
    vec_free(&search.groups);
    pool__free(&search.group_keys);
    idmap__free(&search.changes);
    return request_filters__free(search.request_filters, err);
}
