/*
 * One sweep through time. As it passes a call's beginning, the call becomes its thread's current
 * one, and a call that requests can follow later leaves pieces in the zones of its file.
 */
#include "correlate/calls/call_join.h"

#include "base/idmap.h"

#define ZONE_SHIFT 18
#define WHOLE_FILE_ZONE UINT64_MAX
#define NO_CALL SIZE_MAX
/* The sweep goes on for this long after the last call. */
#define LONGEST_THROTTLE_NS (10 * NS_PER_S)
/* Summary mode rounds the times of quick calls. */
#define ROUNDING_NS 2048

/* Data that is dirty, or that an asynchronous operation is transferring. */
struct piece {
    size_t call;
    u64 begin, end;
};

typedef VEC(struct piece) zone;

/* A copy is two calls at once. */
struct current_calls {
    size_t last, read;
};

struct join {
    struct session *session;
    const call_list *calls;
    call_link_visitor visit;
    void *context;
    struct idmap threads, zones;
    size_t next_call;
    s64 last_end_ns;       /* of the calls that have begun */
    struct call_link link; /* has the request and part at hand */
};

struct list_builder {
    struct filter filter;
    u64 limit;
    call_list *calls;
};

static int compare_calls(const void *left, const void *right)
{
    const struct call_record *a = left, *b = right;

    if (a->time_ns != b->time_ns)
        return COMPARE(a->time_ns, b->time_ns);
    return a->task != b->task ? COMPARE(a->task, b->task) : COMPARE(a->call, b->call);
}

static void cut_list(struct list_builder *builder)
{
    call_list *calls = builder->calls;

    vec_sort(calls, compare_calls);
    if (builder->limit && calls->count > builder->limit) {
        calls->count = builder->limit;
        builder->filter.to_ns = calls->items[calls->count - 1].record.time_ns + 1;
    }
}

static int list_call(void *context, const struct group_member *member,
                     const struct call_record *call)
{
    struct list_builder *builder = context;

    if (builder->limit && builder->calls->count / 2 > builder->limit)
        cut_list(builder);
    return vec_push(builder->calls, (struct listed_call){*call, member->host});
}

int calls__list(struct session *session, const struct filter *filter, u64 limit, call_list *calls)
{
    struct list_builder builder = {*filter, limit, calls};
    int err = calls__each(session, &builder.filter, list_call, &builder);

    cut_list(&builder);
    return err;
}

static s64 end_of(const struct call_record *call)
{
    if (call->flags & CALL_UNTIMED)
        return INT64_MAX;
    return call->time_ns + (s64)call__span_ns(call) + ROUNDING_NS;
}

static bool is_on_device(const struct join *join, const struct call_record *call)
{
    return call->flags & CALL_ON_DEVICE ||
           mount__shows_traffic(
               session__mount_of(join->session, session__file(join->session, call->file)));
}

static bool leaves_dirty_data(const struct join *join, const struct call_record *call)
{
    return call->call == CALL_WRITE && !(call->flags & CALL_DIRECT) && is_on_device(join, call);
}

static bool sends_dirty_data(const struct call_record *call)
{
    return call->call == CALL_SYNC || call->call == CALL_WRITEBACK;
}

static u64 thread_key(u32 host, const struct task_record *task)
{
    return (u64)host << 32 | task->tid;
}

static u64 zone_key(u32 host, const struct file_record *file, u64 number)
{
    return hash_add(hash_add(hash_add((u64)host << 32 | file->device, 0), file->inode), number);
}

static int add_piece(struct join *join, u64 key, struct piece piece)
{
    zone *pieces = idmap__put(&join->zones, key);

    return pieces ? vec_push(pieces, piece) : fail_memory();
}

