/*
 * Compressed file systems read into pages of their own, which name no file. But the thread has just
 * added the file's folios to the page cache, and they stay locked and empty until the data is
 * there.
 */
#pragma once

#include "diskio/record/current.bpf.h"
#include "diskio/record/page_cache.bpf.h"

#define CACHE_FILL_SLOTS (1 << 14)

/* The folios that a thread added last. They are filled in order, so `folio` is the highest. */
struct cache_fill {
    u64 thread, mapping, folio;
    u64 first_index, last_index;
    bool submitted;
};

PROBE_MAP(cache_fills, ARRAY, struct cache_fill, CACHE_FILL_SLOTS, 0);

INLINE struct cache_fill *cache_fill_slot(void)
{
    return map_at(&cache_fills, slot_for((u64)current_task(), CACHE_FILL_SLOTS));
}

/* The folio may have been freed since. */
INLINE bool cache_fill_is_cached(const struct cache_fill *fill)
{
    return (u64)KTRY((struct page *)fill->folio, mapping) == fill->mapping &&
           folio_index(fill->folio) == fill->last_index;
}

INLINE bool cache_fill_is_pending(const struct cache_fill *fill)
{
    u64 flags = kernel_try_load(fill->folio, 8);

    return FOLIO_HAS(flags, PG_locked) && !FOLIO_HAS(flags, PG_uptodate) &&
           cache_fill_is_cached(fill);
}

/* These read a file's data only into its own folios, which name it. */
INLINE bool reads_in_place(struct super_block *super)
{
    u64 magic = KREAD(super, s_magic);

    return magic == EXT4_MAGIC || magic == XFS_MAGIC;
}

/* File systems also cache compressed blocks and metadata, under inodes that have no name. */
INLINE int cache_fill_add(u64 folio)
{
    u64 mapping = folio_mapping(folio), index = folio_index(folio);
    struct inode *inode = mapping_inode(mapping);
    bool in_place = reads_in_place(KREAD(inode, i_sb));

    if ((probe_config.lean && in_place) || !KREAD(inode, i_dentry.first))
        return 0;
    struct thread_note *note = probe_config.lean ? NULL : thread_note();

    if (note)
        note->cache_fills += 1U << folio_order(folio);
    struct cache_fill *fill = in_place ? NULL : cache_fill_slot();

    if (!fill)
        return 0;
    bool continues = fill->thread == (u64)current_task() && fill->mapping == mapping;

    if (!continues || fill->submitted || index < fill->first_index)
        fill->first_index = index;
    fill->submitted = false;
    if (continues && index < fill->last_index && cache_fill_is_pending(fill))
        return 0;
    fill->thread = (u64)current_task();
    fill->mapping = mapping;
    fill->folio = folio;
    fill->last_index = index;
    return 0;
}

/* The folios that the current thread added last, if they are of this volume; or NULL. */
INLINE struct cache_fill *cache_fill_find(u32 volume)
{
    struct cache_fill *fill = cache_fill_slot();

    if (!fill || fill->thread != (u64)current_task() || !cache_fill_is_cached(fill))
        return NULL;
    struct super_block *super = KTRY(KTRY((struct address_space *)fill->mapping, host), i_sb);

    return KTRY(super, s_magic) && (super_volume(super) == volume || is_btrfs(super)) ? fill : NULL;
}

/* Whether the thread looks up a path, lists a directory, reads attributes or mounts. */
GLOBAL int current_needs_metadata(void)
{
    int syscall = current_syscall();

    return current_look_up() || syscall == __NR_getdents64 || syscall == __NR_mount ||
           syscall == __NR_fsconfig || (syscall >= __NR_getxattr && syscall <= __NR_flistxattr);
}
