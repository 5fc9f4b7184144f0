#include "formats/csv/imported.h"

#include <math.h>
#include <stdio.h>

#include "base/log.h"
#include "base/pool.h"
#include "query/tracks.h"

/* A file may give every interval a name of its own. */
#define MAX_TRACKS 256

struct scan {
    struct session *session;
    const struct filter *filter;
    imported_visitor visit;
    void *context;
};

static int place_record(void *context, const void *stored, u32 host)
{
    const struct scan *scan = context;
    const struct imported_record *record = stored;
    const struct filter *filter = scan->filter;
    s64 time_ns, end_ns;

    if (record->kind >= IMPORTED_KIND_COUNT || record->duration_ns > MAX_TIME_NS ||
        record->since_start_ns > MAX_TIME_NS || record->since_start_ns < -MAX_TIME_NS)
        return 0;
    time_ns = session__zero(scan->session, host) + record->since_start_ns;
    end_ns = time_ns + (s64)MAX(record->duration_ns, 1);
    if (end_ns <= filter->from_ns || time_ns >= filter->to_ns ||
        (filter->pid && record->pid != filter->pid))
        return 0;
    return scan->visit(scan->context, record, host, time_ns);
}

int imported__scan(struct session *session, const struct filter *filter, imported_visitor visit,
                   void *context)
{
    return session__scan(session, &imported_type, place_record,
                         &(struct scan){session, filter, visit, context});
}

struct imported_track {
    struct track *track;
    /* Of an instant: the share of each interval that its samples cover. */
    struct track covered;
};

struct builder {
    struct tracks *tracks;
    struct pool names; /* "HOST NAME", numbered as `list` is */
    VEC(struct imported_track) list;
    bool too_many;
};

/* Intervals of one name share a track. A counter has one for each process or thread. */
static void name_track(char *name, size_t size, const struct imported_record *record)
{
    static const char *const quantities[] = {"imported_active", "imported_rate", "imported"};
    int used = snprintf(name, size, "%s:%.256s", quantities[record->kind], record->name);

    if (record->kind != IMPORTED_INTERVAL && record->tid)
        snprintf(name + used, size - used, ":%u/%u", record->pid, record->tid);
    else if (record->kind != IMPORTED_INTERVAL && record->pid)
        snprintf(name + used, size - used, ":%u", record->pid);
}

static int add_track(struct builder *builder, u8 kind, u32 host, const char *name)
{
    struct imported_track made = {
        tracks__get(builder->tracks, host, kind == IMPORTED_TOTAL ? "1/s" : "", "%s", name)};

    if (!made.track)
        return -ENOMEM;
    if (kind == IMPORTED_INTERVAL)
        tracks__zero(builder->tracks, made.track);
    if (kind == IMPORTED_INSTANT)
        made.covered.values = calloc(builder->tracks->intervals + 1, sizeof(double));
    if ((kind == IMPORTED_INSTANT && !made.covered.values) || vec_push(&builder->list, made)) {
        free(made.covered.values);
        return fail_memory();
    }
    return 0;
}

static void add_values(const struct tracks *tracks, struct imported_track *to,
                       const struct imported_record *record, s64 time_ns)
{
    s64 end_ns = time_ns + (s64)record->duration_ns;

    if (record->kind == IMPORTED_INTERVAL) {
        tracks__add_level(tracks, to->track, time_ns, end_ns, 1);
    } else if (record->kind == IMPORTED_INSTANT && isfinite(record->value)) {
        end_ns = MAX(end_ns, time_ns + 1);
        tracks__add_level(tracks, to->track, time_ns, end_ns, record->value);
        tracks__add_level(tracks, &to->covered, time_ns, end_ns, 1);
    } else if (record->kind == IMPORTED_TOTAL && isfinite(record->increase)) {
        tracks__add_amount(tracks, to->track, time_ns, end_ns, record->increase);
    }
}

static int add_record(void *context, const struct imported_record *record, u32 host, s64 time_ns)
{
    struct builder *builder = context;
    char name[320], key[336];

    name_track(name, sizeof(name), record);
    size_t size = snprintf(key, sizeof(key), "%u %s", host, name);
    long number = pool__find(&builder->names, key, size);

    if (number < 0 && builder->list.count == MAX_TRACKS) {
        builder->too_many = true;
        return 0;
    }
    if (number < 0) {
        number = pool__add(&builder->names, key, size);
        if (number < 0 || add_track(builder, record->kind, host, name))
            return -ENOMEM;
    }
    add_values(builder->tracks, &builder->list.items[number], record, time_ns);
    return 0;
}

static int fill_tracks(struct session *session, const struct filter *filter, struct tracks *tracks)
{
    struct builder builder = {tracks};
    int err = imported__scan(session, filter, add_record, &builder);

    vec_each(item, &builder.list) {
        for (size_t i = 0; item->covered.values && i < tracks->intervals; i++)
            item->track->values[i] /= item->covered.values[i];
        free(item->covered.values);
    }
    if (builder.too_many)
        log__warn("only the first %d imported names have tracks; 'platio report imported' has all",
                  MAX_TRACKS);
    vec_free(&builder.list);
    pool__free(&builder.names);
    return err;
}

const struct track_source imported_track_source = {TRACKS_OUTSIDE + 1, fill_tracks};
