/* The folder of an export, and its partitions: TABLE/host=HOST/date=DATE. */
#pragma once

#include <limits.h>

#include "base/types.h"
#include "base/user.h"

struct parquet_folder {
    const char *path;
    int fd;
    bool is_private; /* what is made in it is for `owner` alone */
    struct user owner;
};

struct partition {
    const char *table;
    const char *host; /* from partition__name_host */
    s64 day;          /* since 1970 */
};

struct partition_name {
    char text[NAME_MAX + 1];
};

/* Makes it if need be. Root follows no link but its own and the owner's. */
int parquet_folder__open(struct parquet_folder *folder, const char *path, bool is_private,
                         struct user owner);
void parquet_folder__close(struct parquet_folder *folder);
/* Returns a descriptor, or -errno without a message. It never follows a link. */
int parquet_folder__create_file(const struct parquet_folder *folder, int dir_fd, const char *name);

/* Tries whether files can be made in it. */
int parquet_folder__check(const struct parquet_folder *folder);

/* "host=...", escaped so that every engine reads the same name. NULL is an unknown host. */
int partition__name_host(const char *host, struct partition_name *name);
struct partition_name partition__name_date(s64 day);
/* Opens the folder that holds a host's dates. Returns a descriptor, or -errno without a message. */
int partition__open_host(const struct parquet_folder *folder, const struct partition *partition,
                         bool make);
/*
 * Returns a descriptor, or -errno without a message. Whoever else locks the partition waits until
 * that is closed. `make` makes the folders that are missing.
 */
int partition__lock(const struct parquet_folder *folder, const struct partition *partition,
                    bool make);
