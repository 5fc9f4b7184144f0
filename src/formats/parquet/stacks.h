/* The tables `stacks` and `frames`, and the ids by which other tables refer to them. */
#pragma once

#include "formats/parquet/table_file.h"
#include "query/session.h"

#define STACKS_TABLE "stacks"
#define FRAMES_TABLE "frames"

/* The stacks that rows have used. */
struct used_stacks {
    struct idmap ids;   /* s64, by the stack's address */
    struct idmap by_id; /* const struct stack * */
};

#define USED_STACKS ((struct used_stacks){IDMAP(s64), IDMAP(const struct stack *)})

/* A hash of all that the two tables say of the stack, so it is the same on every host; or -ENOMEM.
 */
s64 used_stacks__id(struct used_stacks *used, const struct stack *stack);
/* Writes a file of each table, in the place's host and date. */
int used_stacks__write(const struct used_stacks *used, struct file_place place);
void used_stacks__free(struct used_stacks *used);
