#pragma once

#include <stdio.h>

/* Prints the text summary of a result. Returns 0, or -errno with a message. */
int cli__print_summary(const char *result_dir, FILE *stream);
