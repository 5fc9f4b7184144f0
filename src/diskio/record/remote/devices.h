/*
 * The disk_records of remote mounts. A request can come before its mount is in any table, so a
 * device gets its id at once, and its definition when its name is known.
 */
#pragma once

#include "base/idmap.h"
#include "platform/mount_watch.h"
#include "result/records/block.h"

struct writer;

struct remote_devices {
    struct writer *writer;
    struct mount_watch *watch;
    struct idmap devices; /* by the number in `io` */
    struct mounts seen;   /* the last mount of each file system, with an id of 0 if it is gone */
    VEC(char) commands;   /* of all devices, one on each line */
    u16 command_count;
    bool incomplete; /* some definition is yet to be written */
};

void remote_devices__init(struct remote_devices *set, struct writer *writer,
                          struct mount_watch *watch);
void remote_devices__free(struct remote_devices *set);

/* 0 for want of memory. */
u64 remote_devices__id(struct remote_devices *set, u32 device);
/* Adds a name to those of commands, and returns its number; or 0. */
u16 remote_devices__add_command(struct remote_devices *set, const char *name);
/* Makes the definition of a device that has an id cover such a request. */
void remote_devices__use(struct remote_devices *set, u32 device, enum device_kind kind,
                         u16 command);
/* The first that it is given holds. */
void remote_devices__set_server(struct remote_devices *set, u32 device, u32 pid);

/* The watch has new lists. */
void remote_devices__follow(struct remote_devices *set);
/* Writes the definitions that are due. With `last`, it waits for no name. */
void remote_devices__define(struct remote_devices *set, s64 now_ns, bool last);
