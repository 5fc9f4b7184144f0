/* The disks of a collection: which are wanted, their definitions, and what went unrecorded. */
#pragma once

#include "base/idmap.h"
#include "platform/disks.h"
#include "probe/collector.h"

struct diskio_bpf;
struct remote;

struct disk_set {
    struct writer *writer;
    struct diskio_bpf *bpf;
    struct remote *remote;   /* defines the devices that are remote mounts */
    struct disk_list wanted; /* empty for all */
    struct idmap ids;        /* by device; 0 for a disk that is not recorded */
    struct idmap reported;   /* struct unrecorded, as last written */
};

/* Resolves --device. */
int disk_set__init(struct disk_set *disks, const struct collector_env *env);
/* Tells the loaded programs which disks are wanted. */
int disk_set__bind(struct disk_set *disks, struct diskio_bpf *bpf);
void disk_set__free(struct disk_set *disks);

/* Takes a struct disk_event. */
void disk_set__forget_disk(void *disks, const void *event, size_t size);
/* Defines the disk at first sight. 0 if it is not recorded. */
u64 disk_set__disk_id(void *disks, u32 device);
/* The same for a disk that the hooks may never have met. */
u64 disk_set__named_disk_id(struct disk_set *disks, u32 device, const char *name);
/* Writes what the kernel's counts of lost requests and empty writes have gained. */
void disk_set__write_unrecorded(struct disk_set *disks);
