/*
 * A collector writes one kind of records, and knows no other collector. To add one, define
 * `const struct collector NAME_collector` and put NAME into COLLECTORS in its Makemodule.am.
 */
#pragma once

#include "probe/collect_options.h"

struct containers;
struct held_ids;
struct probe;
struct stacks;
struct trigger;
struct writer;

/* Outlives every collector. */
struct collector_env {
    const struct collect_options *options;
    struct writer *writer;
    struct probe *probe; /* NULL where BPF cannot be used, or no collector needs it */
    struct containers *containers;
    struct stacks *stacks;
    struct trigger *trigger; /* NULL without --stop-on-slow or --save-on-slow */
    uid_t uid;               /* the invoking user, even under sudo */
    gid_t gid;

    /* For `open` to add to: a launched command gets these descriptors and variables. */
    VEC(int) launch_fds;
    VEC(char *) launch_variables; /* "NAME=value", each from malloc */

    /* Set by the collector that follows asynchronous file operations, while it is open. */
    bool (*has_pending_operation)(void *operations, u64 task);
    void *operations;

    /* Set before `start`. */
    pid_t launched;      /* the command, held before its exec; or 0 */
    VEC(pid_t) attached; /* the running processes that are targets; empty for -a */
};

/* Receives the findings of `platio check`. `fix` is NULL for what is available. */
struct checklist {
    void (*add)(struct checklist *list, const char *name, bool available, const char *detail,
                const char *fix);
};

enum bpf_need {
    BPF_UNUSED,
    BPF_OPTIONAL,
    BPF_NEEDED,
};

/* Every operation is called from the main thread, and all but `wanted` and `open` may be NULL. */
struct collector {
    const char *name; /* as the user reads it: "block requests" */
    enum bpf_need bpf;
    bool costly; /* too much so for `monitor`, which leaves a note in its place */
    /*
     * If an essential collector cannot open or start, collection fails. Any other is dropped with
     * a "not available" note, unless it returns -EINVAL, which means that its options are wrong.
     */
    bool (*essential)(const struct collect_options *options);
    bool (*wanted)(const struct collect_options *options);

    /* The slow part, before a command is forked. Frees what it made if it fails. */
    int (*open)(struct collector_env *env, void **self);
    /* Just before time 0: the targets exist, and a launched command is still held. */
    int (*start)(void *self);
    /* Recording is off until the first call. BPF programs follow probe_recording() instead. */
    void (*set_recording)(void *self, bool on);
    /*
     * After the probe's rings were drained: about every 10 ms, but in a quiet `monitor` only before
     * each look. Must not block.
     */
    void (*tick)(void *self, s64 now_ns);
    /* When it needs a tick even then; or 0. */
    s64 (*next_tick)(void *self);
    /*
     * After a tick, about four times a second until the run ends, and in pauses too: find what is
     * stuck. With `all`, also write what is in flight but not yet stuck.
     */
    void (*find_stuck)(void *self, s64 now_ns, bool all);
    /*
     * After a flight recorder has forgotten old definitions: names each id that it has taken, and
     * may use for the first time in over two seconds. See writer__hold.
     */
    void (*hold)(void *self, struct held_ids *held);
    /* Asked at each tick once the run is over; recording goes on while any collector says true. */
    bool (*settling)(void *self, s64 waited_ns);
    /* Recording is off and the rings are empty: write the last records. */
    void (*stop)(void *self);
    void (*close)(void *self);

    void (*check)(struct checklist *list);
};

/* Ends with NULL. */
extern const struct collector *const collector_table[];
