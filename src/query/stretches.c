#include "query/stretches.h"

#include <stdint.h>
#include <string.h>

#include "result/records/job.h"

static bool holds(const struct chunk_info *chunk, const struct record_type *type)
{
    return !strcmp(chunk->type, type->name);
}

static bool is_boundary(const struct chunk_info *chunk)
{
    return holds(chunk, &part_type) || holds(chunk, &cut_type);
}

/* These are what a flight recorder keeps for the whole run, and definitions. */
static bool is_shared(const struct chunk_info *chunk)
{
    return chunk->first_ns == INT64_MIN || holds(chunk, &note_type) ||
           holds(chunk, &rank_process_type) || holds(chunk, &rank_exit_type);
}

static int end_stretch(stretch_list *list, struct stretch *stretch, s64 to_ns, size_t end_chunk)
{
    stretch->to_ns = to_ns;
    stretch->end_chunk = end_chunk;
    return stretch->records ? vec_push(list, *stretch) : 0;
}

int stretches__list(const struct session *session, u32 host, stretch_list *list)
{
    const struct reader *reader = session__reader(session, host);
    size_t count = reader__chunk_count(reader);
    s64 zero_ns = session__zero(session, host), begin_ns, end_ns;
    struct stretch stretch = {0};

    session__span(session, host, &begin_ns, &end_ns);
    *list = (stretch_list){0};
    for (size_t number = 0; number < count; number++) {
        struct chunk_info chunk = reader__chunk(reader, number);

        if (is_shared(&chunk))
            continue;
        if (!is_boundary(&chunk)) {
            stretch.records += chunk.rows;
            stretch.requests += holds(&chunk, &request_type) ? chunk.rows : 0;
            continue;
        }
        s64 time_ns = MIN(MAX(chunk.first_ns, zero_ns), MAX_TIME_NS) - zero_ns;

        /* Their order in the result counts: a cut may have a time before that of the last part. */
        if (time_ns == stretch.from_ns)
            continue;
        /* The few records from before the first part outlast it, but are no stretch. */
        if (!stretch.first_chunk && !stretch.requests && time_ns + zero_ns == begin_ns)
            stretch.records = 0;
        if (end_stretch(list, &stretch, time_ns, number))
            return -ENOMEM;
        stretch = (struct stretch){time_ns, .first_chunk = number};
    }
    if (end_stretch(list, &stretch, 0, count))
        return -ENOMEM;
    if (list->count)
        list->items[list->count - 1].last = true;
    return 0;
}

/* A short stretch may have no reading of the clocks. Returns the nearest chunk of them, or -1. */
static long find_clocks(const struct reader *reader, const struct stretch *stretch)
{
    long found = -1;

    for (size_t number = 0; number < reader__chunk_count(reader); number++) {
        struct chunk_info chunk = reader__chunk(reader, number);

        if (!holds(&chunk, &clocks_type))
            continue;
        if (number >= stretch->first_chunk)
            return (long)number;
        found = (long)number;
    }
    return found;
}

int stretch__open(const struct stretch *stretch, const struct session *session, u32 host,
                  struct session **narrowed)
{
    const struct reader *whole = session__reader(session, host);
    size_t count = reader__chunk_count(whole);
    bool is_whole = !stretch->first_chunk && stretch->end_chunk == count;
    enum chunk_use *uses = calloc(count + 1, sizeof(*uses));
    struct reader *reader;

    if (!uses)
        return fail_memory();
    for (size_t number = 0; !is_whole && number < count; number++) {
        struct chunk_info chunk = reader__chunk(whole, number);

        if (is_shared(&chunk))
            uses[number] = CHUNK_TIMELESS;
        else if (number < stretch->first_chunk || number >= stretch->end_chunk)
            uses[number] = CHUNK_LEFT_OUT;
    }
    long clocks = find_clocks(whole, stretch);

    if (clocks >= 0 && uses[clocks] == CHUNK_LEFT_OUT)
        uses[clocks] = CHUNK_TIMELESS;
    int err = reader__narrow(whole, uses, &reader);

    free(uses);
    return err ? err
               : session__open_narrowed(session, host, reader, stretch->from_ns, stretch->to_ns,
                                        narrowed);
}
