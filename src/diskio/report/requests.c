#include "diskio/report/requests.h"

#include <string.h>

#include "diskio/report/request_filter.h"

const char *request__status(const struct request *request)
{
    if (request->record->flags & REQUEST_UNFINISHED)
        return "unfinished";
    if (!request->record->error)
        return "ok";
    const char *name = strerrorname_np(request->record->error);

    return name ? name : "EUNKNOWN";
}

struct scan {
    chunk_list chunks;
    struct request_filter *request_filters;
    request_visitor visit;
    u8 *contexts;
    size_t context_size;
};

static int scan_chunk(void *context, u32 worker, size_t number)
{
    struct scan *scan = context;

    return request_filter__visit(
        &scan->request_filters[worker], scan->chunks.items[number], scan->visit,
        worker ? scan->contexts + worker * scan->context_size : scan->contexts);
}

int requests__scan(struct session *session, const struct filter *filter, enum request_span span,
                   request_visitor visit, void *contexts, size_t context_size, u32 workers)
{
    struct scan scan = {
        {0}, request_filters__new(session, filter, span), visit, contexts, context_size};
    int err = scan.request_filters ? session__select_chunks(session, filter, span, &scan.chunks)
                                   : -ENOMEM;

    if (!err)
        err = parallel__run(scan.chunks.count, workers, scan_chunk, &scan);
    vec_free(&scan.chunks);
    return request_filters__free(scan.request_filters, err);
}
