/*
 * Finds a binary's separate debug information: by build id, then by .gnu_debuglink, in the
 * process's own root and in platio's; then in the folders that the user added; and last from
 * debuginfod, if DEBUGINFOD_URLS names a server.
 */
#pragma once

#include <elfutils/libdwfl.h>
#include <limits.h>

#include "stacks/binary.h"

/* libdwfl's view of a binary. The caller sets the first two, which last until `dwfl` is ended. */
struct debug_files {
    const struct binary *binary;
    int fd;
    Dwfl *dwfl;

    int copy_fd; /* of the separate debug file while it is being read; else 0 */
    bool has_dwz_file;
    bool from_other_root;   /* some file was found only as the process sees the file systems */
    char refused[PATH_MAX]; /* a file of the right name that could not be used, or "" */
    int refusal;            /* -ESTALE if it is another build's */
};

/* For the whole process, before any binary is read. */
int debugfile__add_folder(const char *path);
/* Hands the binary to libdwfl, or returns NULL. Either way the caller ends `files->dwfl`. */
Dwfl_Module *debugfile__report(struct debug_files *files);
/* Call once libdw has the DWARF, or NULL for it. Frees the compressed form of what it unpacked. */
void debugfile__end_reading(struct debug_files *files, Dwarf *dwarf);
