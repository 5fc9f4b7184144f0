/*
 * Follows the remote mounts of every namespace, without touching one or keeping one alive.
 *
 * The kernel tells of changes in platio's own namespace. For the others, each remote file system
 * adds an entry to /sys/class/bdi, and only while there is one are the processes searched.
 */
#pragma once

#include "platform/mounts.h"

struct background;

struct mount_watch {
    struct mounts own;     /* platio's */
    struct mounts foreign; /* of the other namespaces: one mount of each file system */

    int table_fd, uevents_fd;
    u64 uevents, backing_devices; /* the latest number, and a hash of the entries; 0 for none */
    struct background *search;
    s64 search_due_ns, search_delay_ns; /* the first is 0 if none is due */
};

void mount_watch__open(struct mount_watch *watch);
/* Accepts a zeroed one. */
void mount_watch__close(struct mount_watch *watch);

/* Never blocks. Returns whether the lists were read anew. */
bool mount_watch__poll(struct mount_watch *watch, s64 now_ns);
/* Has the other namespaces searched again, as for a mount that is in use but in no list. */
void mount_watch__search(struct mount_watch *watch, s64 now_ns);
/* The mount that shows the most of a file system, in platio's namespace if it can; or NULL. */
const struct mount_entry *mount_watch__find(const struct mount_watch *watch, u32 device);
