/* NFS of every version. */
#include <bpf/bpf.h>
#include <stdio.h>

#include "base/error.h"
#include "diskio/record/remote/nfs_commands.h"
#include "diskio/record/remote/protocol.h"
#include "probe/probe.h"

#include "diskio/record/remote/nfs.skel.h"

struct nfs {
    struct nfs_bpf *bpf;
    struct nfs_command command; /* that was last asked for */
};

static bool serves(const char *type)
{
    return !strcmp(type, "nfs") || !strcmp(type, "nfs4");
}

/* Storage vendors replace these modules, and the kernel's types do not describe theirs. */
static bool is_replaced(const char *module)
{
    char path[64], taints[32] = "";

    snprintf(path, sizeof(path), "/sys/module/%s/taint", module);
    FILE *file = fopen(path, "re");
    bool replaced = file && fgets(taints, sizeof(taints), file) && strchr(taints, 'O');

    if (file)
        fclose(file);
    return replaced;
}

static int usable(void)
{
    static const char *const types[] = {"rpc_task",   "rpc_clnt",        "rpc_rqst",
                                        "nfs_server", "nfs_pgio_header", "nfs_commit_data"};

    if (!probe__may_have_tracepoint("rpc_stats_latency") ||
        !probe__may_have_tracepoint("rpc_request") ||
        !probe__may_have_tracepoint("nfs_writeback_inode_enter"))
        return fail(-ENOTSUP, "this kernel shows no NFS tracepoints");
    if (is_replaced("nfs") || is_replaced("sunrpc"))
        return fail(-ENOTSUP, "the NFS client is not this kernel's own");
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if (!probe__has_type(types[i]))
            return fail(-ENOTSUP, "this kernel's BTF lacks struct %s", types[i]);
    }
    return 0;
}

static int open_nfs(const struct diskio_config *config, void **self, struct bpf_object **object)
{
    struct nfs *nfs = *self = calloc(1, sizeof(*nfs));

    if (!nfs)
        return fail_memory();
    nfs->bpf = nfs_bpf__open_fitted();
    if (!nfs->bpf)
        return fail_errno("cannot open the BPF object that traces NFS");
    REMOTE_CONFIGURE(nfs->bpf, config);
    nfs->bpf->bss->follows_remote_data = true;
    bpf_program__set_autoload(nfs->bpf->progs.on_nfs_write,
                              probe__tracepoint_arguments("nfs_write_end") == 3);
    *object = nfs->bpf->obj;
    return 0;
}

static int attach(void *self, struct probe *probe)
{
    const struct nfs_bpf *bpf = ((struct nfs *)self)->bpf;
    int err =
        probe__attach_tracepoint(probe, bpf->obj, bpf->progs.on_nfs_check, "nfs_access_enter");

    return err ?: probe__attach_tracepoint(probe, bpf->obj, bpf->progs.on_rpc, "rpc_task_begin");
}

static void close_nfs(void *self)
{
    struct nfs *nfs = self;

    nfs_bpf__destroy(nfs->bpf);
    free(nfs);
}

static const char *command_name(void *self, u16 command)
{
    struct nfs *nfs = self;

    if (bpf_map_lookup_elem(bpf_map__fd(nfs->bpf->maps.nfs_commands), &(u32){command},
                            &nfs->command))
        return NULL;
    return *nfs->command.name ? nfs->command.name : NULL;
}

const struct remote_protocol nfs_protocol = {
    .kind = DEVICE_NFS,
    .name = "NFS requests",
    .fix = "mount NFS with the kernel's own client; else the calls that block stand in",
    .serves = serves,
    .usable = usable,
    .open = open_nfs,
    .attach = attach,
    .close = close_nfs,
    .command_name = command_name,
};
