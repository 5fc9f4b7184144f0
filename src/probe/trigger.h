/*
 * --stop-on-slow. Collectors offer what is slow or stuck, and the trigger fires once: it sets the
 * mark and writes the note. One stall is often offered as a wait, a call and a request, so the
 * first two are held for a moment, in which the more telling one can take their place.
 *
 * For --save-on-slow it fires again after each trigger__rearm, and leaves the note to the save.
 *
 * Every function but trigger__open accepts NULL, which never fires.
 */
#pragma once

#include "probe/collect_options.h"
#include "result/records/block.h"
#include "result/records/calls.h"
#include "result/records/definitions.h"
#include "result/records/stuck.h"
#include "result/records/waits.h"

struct probe;
struct trigger;
struct writer;

#define TRIGGER_MARK "slow-request"
#define INCIDENT_MARK "incident" /* in a result that can have several */

struct stall {
    s64 start_ns;
    s64 seen_ns;      /* when something slow was last offered */
    const char *kind; /* a literal, for messages that must name no file or process */
    char text[1024];
};

/* Leaves NULL if the options ask for none. Close it after the probe. */
int trigger__open(const struct collect_options *options, struct writer *writer, struct probe *probe,
                  struct trigger **trigger);
void trigger__close(struct trigger *trigger);

/* The age from which something is stuck. */
s64 trigger__stuck_ns(const struct trigger *trigger);

/* For those that the probe does not define. */
void trigger__name_task(struct trigger *trigger, const struct task_record *task);
void trigger__name_file(struct trigger *trigger, const struct file_record *file);

/* These take anything, and pass over what is quick, an ordinary sleep, or outside --device. */
void trigger__offer_request(struct trigger *trigger, const struct request_record *request);
void trigger__offer_call(struct trigger *trigger, const struct call_record *call);
void trigger__offer_wait(struct trigger *trigger, const struct wait_record *wait);
/* `waited_ns` is how long it is known to have waited, which may differ from its age. */
void trigger__offer_stuck(struct trigger *trigger, const struct stuck_record *stuck, s64 waited_ns);

/* True once for an offer that is held: it is time to look for a stuck request behind it. */
bool trigger__wants_look(struct trigger *trigger);
/* Fires for an offer that has been held long enough. Returns whether it has ever fired. */
bool trigger__settle(struct trigger *trigger, s64 now_ns);
/* What it has fired for, or NULL. */
const struct stall *trigger__stall(const struct trigger *trigger);
/* What had become slow by the last offer is part of that stall, and does not fire it again. */
void trigger__rearm(struct trigger *trigger);