static int add_pieces(struct join *join, size_t index)
{
    const struct listed_call *listed = &join->calls->items[index];
    const struct call_record *call = &listed->record;
    const struct file_record *file = session__file(join->session, call->file);
    u64 begin = call->offset, end = begin + call__bytes(call);
    int err = 0;

    if (!file || !is_on_device(join, call))
        return 0;
    if (sends_dirty_data(call))
        return add_piece(join, zone_key(listed->host, file, WHOLE_FILE_ZONE),
                         (struct piece){index, 0, UINT64_MAX});
    while (!err && call->flags & CALL_HAS_OFFSET && begin < end) {
        u64 number = begin >> ZONE_SHIFT, last = MIN(end - 1, begin | ((1 << ZONE_SHIFT) - 1));

        err = add_piece(join, zone_key(listed->host, file, number),
                        (struct piece){index, begin, last + 1});
        begin = last + 1;
    }
    return err;
}

static int begin_call(struct join *join, size_t index)
{
    const struct listed_call *listed = &join->calls->items[index];
    const struct call_record *call = &listed->record;
    const struct task_record *task = session__task(join->session, call->task);

    join->last_end_ns =
        MAX(join->last_end_ns, leaves_dirty_data(join, call) ? INT64_MAX : end_of(call));
    if (task && task->tid && !(call->flags & CALL_ASYNC)) {
        bool known = idmap__find(&join->threads, thread_key(listed->host, task));
        struct current_calls *current = idmap__put(&join->threads, thread_key(listed->host, task));

        if (!current)
            return fail_memory();
        /* Summary mode may have kept just one end of a copy. */
        bool has_read = known && call->flags & CALL_ALSO_READ &&
                        join->calls->items[current->last].record.time_ns == call->time_ns;

        current->read = has_read ? current->last : NO_CALL;
        current->last = index;
    }
    return call->flags & CALL_ASYNC || leaves_dirty_data(join, call) ? add_pieces(join, index) : 0;
}

/* A request that a cgroup held back may have been asked for long before it was made. */
static bool is_over(const struct call_record *call, const struct request *request)
{
    return request->time_ns - (s64)request->throttle_ns > end_of(call);
}

/* The call that a thread was in when the request was asked for. */
static size_t call_in_progress(const struct join *join, const struct task_record *task)
{
    const struct request *request = join->link.request;
    const struct current_calls *current =
        task ? idmap__find(&join->threads, thread_key(request->host, task)) : NULL;

    if (!current)
        return NO_CALL;
    size_t index =
        request->op == OP_READ && current->read != NO_CALL ? current->read : current->last;
    const struct call_record *call = &join->calls->items[index].record;

    if (call->time_ns > request->time_ns - (s64)request->throttle_ns + ROUNDING_NS &&
        request->time_ns > end_of(call))
        return NO_CALL;
    return is_over(call, request) ? NO_CALL : index;
}

static int report(struct join *join, size_t call, enum link_kind kind, u64 bytes)
{
    struct call_link *link = &join->link;
    u64 whole = link->request->record->bytes, device_ns = link->request->device_ns;

    link->call = call;
    link->kind = kind;
    link->bytes = bytes;
    link->device_ns =
        bytes < whole ? (u64)((double)device_ns * (double)bytes / (double)whole) : device_ns;
    return join->visit(join->context, link);
}

static bool piece_fits(const struct join *join, const struct call_record *call)
{
    const struct task_record *task = session__task(join->session, call->task);
    const struct origin *origin = join->link.part->origin;
    enum op op = join->link.request->op;

    if (leaves_dirty_data(join, call))
        return origin->cause == CAUSE_WRITEBACK;
    if (!task || !origin->task || task->pid != origin->task->pid)
        return false;
    if (sends_dirty_data(call))
        return op != OP_READ && origin->cause != CAUSE_DIRECT;
    return op == (call->call == CALL_READ ? OP_READ : OP_WRITE) && origin->cause != CAUSE_WRITEBACK;
}

/* Takes [begin, end) out of a piece. What lies beyond a hole in its middle becomes a new piece. */
static int consume(zone *pieces, size_t at, u64 begin, u64 end)
{
    struct piece *piece = &pieces->items[at], rest = {piece->call, end, piece->end};

    if (begin == piece->begin) {
        piece->begin = end;
        return 0;
    }
    piece->end = begin;
    return rest.begin < rest.end ? vec_push(pieces, rest) : 0;
}

