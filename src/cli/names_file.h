/* The file of --names. */
#pragma once

#include "query/terms.h"

/* Adds each line's GLOB=NAME. Blank lines, and those that begin with #, are passed over. */
int names_file__read(const char *path, struct terms *terms);
