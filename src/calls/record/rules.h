/* The rules by which the hooks read calls, from result/records/syscall_table.h. */
#pragma once

#include "calls/record/shared.h"

/* Fills the tables of a zeroed configuration, with this architecture's system call numbers. */
void call_rules__fill(struct call_config *config);
