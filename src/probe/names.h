/* Turns the kernel's task and file events into definitions. */
#pragma once

#include "base/idmap.h"
#include "platform/mounts.h"
#include "probe/first_titles.h"
#include "probe/probe.h"
#include "probe/recent_names.h"

#define LATEST_FILES 1024

struct named_file {
    u64 key;
    char *path;
    u32 flags;
};

struct names {
    struct writer *writer;
    struct containers *containers;
    void (*file_defined)(void *context, const struct file_record *file);
    void *context;
    struct recent_names *recent; /* or NULL */
    struct first_titles titles;
    struct mounts mounts;
    s64 mounts_read_ns;
    struct idmap nameless; /* the ids of files that were opened with O_TMPFILE */
    /* Such a file's name can come first, through another CPU's ring. */
    struct named_file latest[LATEST_FILES];
    size_t named_count;
};

/* Joins names that run from the innermost outwards. `path` has room for size + 2 bytes. */
void names__join(char *path, const char *names, size_t size);
void names__take_task(void *names, const void *event, size_t size);
void names__take_file(void *names, const void *event, size_t size);
void names__free(struct names *names);
