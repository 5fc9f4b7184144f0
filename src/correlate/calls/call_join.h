/*
 * Joins single calls to block requests, by thread, file, offset and time. docs/calls.md states the
 * rules. A call can have many requests, and a request many calls.
 */
#pragma once

#include "calls/report/call_scan.h"
#include "diskio/report/requests.h"

enum link_kind {
    LINK_DURING, /* the call caused it, before it returned */
    LINK_LATER,  /* it wrote back data that the call had left in the page cache */
    LINK_FORCED, /* the call sent data that other calls had left there */
};

struct listed_call {
    struct call_record record;
    u32 host;
};

typedef VEC(struct listed_call) call_list;

/* The calls that pass, in order of time: all of them, or with a `limit` just the first. */
int calls__list(struct session *session, const struct filter *filter, u64 limit, call_list *calls);

struct call_link {
    size_t call; /* in the list */
    const struct request *request;
    const struct request_part *part;
    u64 request_number; /* from 1, in the order of the visits */
    enum link_kind kind;
    u64 bytes, device_ns; /* the call's share of the request */
};

/* Returns 0 to go on, a positive number to stop, or -errno. */
typedef int (*call_link_visitor)(void *context, const struct call_link *link);

/* Visits the links of the listed calls, in the order of their requests. */
int calls__join(struct session *session, const call_list *calls, call_link_visitor visit,
                void *context);
