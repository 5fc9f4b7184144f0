/* Decides which events to sample, and how often, from what was asked and what the machine allows.
 */
#pragma once

#include "probe/collect_options.h"
#include "sampling/record/events.h"

struct writer;

#define MAX_EVENTS 32

struct event_selection {
    struct event events[MAX_EVENTS];
    size_t count;
};

/* Writes a note for each event that cannot be had, and marks it PMU_EVENT_UNAVAILABLE. */
int event_selection__make(struct event_selection *selection, const struct collect_options *options,
                          struct writer *writer);

/*
 * Opens the event on this thread, and gives up what the kernel refuses: events in the kernel, then
 * sampling. Fails, with the reason as the message, if the event is of no use.
 */
int event__try(struct event *event);
