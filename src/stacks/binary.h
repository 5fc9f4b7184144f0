/* The files that processes run, and the code that they generate. */
#pragma once

#include "base/idmap.h"
#include "base/vec.h"
#include "stacks/mapped_file.h"

/* The clocks that date a process and a file tick this coarsely. */
#define CLOCK_SLACK_NS (30 * NS_PER_MS)

struct module;
struct runtime_image;

struct binary {
    u64 key; /* differs for another file, and for this one after a change */
    char *path;
    struct mapped_file file; /* generated code has only the root of this */
    bool generated;          /* code that a process made; offsets in it are addresses */
    struct {
        u32 inner_pid; /* in its own PID namespace */
        uid_t uid;
        bool uid_is_known; /* else the process had ended, and the uid is platio's */
        s64 born_ns;       /* on CLOCK_REALTIME */
    } generator;
    atomic_int unwind_error; /* why the file could not be opened for its unwind table, or 0 */

    /* Mappings and waiting stacks hold references. Only binaries__sweep frees. */
    atomic_uint references;
    s64 unused_since;
    u32 table;                           /* 0, or its number in struct unwind_tables */
    struct module *module;               /* belongs to the thread that names frames */
    bool examined;                       /* for a runtime */
    struct runtime_image *runtime_image; /* NULL unless it holds one */

    /* A runtime sets these when it is opened. */
    bool has_sites;       /* generated code that it describes: see sites.h */
    bool gaps_are_leaves; /* code without unwind information here has no frame */
};

#define BINARIES ((struct binaries){.by_inode = IDMAP(struct binary *)})

struct binaries {
    VEC(struct binary *) all;
    struct idmap by_inode; /* to struct binary * */
    u64 copied_bytes;
    u64 added;       /* how many there have been */
    bool patient;    /* unused ones are kept longer, for programs that run again and again */
    bool copy_later; /* while set, new files are read only when a stack needs them */
};

/*
 * The binary behind a mapping, or NULL when out of memory. `parent` may see the same files and
 * outlive the process; it can be 0. `generated` holds the process's generated code, and
 * is set when it first has some.
 */
struct binary *binaries__find(struct binaries *binaries, const struct mapping_event *mapping,
                              u32 parent, struct binary **generated);
/* Closes those that have had no reference for a while, and lets go of deleted files. */
void binaries__sweep(struct binaries *binaries, s64 now, void (*closing)(void *, struct binary *),
                     void *context);
void binaries__free(struct binaries *binaries);

/* Whether a process runs the same program file as this one. */
bool binary__is_own_program(u32 pid);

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
