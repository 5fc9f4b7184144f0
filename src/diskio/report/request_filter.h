/* Turns stored records into the requests that pass a filter. Private to src/diskio. */
#pragma once

#include "base/idmap.h"
#include "diskio/report/chunk_index.h"

/* One for each thread. */
struct request_filter {
    struct session *session;
    struct filter filter;
    enum request_span span;

    struct cursor *cursor;
    u8 *disk_choices;
    bool has_servers; /* some device has a server_pid */
    u64 last_disk;
    size_t last_disk_slot;
    struct idmap origin_matches; /* on origins, by id */
    VEC(struct request_part) parts;
} __attribute__((aligned(64))); /* a cache line, since they stand in arrays */

/* An array of MAX_WORKERS of them, or NULL when out of memory. */
struct request_filter *request_filters__new(struct session *session, const struct filter *filter,
                                            enum request_span span);
/* Accepts NULL. Returns `err`, or else the failure that left definitions unread. */
int request_filters__free(struct request_filter *request_filters, int err);

enum selection {
    REQUEST_REJECTED,
    REQUEST_OWN, /* rejected only because all of it is platio's own I/O */
    REQUEST_ACCEPTED,
};

#define ROW_BITS 20

/* A request's id is where it is stored: its host, chunk and row. */
static inline u64 request_chunk__id(const struct request_chunk *chunk, size_t row)
{
    return (u64)chunk->host << ID_HOST_SHIFT | (u64)chunk->number << ROW_BITS | row;
}

/* An enum selection, or -errno. Unless it is rejected, `request` is valid until the next call. */
int request_filter__test(struct request_filter *request_filter, const struct request_record *record,
                         u64 id, struct request *request);
/* As reader__decode. Also narrows the chunk's bounds. */
long request_filter__decode(struct request_filter *request_filter, struct request_chunk *chunk,
                            const struct request_record **records);
/* Visits the chunk's accepted requests, and returns as the visitor does. */
int request_filter__visit(struct request_filter *request_filter, struct request_chunk *chunk,
                          request_visitor visit, void *context);

/* A record that outlasts its chunk. */
struct held_request {
    struct request_record record; /* owns its lists */
    s64 time_ns;
    u64 latency_ns;
    u64 slowness_ns; /* throttle_ns plus latency_ns */
    u64 id;          /* breaks ties */
};

typedef VEC(struct held_request) held_requests;

/* All but its record. */
struct held_request held_request__key(const struct request *request);
/* Adds a key, with a copy of the record. */
int held_requests__add(held_requests *list, struct held_request key,
                       const struct request_record *record);
/* Drops all but the first `count`. */
void held_requests__cut(held_requests *list, size_t count);
void held_requests__free(held_requests *list);
/* Makes a request of it again. Returns 0 or -errno. */
int request_filter__restore(struct request_filter *request_filter, const struct held_request *held,
                            struct request *request);
