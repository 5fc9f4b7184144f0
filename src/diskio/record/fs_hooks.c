#include "diskio/record/fs_hooks.h"

#include "diskio/record/events.h"
#include "probe/probe.h"

#include "diskio/record/diskio.skel.h"

#define HOOKS_OF_A_KIND 4

struct fs_hook {
    struct bpf_program *program; /* its own; NULL past the last */
    struct cookie_hook place;
    bool unfit; /* this kernel's tracepoint has a form that cannot be read */
};

struct fs_hook_kind {
    struct bpf_program *for_all;
    struct fs_hook hooks[HOOKS_OF_A_KIND];
};

struct fs_hook_kinds {
    struct fs_hook_kind of[3];
};

static struct fs_hook_kinds list_hooks(const struct diskio_bpf *bpf)
{
    const struct fs_hook_kind writes = {
        bpf->progs.on_any_write,
        {{bpf->progs.on_ext4_write, {"ext4_da_write_end", HOOK_EXT4_WRITE}},
         {bpf->progs.on_ext4_write, {"ext4_write_end", HOOK_EXT4_WRITE}},
         {bpf->progs.on_xfs_write,
          {"xfs_file_buffered_write", HOOK_XFS_WRITE},
          probe__tracepoint_arguments("xfs_file_buffered_write") != 2},
         {bpf->progs.on_btrfs_write,
          {"btrfs_set_extent_bit", HOOK_BTRFS_WRITE},
          !bpf->rodata->config.btrfs_delalloc}}};
    const struct fs_hook_kind syncs = {
        bpf->progs.on_any_sync,
        {{bpf->progs.on_ext4_sync, {"ext4_sync_file_enter", HOOK_EXT4_SYNC}},
         {bpf->progs.on_xfs_sync, {"xfs_log_force", HOOK_XFS_SYNC}},
         {bpf->progs.on_btrfs_sync, {"btrfs_sync_file_enter", HOOK_BTRFS_SYNC}},
         {bpf->progs.on_btrfs_force, {"btrfs_sync_file", HOOK_BTRFS_FORCE}}}};
    const struct fs_hook_kind changes = {
        bpf->progs.on_any_change,
        {{bpf->progs.on_ext4_change, {"ext4_mark_inode_dirty", HOOK_EXT4_CHANGE}},
         {bpf->progs.on_xfs_change, {"xfs_trans_commit", HOOK_XFS_CHANGE}},
         {bpf->progs.on_btrfs_change, {"btrfs_space_reservation", HOOK_BTRFS_CHANGE}}}};

    return (struct fs_hook_kinds){{writes, syncs, changes}};
}

/* Those that this kernel has. Returns how many. */
static size_t list_places(const struct fs_hook_kind *kind,
                          struct cookie_hook places[HOOKS_OF_A_KIND])
{
    size_t count = 0;

    for (size_t i = 0; i < HOOKS_OF_A_KIND && kind->hooks[i].program; i++) {
        if (!kind->hooks[i].unfit && probe__may_have_tracepoint(kind->hooks[i].place.tracepoint))
            places[count++] = kind->hooks[i].place;
    }
    return count;
}

void fs_hooks__choose(struct diskio_bpf *bpf)
{
    struct fs_hook_kinds kinds = list_hooks(bpf);
    struct cookie_hook places[HOOKS_OF_A_KIND];
    bool shared = probe__has_cookies();

    for (const struct fs_hook_kind *kind = kinds.of; kind < kinds.of + ARRAY_SIZE(kinds.of);
         kind++) {
        bpf_program__set_autoload(kind->for_all, shared && list_places(kind, places));
        for (size_t i = 0; i < HOOKS_OF_A_KIND && kind->hooks[i].program; i++)
            bpf_program__set_autoload(kind->hooks[i].program, !shared && !kind->hooks[i].unfit);
    }
}

int fs_hooks__attach(struct probe *probe, struct diskio_bpf *bpf, const char *name)
{
    struct fs_hook_kinds kinds = list_hooks(bpf);
    struct cookie_hook places[HOOKS_OF_A_KIND];
    int err = probe__attach_tracepoint(probe, bpf->obj, bpf->progs.on_ext4_write, "ext4_write_end");

    for (size_t i = 0; !err && i < ARRAY_SIZE(kinds.of); i++)
        err = probe__attach_by_cookies(probe, bpf->obj, kinds.of[i].for_all, places,
                                       list_places(&kinds.of[i], places), name);
    return err;
}
