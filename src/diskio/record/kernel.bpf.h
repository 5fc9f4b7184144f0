/* The block layer, the page cache and file systems, across kernel versions. */
#pragma once

#include "diskio/record/events.h"
#include "probe/probe.bpf.h"
#include "probe/slot_table.bpf.h"

/* Fixed since long before Linux 5.10. */
#define REQ_OP_MASK 0xff
#define REQ_OP_READ 0
#define REQ_OP_WRITE 1
#define REQ_OP_FLUSH 2
#define REQ_OP_DISCARD 3
#define REQ_OP_WRITE_ZEROES 9
#define REQ_SYNC (1 << 11)
#define REQ_META (1 << 12)
#define REQ_IDLE (1 << 15)
#define REQ_FUA (1 << 17)
#define REQ_PREFLUSH (1 << 18)
#define REQ_RAHEAD (1 << 19)
#define REQ_FSEQ_POSTFLUSH (1 << 2) /* in flush.seq, once that step is done */
#define IOCB_DIRECT (1 << 17)
#define BDEVFS_MAGIC 0x62646576
#define BTRFS_MAGIC 0x9123683e
#define EROFS_MAGIC 0xe0f5e1e2
#define EXT4_MAGIC 0xef53
#define NFS_MAGIC 0x6969
#define XFS_MAGIC 0x58465342
#define BTRFS_TREE_INODE 1

/* Zone append's number differs among kernels, and so does the name of its enumeration. */
enum req_op {
    REQ_OP_ZONE_APPEND,
};

enum req_opf {
    REQ_OP_ZONE_APPEND___5_10,
};

struct request_queue {
    void *mq_ops, *td;
    struct gendisk *disk;
} CORE;

struct gendisk {
    int major, first_minor;
    char disk_name[DISK_NAME_SIZE];
    struct request_queue *queue;
} CORE;

struct block_device {
    u32 bd_dev;
    u64 bd_start_sect;
    struct gendisk *bd_disk;
} CORE;

struct bio_vec {
    struct page *bv_page;
    u32 bv_len, bv_offset;
} CORE;

struct bvec_iter {
    u64 bi_sector;
    u32 bi_size, bi_idx;
} CORE;

struct bio_set {
    u32 front_pad;
} CORE;

struct bio {
    struct bio *bi_next;
    struct block_device *bi_bdev;
    u32 bi_opf;
    u16 bi_flags;
    u8 bi_status;
    struct bvec_iter bi_iter;
    struct bio_vec *bi_io_vec;
    void *bi_private;
    struct bio_set *bi_pool;
} CORE;

struct bio___5_10 {
    struct gendisk *bi_disk;
} CORE;

struct blk_flush_queue {
    unsigned int flush_running_idx : 1;
    struct list_head flush_queue[2];
} CORE;

struct blk_mq_hw_ctx {
    struct blk_flush_queue *fq;
} CORE;

enum mq_rq_state {
    MQ_RQ_IDLE,
};

struct request {
    struct request_queue *q;
    struct blk_mq_hw_ctx *mq_hctx;
    u32 cmd_flags, __data_len;
    enum mq_rq_state state;
    u64 __sector, start_time_ns, io_start_time_ns;
    unsigned long deadline;
    struct bio *bio, *biotail;
    struct {
        unsigned int seq;
    } flush;
    struct list_head queuelist;
    void *end_io_data;
} CORE;

struct request___5_10 {
    struct gendisk *rq_disk;
} CORE;

struct request___flush_list {
    struct {
        struct list_head list;
    } flush;
} CORE;

struct page {
    struct address_space *mapping;
    u8 compound_order;
} CORE;

struct folio {
    u8 _folio_order;
    unsigned long _flags_1;
} CORE;

enum pageflags {
    PG_locked,
    PG_uptodate,
    PG_dirty,
    PG_writeback,
    PG_head,
    PG_swapbacked,
};

struct rb_node {
    struct rb_node *rb_left, *rb_right;
} CORE;

struct address_space___diskio {
    struct {
        struct {
            struct rb_node *rb_node;
        } rb_root;
    } i_mmap;
} CORE;

