/* The disks of a collection: which are wanted, their definitions, and what went unrecorded. */
#pragma once

#include "base/idmap.h"
#include "platform/disks.h"
#include "probe/collector.h"

struct diskio_bpf;

struct roster {
    struct writer *writer;
    struct diskio_bpf *bpf;
    struct disk_list wanted; /* empty for all */
    struct idmap ids;        /* by device; 0 for a disk that is not recorded */
    struct idmap reported;   /* struct unrecorded, as last written */
};

/* Resolves --device. */
int roster__init(struct roster *roster, const struct collector_env *env);
/* Tells the loaded programs which disks are wanted. */
int roster__bind(struct roster *roster, struct diskio_bpf *bpf);
void roster__free(struct roster *roster);

/* Takes a struct disk_event. */
void roster__forget_disk(void *roster, const void *event, size_t size);
/* Defines the disk at first sight. 0 if it is not recorded. */
u64 roster__disk_id(void *roster, u32 device);
/* Writes what the kernel's counts of lost requests and empty writes have gained. */
void roster__write_unrecorded(struct roster *roster);
