/* Names the swap area that a volume's swap I/O goes to. */
#pragma once

#include "base/types.h"

struct writer;

/* Defines the area as a file, and returns its id; 0 unless the volume has exactly one. */
u64 swap__define_area(struct writer *writer, u32 volume);
