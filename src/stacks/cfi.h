/*
 * Turns DWARF call frame information into unwind rules. libdw splits it into entries; their
 * programs are run here, once each, where libdw would run one again for each of its rows.
 */
#pragma once

#include "stacks/bytes.h"
#include "stacks/table.h"

/* `section` is .eh_frame, linked at `address`, or else .debug_frame. Returns 0 or -ENOMEM. */
int cfi__compile(struct bytes section, u64 address, bool is_eh_frame, struct rule_sink *sink);
/* The address of .eh_frame, from the start of an .eh_frame_hdr that is linked at `address`. */
u64 cfi__start_in_header(struct bytes header, u64 address);
