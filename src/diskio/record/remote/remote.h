/*
 * Makes devices of remote mounts. It follows the mounts, gives each a protocol, and loads that
 * protocol's hooks. Their requests then take the same way as a disk's, through recorder.h.
 */
#pragma once

#include "diskio/record/events.h"
#include "platform/disks.h"
#include "probe/collector.h"

struct diskio_bpf;
struct remote;
struct slot_table;

/* `wanted` is what --device named, and is empty for all. */
int remote__open(struct collector_env *env, struct diskio_bpf *block,
                 const struct disk_list *wanted, struct remote **remote);
/* Accepts NULL. */
void remote__close(struct remote *remote);

/* Once the block hooks are loaded. What cannot be recorded gets a note. */
void remote__start(struct remote *remote);
void remote__tick(struct remote *remote, s64 now_ns);
/* Has the kernel record the requests from before `before_ns` that ended unseen. */
void remote__reap(struct remote *remote, const struct slot_table *inflight, u64 before_ns);
void remote__detach(struct remote *remote);
/* After the last request. */
void remote__stop(struct remote *remote);

/* The id of the disk_record of a number with REMOTE_DEVICE; 0 for want of memory. */
u64 remote__disk_id(struct remote *remote, u32 device);
/* The `command` of a request's record. Its device has an id already. */
u16 remote__command(struct remote *remote, const struct io *io);
/* For a request that is over, and has a `server`. */
void remote__note_server(struct remote *remote, const struct io *io);

void remote__check(struct checklist *list);
