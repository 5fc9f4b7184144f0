#pragma once

#include "base/types.h"

/* The length of the valid UTF-8 character at `text`, or 0. */
size_t utf8__decode(const char *text, u32 *code);
