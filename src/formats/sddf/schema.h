/*
 * How a result's records look in SDDF. A single call is a record under Pablo's name for it, with
 * Pablo's names for its fields. Every other type keeps its own, after "platio ".
 */
#pragma once

#include "result/records/calls.h"

#define SDDF_MAGIC "SDDFA"
#define SDDF_OWN_PREFIX "platio "
/* A fact that comes first, and fixes time 0 on the wall clock. */
#define SDDF_START_FACT "start_wall_ns"

/* The values of a single call's record. */
enum sddf_call_field {
    SDDF_SECONDS,
    SDDF_DURATION,
    SDDF_PROCESSOR,
    SDDF_FILE,
    SDDF_BYTES,
    SDDF_OFFSET,
    SDDF_SIZE,
    SDDF_RESULT,
    SDDF_SYSCALL,
    SDDF_FLAGS,
    SDDF_TASK,
    SDDF_STACK,
    SDDF_NEW_FILE,
    SDDF_OTHER_END,
    SDDF_FILLED,
    SDDF_FILE_NAME, /* only in Open */
    SDDF_CALL_FIELDS,
};

struct sddf_call_column {
    const char *type, *name, *description;
};

extern const struct sddf_call_column sddf_call_columns[SDDF_CALL_FIELDS];
extern const char *const sddf_call_names[CALL_COUNT];
/* Ends with NULL. */
extern const struct record_type *const sddf_own_types[];
