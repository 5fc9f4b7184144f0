/*
 * The file behind a mapping of code. Its stacks are named later, when it may have been deleted or
 * replaced; but an open file keeps its file system mounted and its space in use. So it stays open
 * only on platio's root mount and while it has a name. Others are copied into memory at once or,
 * if they are too large, opened again when they are needed. One on a remote mount is touched only
 * by a file worker.
 */
#pragma once

#include <pthread.h>

#include "stacks/elf_copy.h"
#include "stacks/target_root.h"

/* An executable mapping, as the kernel reports it. */
struct mapping_event {
    u32 pid;
    s64 time_ns;
    u64 start, end, offset;
    dev_t device;
    u64 inode, generation; /* the generation is 0 if it is unknown */
    const char *path;
};

struct mapped_file {
    struct mapping_event mapping; /* the first */
    struct target_root root;
    struct stat status; /* when it was mapped */
    int error;          /* why it was not found then, or 0 */
    u32 remote_mount;   /* its device, if it lies on one */
    bool is_elf, on_root_mount;

    pthread_mutex_t lock; /* of the rest */
    struct elf_copy kept; /* the descriptor is -1 if nothing is kept */
    bool is_copy;         /* else it is that of the file itself */
};

enum file_part {
    PART_UNWIND, /* headers, symbols and unwind information */
    PART_DEBUG,  /* those and DWARF */
    PART_CODE,
};

/* `mapping->path` has to last as long as the file. `parent` is that of the process, or 0. */
void mapped_file__init(struct mapped_file *file, const struct mapping_event *mapping, u32 parent);
/* Finds it, and keeps it. A copy may take `room` bytes; with `copy_later`, only of a deleted file.
 */
void mapped_file__find(struct mapped_file *file, u64 room, bool copy_later);
void mapped_file__free(struct mapped_file *file);

/* Whether another mapping of the same inode and path has the same contents. */
bool mapped_file__is_current(struct mapped_file *file, const struct mapping_event *mapping,
                             u32 parent);
/* Lets go of a file that has been deleted, in favour of a copy if that fits in `room`. */
void mapped_file__release_deleted(struct mapped_file *file, u64 room);

/* Whether it can be read at any time, and that keeps no mount busy. Any thread may call this. */
bool mapped_file__is_at_hand(struct mapped_file *file);
/* At hand, and it takes no room for copies, nor a process to reach its debug files. Likewise. */
bool mapped_file__is_settled(struct mapped_file *file);
/* A descriptor for the caller to close, or -errno without a message. Any thread may call this. */
int mapped_file__open(struct mapped_file *file, enum file_part part);
/* The same for PART_CODE, of which only these bytes will be read. */
int mapped_file__open_code(struct mapped_file *file, u64 offset, u64 size);
/* Whether what was read through that descriptor is still what was mapped. */
bool mapped_file__read_intact(const struct mapped_file *file, int fd);
/* For such an error, the end of a sentence that starts with the file's path. */
const char *mapped_file__explain(int err);

static inline u64 mapped_file__copied_bytes(const struct mapped_file *file)
{
    return file->is_copy ? file->kept.bytes : 0;
}
