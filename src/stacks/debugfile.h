/*
 * Finds a binary's separate debug information: by build id, then by .gnu_debuglink, in the
 * process's own root and in platio's; and last from debuginfod, if DEBUGINFOD_URLS names a server.
 */
#pragma once

#include <elfutils/libdwfl.h>

#include "stacks/binary.h"

/* Hands the binary to libdwfl, or returns NULL. Either way the caller ends `dwfl`. */
Dwfl_Module *debugfile__report(struct binary *binary, Dwfl **dwfl);
