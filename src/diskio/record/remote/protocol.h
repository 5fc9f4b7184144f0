/*
 * One way to see the requests of remote mounts. Its BPF object is built on requests.bpf.h, shares
 * the maps of the block hooks, and is loaded only once there is a mount that it serves.
 * To add one, define it and list it in remote.c.
 */
#pragma once

#include <string.h>

#include "diskio/record/events.h"
#include "probe/call_rules.h"

struct bpf_object;
struct probe;

struct remote_protocol {
    enum device_kind kind;
    const char *name; /* as the user reads it: "FUSE requests" */
    const char *fix;  /* for `platio check`, where the kernel lacks what it needs */

    /* `type` is that in the table of mounts. */
    bool (*serves)(const char *type);
    /* 0 if this kernel can show its requests; else the message says why not. May be NULL. */
    int (*usable)(void);
    /*
     * Opens the object, with REMOTE_CONFIGURE, for the caller to load and attach. If it has a
     * program named `reap`, that is run with the key of each request that has been in flight long.
     * One named `adopt` is run with the device number of each mount, to find what is in flight.
     */
    int (*open)(const struct diskio_config *config, void **self, struct bpf_object **object);
    /* Attaches what the sections of its programs do not name, after the rest. May be NULL. */
    int (*attach)(void *self, struct probe *probe);
    void (*close)(void *self);
    /* Asked once for each number. NULL if it has no name. */
    const char *(*command_name)(void *self, u16 command);
};

/* For an opened skeleton. */
#define REMOTE_CONFIGURE(bpf, block_config)                                                        \
    do {                                                                                           \
        (bpf)->rodata->config = *(block_config);                                                   \
        memcpy((bpf)->rodata->call_rules, syscall_rules, sizeof(syscall_rules));                   \
    } while (0)

extern const struct remote_protocol nfs_protocol, fuse_protocol, blocked_calls_protocol;
