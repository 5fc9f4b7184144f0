/* Puts into words where a request's time went. */
#pragma once

#include "correlate/waits/waiters.h"
#include "diskio/report/requests.h"

struct why {
    char text[768];
};

/* "queued 12 ms behind 212 writeback requests from pid 4242 (cp); in the device 2 ms" */
void why__explain(struct why *why, const struct request *request,
                  const struct queued_before *ahead);
/* Adds "; db (tid 4243) waited 14 ms", if a wait is known. */
void why__add_waiter(struct why *why, struct waiter waiter);
