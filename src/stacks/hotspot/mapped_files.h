/* Tells the files that a Java program has mapped from the JVM's own memory. */
#pragma once

#include "base/types.h"

/* Whether the address lies in such a file now. */
bool mapped_files__hold(u32 pid, u64 address);
