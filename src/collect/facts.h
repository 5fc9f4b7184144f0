/* What a result says about the machine and the settings. Never the environment. */
#pragma once

#include "probe/collect_options.h"

struct writer;

int facts__write(struct writer *writer, const struct collect_options *options);
/* Reads all clocks at one moment and records them. Returns that moment on two of them. */
void facts__write_clocks(struct writer *writer, s64 *now_ns, s64 *wall_ns);
