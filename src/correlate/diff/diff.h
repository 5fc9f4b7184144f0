/* What changed between two results. platio-diff(1) states the rules. */
#pragma once

#include "query/groups.h"
#include "query/rollup.h"
#include "query/table.h"

enum side {
    BEFORE,
    AFTER,
    SIDES,
};

enum diff_kind {
    DIFF_TOTAL,
    DIFF_DEVICE,
    DIFF_DIRECTORY,
    DIFF_FILE,
    DIFF_FUNCTION,
    DIFF_PROCESS,
    DIFF_TITLE,
    /* These have no figures of block I/O. */
    DIFF_STACK,
    DIFF_FINDING,
    DIFF_KINDS,
};

/* Of block I/O, the sums come first. */
enum diff_metric {
    DIFF_REQUESTS,
    DIFF_BYTES,
    DIFF_ERRORS,
    DIFF_TIME,
    DIFF_P50,
    DIFF_P90,
    DIFF_P99,
    DIFF_MAX,
    /* What the program felt. */
    DIFF_RUN,
    DIFF_WAIT,
    DIFF_SYNCS,
    DIFF_AMPLIFICATION,
    DIFF_SAVING, /* of a finding; the only one that takes no threshold */
    DIFF_METRICS,
};

#define DIFF_BLOCK_KINDS DIFF_STACK
#define DIFF_BLOCK_METRICS DIFF_RUN
#define DIFF_TOTAL_CHANGE 0    /* the number of the first that is found */
#define AMPLIFICATION_UNIT 1e6 /* an amplification of 1, as it is kept */

extern const char *const diff_kind_names[DIFF_KINDS];
extern const char *const diff_metric_names[DIFF_METRICS];

struct figures {
    bool present, timed; /* without `timed`, the times of requests are unknown */
    u32 known;           /* a bit for each metric from DIFF_RUN on that is known */
    u64 values[DIFF_METRICS];
};

/* One operation on one device, file, function and so on; the waits at a stack; or a finding. */
struct change {
    enum diff_kind kind;
    const char *name; /* "" if unknown */
    enum op op;       /* OP_COUNT for all of them */
    /* NULL where they do not apply. The place is a stack in short, or where a finding lies. */
    const char *wait_kind, *place;
    struct figures sides[SIDES];
    u32 exceeded;   /* a bit for each metric that rose past its threshold */
    bool rolled_up; /* a file that is also in a row of its directory */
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
    u32 kinds;     /* a bit for each; the total is always there */
    bool rolls_up; /* the rows of DIFF_DIRECTORY are only those of files whose cost is spread */
    VEC(struct rename) renames;
    u32 judged; /* a bit for each metric that has a threshold */
    double thresholds_pct[DIFF_METRICS], least_share_pct;

    VEC(struct change) changes; /* by kind; then regressions, and the largest change in time */
    size_t regressions;
    struct groups keys; /* numbered as `changes` is */
    struct pool names;
    struct rollup rollup;
    struct table notes;                           /* has only remarks */
    const char *why_unknown[SIDES][DIFF_METRICS]; /* of what the program felt; or NULL */
    u64 dirty_bytes[SIDES];                       /* unwritten at the end */
};

int diff__compute(struct diff *diff);
void diff__free(struct diff *diff);

/* For diff__compute: finds the files of both sides whose cost is spread. */
int diff__roll_up(struct diff *diff);
/* Then these add one side's block I/O, and then what both programs felt. */
int diff__measure(struct diff *diff, enum side side);
int diff__measure_programs(struct diff *diff);
/* Why a query has no run time; or NULL, having set `run_ns`. */
const char *diff__run_time(const struct query *query, s64 *run_ns);
/* The name as AFTER has it, kept in diff->names. NULL when out of memory. */
const char *diff__common_name(struct diff *diff, enum side side, const char *name);
/* The number of the change with this one's kind, operation and texts, which are in diff->names. */
long diff__add(struct diff *diff, struct change change);
/* The change's number, or -errno. `name` may be NULL. */
long diff__find(struct diff *diff, enum side side, enum diff_kind kind, const char *name,
                enum op op);

/* Unknown for the times of what has no timed request, and for whatever was not measured. */
struct cell change__value(const struct change *change, enum side side, enum diff_metric metric);
/* NAN if either value is unknown; INFINITY for a rise from 0. */
double change__percent(const struct change *change, enum diff_metric metric);
