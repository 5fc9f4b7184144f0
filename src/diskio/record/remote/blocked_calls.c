/* For every mount that no protocol serves: the calls and faults that blocked stand in. */
#include "base/error.h"
#include "diskio/record/remote/protocol.h"
#include "diskio/record/remote/stand_ins.h"

#include "diskio/record/remote/blocked_calls.skel.h"

static bool serves(UNUSED const char *type)
{
    return true;
}

static int open_calls(const struct diskio_config *config, void **self, struct bpf_object **object)
{
    struct blocked_calls_bpf *bpf = blocked_calls_bpf__open_fitted();

    if (!bpf)
        return fail_errno("cannot open the BPF object that traces blocked calls");
    REMOTE_CONFIGURE(bpf, config);
    *self = bpf;
    *object = bpf->obj;
    return 0;
}

static void close_calls(void *self)
{
    blocked_calls_bpf__destroy(self);
}

static const char *command_name(UNUSED void *self, u16 command)
{
    switch (command) {
    case STAND_IN_FAULT:
        return "fault";
    case STAND_IN_LOOKUP:
        return "lookup";
    case STAND_IN_AIO:
        return "io_submit";
    case STAND_IN_URING:
        return "io_uring";
    default:
        return syscall__name(command);
    }
}

const struct remote_protocol blocked_calls_protocol = {
    .kind = DEVICE_CALLS,
    .name = "calls that block on remote mounts",
    .serves = serves,
    .open = open_calls,
    .close = close_calls,
    .command_name = command_name,
};
