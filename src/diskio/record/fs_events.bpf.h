/* Tells the ledger who syncs and who changes metadata; and who is stalled by dirty data. */
#pragma once

#include "diskio/record/origin.bpf.h"

/* A thread that keeps changing metadata is sampled this often. */
#define CHANGE_INTERVAL_NS (200 * NS_PER_US)

/* The last change that each CPU reported: its thread, its volume and its time. */
PROBE_MAP(last_changes, PERCPU_ARRAY, u64[3], 1, 0);

INLINE bool send_act(u32 kind, u32 volume, const struct origin_record *origin, u64 duration_ns)
{
    struct act_event *event = probe_reserve(sizeof(*event));

    if (!event) {
        probe_count(COUNTER_LOST_ACTS, 1);
        return false;
    }
    *event = (struct act_event){
        kind,         volume,        bpf_ktime_get_ns(), duration_ns, (u64)current_task(),
        origin->task, origin->stack, origin->file};
    probe_submit(event);
    return true;
}

/* Without the file system's own structures, the current call's file has to name it. */
GLOBAL u32 followed_volume(u32 hook, u64 address)
{
    struct super_block *super =
        address ? (void *)address : KREAD(KREAD((struct file *)call_file(), f_inode), i_sb);
    struct gendisk *disk = KREAD(KREAD(super, s_bdev), bd_disk);

    if (!super || current_is_kernel() ||
        (config.filtered && !is_btrfs(super) && !followed_disk(hook, disk)))
        return 0;
    return super_volume(super);
}

/* `inode` is the file acted on, or 0 for that of the current call. */
GLOBAL int report_act(u32 hook, u32 kind, u32 volume, u64 inode)
{
    struct work *work = work_of(hook);
    u64 mapping = (u64)KREAD((struct inode *)inode, i_mapping);

    if (!work)
        return 0;
    origin_begin(work);
    find_actor(hook);
    work->made.origin.file =
        inode ? mapping_file_id(hook, mapping, open_file_of(mapping)) : call_file_id(hook, volume);
    return send_act(kind, volume, &work->made.origin, 0);
}

/* Syncing a whole file system, as platio's --flush may, leaves the charge with the changers. */
INLINE bool syncs_for_others(void)
{
    int syscall = current_syscall();

    return syscall == __NR_sync || syscall == __NR_syncfs || current_role() == ROLE_OWN;
}

INLINE int sync_began(u32 hook, u32 kind, struct super_block *super, struct inode *inode)
{
    u32 volume = followed_volume(hook, (u64)super);

    return volume && !syncs_for_others() ? report_act(hook, kind, volume, (u64)inode) : 0;
}

INLINE int sync_ended(struct inode *inode)
{
    u32 volume = super_volume(KREAD(inode, i_sb));

    return !current_is_kernel() && send_act(EVENT_SYNC_END, volume, &(struct origin_record){0}, 0);
}

INLINE int metadata_changed(u32 hook, struct super_block *super, struct inode *inode)
{
    u32 volume = followed_volume(hook, (u64)super);
    u64 *last = map_at(&last_changes, 0);

    if (!volume || !last)
        return 0;
    u64 now = bpf_ktime_get_ns();
    int syscall = current_syscall();

    if (last[0] == (u64)current_task() && last[1] == volume && now - last[2] < CHANGE_INTERVAL_NS)
        return 0;
    /* What a sync changes, it changes for those who wrote before it. */
    if (syscall == __NR_sync || syscall == __NR_syncfs ||
        (syscall == __NR_fsync && current_role() == ROLE_OWN))
        return 0;
    last[0] = (u64)current_task();
    last[1] = volume;
    last[2] = now;
    return report_act(hook, EVENT_CHANGE, volume,
                      inode_type(inode) == MODE_REGULAR ? (u64)inode : 0);
}

INLINE int writer_paused(u64 jiffies)
{
    struct work *work = work_of(HOOK_STALL);

    if (!work || !probe_recording())
        return 0;
    origin_begin(work);
    find_actor(HOOK_STALL);
    work->made.origin.file = probe_file_id(HOOK_STALL, (struct file *)call_file());
    return send_act(EVENT_STALL, 0, &work->made.origin, jiffies * config.jiffy_ns);
}
