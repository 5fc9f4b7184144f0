/* Whether a file lies on the disks of --device. No answer touches the file, as its disk may hang.
 */
#pragma once

#include "platform/disks.h"
#include "platform/mounts.h"
#include "probe/blocked_call.h"
#include "probe/collect_options.h"
#include "result/records/definitions.h"

struct device_scope {
    struct disk_list disks; /* empty for all */
    struct mounts mounts;
    s64 mounts_read_ns;
};

int device_scope__init(struct device_scope *scope, const struct collect_options *options);
void device_scope__free(struct device_scope *scope);

/* A file that is unknown (NULL), or on no disk, passes only without --device. */
bool device_scope__has_file(struct device_scope *scope, const struct file_record *file);
/* If the device is a remote mount's, makes that the call's mount, and its point the call's path. */
bool device_scope__name_mount(struct device_scope *scope, u32 device, struct blocked_call *call);
/* A call whose file is unknown passes while no disk that is left out has a request in flight. */
bool device_scope__has_call(struct device_scope *scope, const struct blocked_call *call);
