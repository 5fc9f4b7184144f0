/* What a result says about itself and its collection. */
#pragma once

#include "result/record.h"

struct writer;

/* A setting or a property of the machine, such as "hostname". The last one of a name holds. */
struct fact_record {
    const char *name, *text;
    s64 number;
};

/* When the run ended, in ns since collection began. Late block requests are recorded after it. */
#define RUN_END_FACT "run_end_ns"

/* The result was saved from a recording that went on, so what was in flight has no `request`. */
#define SAVED_FACT "saved_from_live"

enum note_level {
    NOTE_INFO = 0,
    NOTE_UNAVAILABLE = 1, /* shown as "TOPIC: not available: TEXT" */
    NOTE_WARNING = 2,
};

#define KERNEL_STACKS_TOPIC "kernel stacks"
/* The text of a NOTE_UNAVAILABLE. */
#define LEFT_OUT_BY_MONITOR "monitor leaves them out; 'platio collect disk-io' records them"

/* Something that a reader should know before trusting the result. */
struct note_record {
    s64 time_ns;
    u8 level;
    const char *topic, *text;
};

/*
 * Adds to a figure of the `quality` view. Figures whose names begin with "lost_" are events that
 * are missing from the result; their sum is lost_events.
 */
struct tally_record {
    s64 time_ns;
    const char *name;
    u64 count;
};

/* platio's own CPU time: in its threads, and in its BPF programs. */
#define OWN_THREAD_TALLY "own_thread_ns"
#define OWN_HOOK_TALLY "own_hook_ns"

/* The other clocks at one moment. `tsc` is 0 where there is none. */
struct clocks_record {
    s64 time_ns, raw_ns, wall_ns;
    u64 tsc;
};

enum mark_kind {
    MARK_USER = 0,
    MARK_PAUSE = 1,
    MARK_RESUME = 2,
    MARK_TARGET_EXIT = 3,
    MARK_END =
        4, /* absent while collection runs, or if it was killed; the text says why it ended */
};

struct mark_record {
    s64 time_ns;
    u8 kind;
    const char *text;
};

/* Opens each segment that --keep-last rotates. The recording begins with the earliest one. */
struct part_record {
    s64 time_ns;
};

/* Where monitor ended an interval of Parquet files, so that a later export makes the same ones. */
struct cut_record {
    s64 time_ns;
};

extern const struct record_type fact_type, note_type, tally_type, clocks_type, mark_type, part_type,
    cut_type;

void record__text_fact(struct writer *writer, const char *name, const char *text);
void record__number_fact(struct writer *writer, const char *name, s64 number);
void record__note(struct writer *writer, enum note_level level, const char *topic,
                  const char *format, ...) PRINTF_LIKE(4, 5);
/* Does nothing for a count of 0. */
void record__tally(struct writer *writer, const char *name, u64 count);
void record__mark(struct writer *writer, enum mark_kind kind, const char *text);