struct vm_area_struct___diskio {
    struct file *vm_file;
    struct {
        struct rb_node rb;
    } shared;
} CORE;

struct kiocb {
    struct file *ki_filp;
    s64 ki_pos;
    int ki_flags;
} CORE;

struct iov_iter {
    u64 count;
} CORE;

struct iomap_folio_state {
    unsigned long state[0];
} CORE;

struct iomap_dio {
    s64 size;
} CORE;

struct iomap_dio_simple {
    struct bio bio;
} CORE;

struct blkdev_dio {
    struct bio bio;
} CORE;

struct io_wq_work {
    int flags;
} CORE;

struct io_kiocb {
    u8 opcode;
    void *ctx;
    struct io_wq_work work;
} CORE;

struct io_rw {
    u32 len;
} CORE;

struct io_worker {
    struct io_wq_work *cur_work;
} CORE;

struct task_struct___diskio {
    unsigned int in_iowait : 1;
    unsigned long nvcsw;
    void *plug;
    struct {
        u64 syscw;
    } ioac;
    struct io_worker *worker_private, *pf_io_worker;
} CORE;

struct btrfs_inode {
    struct inode vfs_inode;
} CORE;

struct btrfs_bio {
    struct btrfs_inode *inode;
    u64 file_offset;
    void *private;
    struct bio bio;
} CORE;

struct compressed_bio {
    struct inode *inode;
    u64 start;
    u32 len;
    struct btrfs_bio bbio;
} CORE;

struct btrfs_dio_private {
    struct bio bio;
} CORE;

struct extent_io_tree {
    struct btrfs_inode *inode;
} CORE;

struct btrfs_device {
    struct block_device *bdev;
} CORE;

struct btrfs_fs_devices {
    u64 num_devices;
    struct btrfs_device *latest_dev;
} CORE;

struct super_block___diskio {
    void *s_fs_info;
} CORE;

struct btrfs_fs_info {
    struct super_block *sb;
    struct btrfs_fs_devices *fs_devices;
} CORE;

struct xfs_mount {
    struct super_block *m_super;
} CORE;

struct xfs_trans {
    struct xfs_mount *t_mountp;
} CORE;

const volatile struct diskio_config config;

/* An argument whose place depends on the kernel. The verifier wants constant offsets. */
#define ARGUMENT_AT(ctx, index, place, other_place)                                                \
    ({                                                                                             \
        void *value;                                                                               \
        if ((index) == (place))                                                                    \
            asm volatile("%0 = *(u64 *)(%1 + %2)" : "=r"(value) : "r"(ctx), "i"((place)*8));       \
        else                                                                                       \
            asm volatile("%0 = *(u64 *)(%1 + %2)" : "=r"(value) : "r"(ctx), "i"((other_place)*8)); \
        (void *)as_number(value);                                                                  \
    })
#define BIO_ARGUMENT(ctx) ARGUMENT_AT(ctx, config.bio_argument, 0, 1)
#define REQUEST_ARGUMENT(ctx) ARGUMENT_AT(ctx, config.request_argument, 0, 1)

/*
 * Defines name(hook), which calls step(hook) until that returns true, at most steps * batches
 * times. Two levels keep the verifier's work small.
 */
