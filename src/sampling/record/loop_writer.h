/* Writes a loop_record for each loop of the functions that stacks end in. */
#pragma once

#include "stacks/stacks.h"

struct loop_writer;

/* Watches the stacks' functions from now on. With `can_wait`, loops may be written late. */
int loop_writer__open(struct writer *writer, struct stacks *stacks, bool can_wait,
                      struct loop_writer **loops);
/* Finishes the stacks first. Accepts NULL. */
void loop_writer__close(struct loop_writer *loops);
