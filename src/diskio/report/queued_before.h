/* Finds whose requests were ahead of some others. Private to src/diskio. */
#pragma once

#include "diskio/report/request_filter.h"

/* Fills an item of `answers` for each subject. No filter applies to the requests ahead. */
int queued_before__find(struct session *session, const held_requests *subjects,
                        struct queued_before *answers);
