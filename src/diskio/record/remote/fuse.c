/* FUSE and virtiofs, from Linux 6.12. */
#include "base/error.h"
#include "diskio/record/remote/protocol.h"
#include "probe/probe.h"

#include "diskio/record/remote/fuse.skel.h"

static bool serves(const char *type)
{
    return !strcmp(type, "fuse") || !strncmp(type, "fuse.", strlen("fuse.")) ||
           !strcmp(type, "virtiofs");
}

static int usable(void)
{
    if (probe__tracepoint_arguments("fuse_request_send") != 1 ||
        probe__tracepoint_arguments("fuse_request_end") != 1)
        return fail(-ENOTSUP, "this kernel shows no FUSE tracepoints");
    return 0;
}

static int open_fuse(const struct diskio_config *config, void **self, struct bpf_object **object)
{
    struct fuse_bpf *bpf = fuse_bpf__open_fitted();

    if (!bpf)
        return fail_errno("cannot open the BPF object that traces FUSE");
    REMOTE_CONFIGURE(bpf, config);
    bpf_program__set_autoload(bpf->progs.on_fuse_sent,
                              probe__tracepoint_arguments("fuse_request_sent") == 1);
    *self = bpf;
    *object = bpf->obj;
    return 0;
}

static void close_fuse(void *self)
{
    fuse_bpf__destroy(self);
}

/* By opcode, since the build host's headers may lack the newer ones. */
static const char *command_name(UNUSED void *self, u16 command)
{
    /* clang-format off */
    static const char *const names[] = {
        [1] = "LOOKUP", "FORGET", "GETATTR", "SETATTR", "READLINK", "SYMLINK",
        [8] = "MKNOD", "MKDIR", "UNLINK", "RMDIR", "RENAME", "LINK", "OPEN", "READ", "WRITE",
        "STATFS", "RELEASE",
        [20] = "FSYNC", "SETXATTR", "GETXATTR", "LISTXATTR", "REMOVEXATTR", "FLUSH", "INIT",
        "OPENDIR", "READDIR", "RELEASEDIR", "FSYNCDIR", "GETLK", "SETLK", "SETLKW", "ACCESS",
        "CREATE", "INTERRUPT", "BMAP", "DESTROY", "IOCTL", "POLL", "NOTIFY_REPLY", "BATCH_FORGET",
        "FALLOCATE", "READDIRPLUS", "RENAME2", "LSEEK", "COPY_FILE_RANGE", "SETUPMAPPING",
        "REMOVEMAPPING", "SYNCFS", "TMPFILE", "STATX", "COPY_FILE_RANGE_64",
    };
    /* clang-format on */

    return command < ARRAY_SIZE(names) ? names[command] : NULL;
}

const struct remote_protocol fuse_protocol = {
    .kind = DEVICE_FUSE,
    .name = "FUSE requests",
    .fix = "boot Linux 6.12 or later, and load fuse; else the calls that block stand in",
    .serves = serves,
    .usable = usable,
    .open = open_fuse,
    .close = close_fuse,
    .command_name = command_name,
};