#define DEFINE_LOOP(name, step, steps, batches)                                                    \
    GLOBAL int name##_batch(u32 hook)                                                              \
    {                                                                                              \
        _Pragma("nounroll") for (int i = 0; i < (steps); i++) if (step(hook)) return true;         \
        return false;                                                                              \
    }                                                                                              \
    INLINE void name(u32 hook)                                                                     \
    {                                                                                              \
        _Pragma("nounroll") for (int i = 0; i < (batches) && !name##_batch(hook); i++) continue;   \
    }

/* The slot that an address picks in a table. Their number is a power of two. */
INLINE u32 slot_for(u64 address, u32 slots)
{
    return slot_by_hash(address) & (slots - 1);
}

INLINE u32 disk_device(struct gendisk *disk)
{
    return KREAD(disk, major) << DEVICE_MINOR_BITS | KREAD(disk, first_minor);
}

INLINE struct gendisk *bio_disk(struct bio *bio)
{
    if (KHAS(struct bio, bi_bdev))
        return KREAD(KREAD(bio, bi_bdev), bd_disk);
    return KREAD((struct bio___5_10 *)bio, bi_disk);
}

INLINE struct gendisk *request_disk(struct request *request)
{
    if (KHAS(struct request___5_10, rq_disk))
        return KREAD((struct request___5_10 *)request, rq_disk);
    return KREAD(KREAD(request, q), disk);
}

/* Where bios do not remember their partition, all file systems of a disk are one volume. */
INLINE u32 bio_volume(struct bio *bio)
{
    if (KHAS(struct bio, bi_bdev))
        return KREAD(KREAD(bio, bi_bdev), bd_dev);
    return disk_device(bio_disk(bio));
}

INLINE bool is_btrfs(struct super_block *super)
{
    return KREAD(super, s_magic) == BTRFS_MAGIC;
}

INLINE bool is_btrfs_tree(struct inode *inode)
{
    return KREAD(inode, i_ino) == BTRFS_TREE_INODE && is_btrfs(KREAD(inode, i_sb));
}

INLINE u32 super_volume(struct super_block *super)
{
    if (KHAS(struct bio, bi_bdev) || is_btrfs(super))
        return KREAD(super, s_dev);
    return disk_device(KREAD(KREAD(super, s_bdev), bd_disk));
}

INLINE u32 inode_type(struct inode *inode)
{
    return KREAD(inode, i_mode) & MODE_TYPE;
}

/* Bytes of the current vector that are done. Its name changes, but it always follows bi_idx. */
INLINE u32 bio_vector_done(struct bio *bio)
{
    return kernel_load(KADDR(bio, bi_iter.bi_idx) + sizeof(u32), sizeof(u32));
}

INLINE struct bio_vec *vector_at(u64 vectors, u32 index)
{
    return (void *)(vectors + (u64)index * bpf_core_type_size(struct bio_vec));
}

/* The structure of `type` that the bio's pool puts around each of its bios, or NULL. */
#define BIO_WRAPPER(pointer, type)                                                                 \
    (KHAS(type, bio) && KREAD(KREAD(pointer, bi_pool), front_pad) == KOFFSET(type, bio)            \
         ? KCONTAINER(pointer, type, bio)                                                          \
         : NULL)

INLINE bool is_zone_append(u32 flags)
{
    if (bpf_core_enum_value_exists(enum req_op, REQ_OP_ZONE_APPEND))
        return (flags & REQ_OP_MASK) == bpf_core_enum_value(enum req_op, REQ_OP_ZONE_APPEND);
    return bpf_core_enum_value_exists(enum req_opf, REQ_OP_ZONE_APPEND___5_10) &&
           (flags & REQ_OP_MASK) == bpf_core_enum_value(enum req_opf, REQ_OP_ZONE_APPEND___5_10);
}

INLINE u8 op_of(u32 flags, u32 bytes)
{
    switch (flags & REQ_OP_MASK) {
    case REQ_OP_READ:
        return OP_READ;
    case REQ_OP_WRITE:
        return bytes ? OP_WRITE : OP_FLUSH;
    case REQ_OP_WRITE_ZEROES:
        return OP_WRITE;
    case REQ_OP_FLUSH:
        return OP_FLUSH;
    case REQ_OP_DISCARD:
        return OP_DISCARD;
    default:
        return is_zone_append(flags) ? OP_WRITE : OP_OTHER;
    }
}

INLINE u16 flags_of(u32 flags)
{
    return (flags & REQ_SYNC ? REQUEST_SYNC : 0) | (flags & REQ_META ? REQUEST_META : 0) |
           (flags & REQ_FUA ? REQUEST_FUA : 0) | (flags & REQ_PREFLUSH ? REQUEST_PREFLUSH : 0) |
           (flags & REQ_RAHEAD ? REQUEST_READAHEAD : 0) |
           (is_zone_append(flags) ? REQUEST_ZONE_APPEND : 0) |
           ((flags & REQ_OP_MASK) == REQ_OP_WRITE_ZEROES ? REQUEST_ZEROES : 0);
}