/* Sets `*forcer` to NO_CALL if the data is that call's own. */
static int link_piece(struct join *join, zone *pieces, size_t at, size_t *forcer)
{
    const struct request_part *part = join->link.part;
    struct piece piece = pieces->items[at];
    const struct call_record *call = &join->calls->items[piece.call].record;
    u64 begin = MAX(piece.begin, (u64)part->offset);
    u64 end = MIN(piece.end, (u64)part->offset + part->bytes);
    bool over = is_over(call, join->link.request);

    if (over && !leaves_dirty_data(join, call)) {
        pieces->items[at].begin = piece.end;
        return 0;
    }
    if ((!sends_dirty_data(call) && begin >= end) || !piece_fits(join, call))
        return 0;
    if (sends_dirty_data(call))
        return report(join, piece.call,
                      part->origin->cause == CAUSE_WRITEBACK ? LINK_FORCED : LINK_DURING,
                      part->bytes);
    if (*forcer == piece.call)
        *forcer = NO_CALL;
    int err = report(join, piece.call, over ? LINK_LATER : LINK_DURING, end - begin);

    return err ? err : consume(pieces, at, begin, end);
}

static int link_zone(struct join *join, u64 number, size_t *forcer)
{
    u64 key = zone_key(join->link.request->host, join->link.part->origin->file, number);
    zone *pieces = idmap__find(&join->zones, key);
    size_t kept = 0;
    int err = 0;

    if (!pieces)
        return 0;
    for (size_t i = 0; i < pieces->count; i++) {
        err = err ? err : link_piece(join, pieces, i, forcer);
        if (pieces->items[i].begin < pieces->items[i].end)
            pieces->items[kept++] = pieces->items[i];
    }
    pieces->count = kept;
    return err;
}

static int link_part(struct join *join, const struct request_part *part)
{
    bool writeback = part->origin->cause == CAUSE_WRITEBACK;
    const struct task_record *submitter =
        session__task(join->session, join->link.request->record->submitter);
    size_t call = call_in_progress(join, writeback ? submitter : part->origin->task);
    int err = 0;

    join->link.part = part;
    if (part->origin->file && join->zones.count) {
        u64 begin = part->offset, end = part->offset < 0 ? 0 : begin + part->bytes;

        err = link_zone(join, WHOLE_FILE_ZONE, &call);
        for (u64 number = begin >> ZONE_SHIFT; !err && end && number <= (end - 1) >> ZONE_SHIFT;
             number++)
            err = link_zone(join, number, &call);
    }
    if (err || call == NO_CALL)
        return err;
    return report(join, call, writeback ? LINK_FORCED : LINK_DURING, part->bytes);
}

static int link_request(void *context, const struct request *request)
{
    struct join *join = context;
    const call_list *calls = join->calls;
    int err = 0;

    while (!err && join->next_call < calls->count &&
           calls->items[join->next_call].record.time_ns <= request->time_ns)
        err = begin_call(join, join->next_call++);
    if (join->next_call == calls->count &&
        request->time_ns - LONGEST_THROTTLE_NS > join->last_end_ns)
        return 1;
    join->link.request = request;
    join->link.request_number++;
    for (size_t i = 0; !err && request->counted && i < request->part_count; i++)
        err = link_part(join, &request->parts[i]);
    return err;
}

int calls__join(struct session *session, const call_list *calls, call_link_visitor visit,
                void *context)
{
    struct join join = {session,     calls, visit,    context, IDMAP(struct current_calls),
                        IDMAP(zone), 0,     INT64_MIN};
    struct filter filter = FILTER_ALL;
    zone *pieces;

    if (!calls->count)
        return 0;
    filter.from_ns = calls->items[0].record.time_ns;
    int err = requests__by_time(session, &filter, link_request, &join);

    idmap_each(pieces, &join.zones)
        vec_free(pieces);
    idmap__free(&join.zones);
    idmap__free(&join.threads);
    return MIN(err, 0);
}
