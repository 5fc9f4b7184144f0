/*
 * Block devices as sysfs shows them. A disk is known by the kernel's name, because the hidden
 * paths of an NVMe multipath disk have no device number. `sysfs` is "/sys" or a saved tree.
 */
#pragma once

#include "base/vec.h"

#define DISK_NAME_BYTES 32 /* the kernel's DISK_NAME_LEN */

struct disk_name {
    char text[DISK_NAME_BYTES];
};

/* Whole disks, each once. A zeroed list is empty; free with vec_free. */
struct disk_list {
    struct disk_name *items;
    size_t count, capacity;
};

struct disk_info {
    u32 device;     /* major << 20 | minor; 0 for a hidden path */
    bool bio_based; /* it has no request queue of its own */
    bool stacked;   /* `lower` is not empty */
    char *aliases;  /* partitions and mapper names, joined by newlines */
    char *lower;    /* the whole disks directly beneath it, likewise */
    s32 node;       /* NUMA node, or -1 */
    u32 block_size; /* physical, in bytes; 0 if unknown */
};

/* Adds every disk, hidden ones too, in natural order. */
int disks__list(const char *sysfs, struct disk_list *disks);
/*
 * Adds the whole disk that `what` names, and every disk beneath it. `what` is the kernel's name of
 * a disk or partition, a mapper name, a device node, or any file on a mounted disk. A file of an
 * overlay names the disks of all its layers. A path on a remote mount is not touched, and adds a
 * name that stands for the mount.
 */
int disks__resolve(const char *sysfs, const char *what, struct disk_list *disks);
struct disk_name disk_name__of_mount(u32 device);
bool disk_name__is_mount(const struct disk_name *name);
bool disks__has(const struct disk_list *disks, const char *name);

/* -ENODEV if the disk is gone. `info` can be freed after a failure too. */
int disks__describe(const char *sysfs, const char *name, struct disk_info *info);
void disk_info__free(struct disk_info *info);
