/* What the targets have left dirty: the kernel's table of dirtiers, checked against each file. */
#pragma once

#include "base/idmap.h"
#include "base/vec.h"
#include "diskio/record/events.h"

struct diskio_bpf;
struct held_ids;
struct probe;

struct dirty_data {
    struct idmap dirtiers; /* by origin: a bounded number of the latest */
    struct idmap devices;  /* of the file systems that targets wrote to */
    bool has_gaps;         /* the table forgot data of a target that is not among the dirtiers */
};

/* `file`, `device` and `cache` are 0 where they are not known. */
struct dirty_origin {
    u64 origin, file, bytes;
    bool at_least; /* the table had no room for some of its data */
    u32 device;
    struct cache_ref cache;
};

typedef VEC(struct dirty_origin) dirty_list;

void dirty_data__init(struct dirty_data *data);
void dirty_data__free(struct dirty_data *data);
/* An event_handler for the origins of writeback, and for EVENT_DIRTY_FORGOTTEN. */
void dirty_data__take(void *data, const void *event, size_t size);
/* Lists the origins that have dirty data now, or may have. */
int dirty_data__list(const struct dirty_data *data, const struct diskio_bpf *bpf, dirty_list *list);
/* Names the origin of all data that is still to be written, whoever dirtied it. */
void dirty_data__hold(const struct dirty_data *data, const struct diskio_bpf *bpf,
                      struct probe *probe, struct held_ids *held);
/* Call once every file system in `devices` is being synced. */
void dirty_data__close_gaps(struct dirty_data *data, struct diskio_bpf *bpf);

/* A descriptor for dirty_data__most_pages, which any thread may call. */
int dirty_data__counter(const struct diskio_bpf *bpf);
/* At most how many pages of a file are dirty; or UNKNOWN_PAGES. */
u32 dirty_data__most_pages(int counter, const struct cache_ref *cache);
