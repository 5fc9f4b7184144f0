/* Finds whose requests were ahead of some others. Private to src/correlate. */
#pragma once

#include "correlate/selector.h"

/* Fills an item of `answers` for each subject. No filter applies to the requests ahead. */
int ahead__find(struct session *session, const held_requests *subjects, struct ahead *answers);
