/* Small file helpers. */
#pragma once

#include <stdio.h>
#include <sys/stat.h>

#include "base/types.h"

/* The room that a file takes. Some file systems count its blocks only later. */
u64 file__disk_bytes(const struct stat *status);
/* Reads a short text file, such as one in sysfs, without its trailing white space. */
int file__read_text(char *text, size_t size, const char *path_format, ...) PRINTF_LIKE(3, 4);
/* The same for a file that holds one number, decimal or 0x. */
int file__read_number(s64 *value, const char *path_format, ...) PRINTF_LIKE(2, 3);
/* Undoes, in place, the \ooo that /proc writes for white space in a path. Returns `text`. */
char *file__unescape(char *text);
/* Writes all of the bytes, or returns -errno without setting a message. */
int file__write_all(int fd, const void *bytes, size_t size);
/* Closes an O_PATH descriptor, and opens its file for reading if that is a regular one; or -errno.
 */
int file__reopen_regular(int place, struct stat *status);
