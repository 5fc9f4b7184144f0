/* Where request totals come from: memory, the index, or a scan. */
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "diskio/report/index.h"

/* A result with fewer records is scanned in a few milliseconds, and gets no index. */
#define INDEX_LEAST_ROWS 65536

void request_totals__read_index(struct session *session, u32 host)
{
    struct chunk_index *chunk_index = session__chunk_index(session, host);

    if (chunk_index->index_tried || chunk_index->whole)
        return;
    chunk_index->index_tried = true;
    if (index__read(session, host, &chunk_index->whole))
        log__debug("%s: the index is not used: %s", session__path(session, host), error__text());
}

static int get_whole(struct session *session, u32 host)
{
    struct chunk_index *chunk_index = session__chunk_index(session, host);
    chunk_numbers damaged = {0};

    request_totals__read_index(session, host);
    if (chunk_index->whole)
        return 0;
    int err = request_totals__scan(session, host, &FILTER_ALL, &chunk_index->whole);

    /* The index of a result that is still growing would be stale at once. */
    if (err || chunk_index->has_grown)
        return err;
    err = index__find_damage(session, host, &damaged);
    if (!err && chunk_index->rows >= INDEX_LEAST_ROWS && index__write(session, host, &damaged))
        log__debug("%s: no index was saved: %s", session__path(session, host), error__text());
    vec_free(&damaged);
    return err;
}

int request_totals__prepare(struct session *session, const struct filter *filter)
{
    int err = 0;

    for (u32 host = 0; !err && host < session__host_count(session); host++) {
        if (filter__kinds(filter) & FILTER_TIME)
            request_totals__read_index(session, host);
        else
            err = get_whole(session, host);
    }
    return err;
}

char *request_totals__filter_key(const struct filter *filter)
{
    const char *texts[] = {filter->process,
                           filter->file_glob,
                           filter->function,
                           filter->cgroup,
                           filter->containers.container,
                           filter->containers.pod,
                           filter->containers.namespace};
    char *key = NULL;
    size_t size;
    FILE *stream = open_memstream(&key, &size);

    if (!stream)
        return NULL;
    fprintf(stream, "%u %u %u %lld %lld %llu %llu %lld %lld %d %d", filter->ops, filter->causes,
            filter->pid, filter->slower_than_ns, filter->faster_than_ns, filter->min_bytes,
            filter->max_bytes, filter->from_ns, filter->to_ns, filter->by_completion,
            filter->with_own);
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        fprintf(stream, " %zu:%s", texts[i] ? strlen(texts[i]) + 1 : 0, texts[i] ? texts[i] : "");
    if (filter->without_depth)
        fputs(" without depth", stream);
    if (filter->without_servers) {
        fputs(" without servers", stream);
        vec_each(device, &filter->devices)
            fprintf(stream, " %zu:%s", strlen(*device), *device);
    }
    if (!fclose(stream))
        return key;
    free(key);
    return NULL;
}

int request_totals__get(struct session *session, u32 host, const struct filter *filter,
                        const struct request_totals **host_totals)
{
    struct chunk_index *chunk_index = session__chunk_index(session, host);
    struct filter every_device = *filter;
    int err = 0;

    /* The choice of devices decides whose servers are left out. */
    if (!filter->without_servers)
        every_device.devices.count = 0;
    if (!filter__kinds(&every_device) && !filter->with_own && !filter->without_servers &&
        !filter->without_depth) {
        err = get_whole(session, host);
        *host_totals = chunk_index->whole;
        return err;
    }
    char *key = request_totals__filter_key(filter);

    if (!key)
        return fail_memory();
    if (!chunk_index->filtered || strcmp(key, chunk_index->filter_key) != 0) {
        request_totals__free(chunk_index->filtered);
        chunk_index->filtered = NULL;
        request_totals__read_index(session, host);
        err = request_totals__scan(session, host, &every_device, &chunk_index->filtered);
    }
    free(chunk_index->filter_key);
    chunk_index->filter_key = key;
    *host_totals = chunk_index->filtered;
    return err;
}
