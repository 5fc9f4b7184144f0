/*
 * The files that processes run. Each is opened as soon as it is mapped and checked to be the very
 * file that was, so that deleting or replacing it later does no harm.
 */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "base/idmap.h"
#include "base/vec.h"

struct module;

/* An executable mapping, as the kernel reports it. */
struct mapping_event {
    u32 pid;
    s64 time_ns;
    u64 start, end, offset;
    dev_t device;
    u64 inode, generation; /* the generation is 0 if it is unknown */
    const char *path;
};

struct binary {
    u64 key; /* differs for another file, and for this one after a change */
    char *path;
    bool generated; /* code that a process made; offsets in it are addresses */
    u32 inner_pid;  /* of that process, in its own PID namespace */
    int fd;         /* -1 for generated code, and if the file could not be found */
    int root_fd;    /* the process's root directory, or -1 if that is platio's own */
    struct stat status;

    /* Mappings and waiting stacks hold references. Only binaries__sweep frees. */
    atomic_uint references;
    s64 unused_since;
    u32 table;             /* 0, or its number in struct rulebook */
    struct module *module; /* belongs to the thread that names frames */
};

#define BINARIES ((struct binaries){.by_inode = IDMAP(struct binary *)})

struct binaries {
    VEC(struct binary *) all;
    struct idmap by_inode; /* to struct binary * */
};

/*
 * The binary behind a mapping, or NULL when out of memory. `relative` is a process that may see
 * the same files and outlive this one, or 0. `generated` holds the process's generated code, and
 * is set when it first has some.
 */
struct binary *binaries__find(struct binaries *binaries, const struct mapping_event *mapping,
                              u32 relative, struct binary **generated);
/* Closes those that have had no reference for a while, so that their disks can be unmounted. */
void binaries__sweep(struct binaries *binaries, s64 now, void (*closing)(void *, struct binary *),
                     void *context);
void binaries__free(struct binaries *binaries);

/* Whether a process runs the same program file as this one. */
bool binary__is_own_program(u32 pid);
/* Whether the file is open, and still holds what it held when it was mapped. */
bool binary__intact(const struct binary *binary);
/* Opens a regular file for reading; nothing else, since opening a device can have effects. */
int binary__open_regular(int dir_fd, const char *path, int flags, struct stat *status);
/* The same, for a path as the binary's process sees it. */
int binary__open_beside(const struct binary *binary, const char *path, int flags,
                        struct stat *status);

static inline struct binary *binary__hold(struct binary *binary)
{
    if (binary)
        binary->references++;
    return binary;
}

static inline void binary__release(struct binary *binary)
{
    if (binary)
        binary->references--;
}
