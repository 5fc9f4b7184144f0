/* What changed in the block I/O of two results. platio-diff(1) states the rules. */
#pragma once

#include "query/groups.h"
#include "query/table.h"

enum side {
    BEFORE,
    AFTER,
    SIDES,
};

enum diff_kind {
    DIFF_TOTAL,
    DIFF_DEVICE,
    DIFF_FILE,
    DIFF_FUNCTION,
    DIFF_PROCESS,
    DIFF_KINDS,
};

/* The sums come first. */
enum diff_metric {
    DIFF_REQUESTS,
    DIFF_BYTES,
    DIFF_ERRORS,
    DIFF_TIME,
    DIFF_P50,
    DIFF_P90,
    DIFF_P99,
    DIFF_MAX,
    DIFF_METRICS,
};

extern const char *const diff_kind_names[DIFF_KINDS];
extern const char *const diff_metric_names[DIFF_METRICS];

struct figures {
    bool present, timed; /* without `timed`, the times are unknown */
    u64 values[DIFF_METRICS];
};

/* One operation on one device, file, function or process. */
struct change {
    enum diff_kind kind;
    const char *name; /* "" if unknown */
    enum op op;       /* OP_COUNT for all of them */
    struct figures sides[SIDES];
    u32 exceeded; /* a bit for each metric that rose past its threshold */
};

/* What BEFORE calls `from`, AFTER calls `to`: a whole name, or the folder that leads a path. */
struct rename {
    const char *from, *to;
    size_t from_length;
    bool used;
};

struct diff {
    /* Set by the caller. */
    struct query queries[SIDES];
    u32 kinds; /* a bit for each; the total is always there */
    VEC(struct rename) renames;
    u32 judged; /* a bit for each metric that has a threshold */
    double thresholds_pct[DIFF_METRICS], least_share_pct;

    VEC(struct change) changes; /* by kind; then regressions, and the largest change in time */
    size_t regressions;
    struct groups keys; /* numbered as `changes` is */
    struct pool names;
    struct table notes; /* has only remarks */
};

int diff__compute(struct diff *diff);
void diff__free(struct diff *diff);

/* For diff__compute: adds one side's figures. */
int diff__measure(struct diff *diff, enum side side);
/* The change's number, or -errno. `name` may be NULL. */
long diff__find(struct diff *diff, enum side side, enum diff_kind kind, const char *name,
                enum op op);

/* Unknown for the times of what has no timed request. */
struct cell change__value(const struct change *change, enum side side, enum diff_metric metric);
/* NAN if either value is unknown; INFINITY for a rise from 0. */
double change__percent(const struct change *change, enum diff_metric metric);
