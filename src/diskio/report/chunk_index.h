/* What is known of each host's request chunks without decoding them. Private to src/diskio. */
#pragma once

#include "diskio/report/requests.h"

struct request_chunk {
    u32 host;
    size_t number; /* in its reader */
    s64 first_ns, last_ns;
    /* Bounds, at their maxima until the chunk was decoded or the index read. */
    s64 end_ns;     /* of completions */
    u64 slowest_ns; /* of throttle_ns plus latency_ns */
};

struct request_totals;

struct chunk_index {
    VEC(struct request_chunk) chunks;
    size_t chunks_seen; /* of the reader's, of any type */
    u64 rows;           /* likewise */
    bool index_tried, has_grown;
    struct request_totals *whole;    /* of FILTER_ALL */
    struct request_totals *filtered; /* the last other one, and its filter */
    char *filter_key;
};

struct chunk_index *session__chunk_index(struct session *session, u32 host);

typedef VEC(struct request_chunk *) chunk_list;

/* Adds a host's chunks that may hold a request that passes the filter, in the order written. */
int chunk_index__select(struct chunk_index *chunk_index, const struct filter *filter,
                        enum request_span span, chunk_list *chunks);
/* The same for every host, after reading any index. */
int session__select_chunks(struct session *session, const struct filter *filter,
                           enum request_span span, chunk_list *chunks);
/* For sorting a chunk_list. */
int request_chunk__by_time(const void *a, const void *b);
