/*
 * Makes a request of each call of a target that sleeps on a mount of the kind DEVICE_CALLS. It is
 * begun at the first sleep, dated from the call's entry, and ended at its return. A fault and
 * io_uring's work show neither end, so there each sleep is a request. The key is the task.
 */
#include "diskio/record/remote/found_path.bpf.h"
#include "diskio/record/remote/requests.bpf.h"
#include "diskio/record/remote/stand_ins.h"

#define ENTRY_SLOTS (1 << 14)
#define IOCB_DESCRIPTOR_OFFSET 20
#define NO_OFFSET (-1ULL)

enum ending {
    AT_RETURN,
    AT_WAKE_UP,
};

/* A thread's latest file call. */
struct call_entry {
    u64 thread, time_ns;
    /* Of a close, whose descriptor is gone before it sleeps. */
    struct super_block *super;
    u64 file;
    bool returned;
};

PROBE_MAP(call_entries, ARRAY, struct call_entry, ENTRY_SLOTS, 0);

/* What a sleep is for. */
struct blockage {
    struct super_block *super;
    u64 file, mapping; /* the open file, and a fault's page cache; or 0 */
    u64 offset;        /* plus 1 */
    u32 bytes;
    u16 command;
    u8 op, ending;
    bool inferred;
};

PROBE_MAP(blockages, PERCPU_ARRAY, struct blockage, 1, 0);

INLINE struct call_entry *entry_slot(void)
{
    return map_at(&call_entries, kernel_tid() & (ENTRY_SLOTS - 1));
}

INLINE struct super_block *file_super(u64 file)
{
    return KREAD(KREAD((struct file *)file, f_inode), i_sb);
}

/* It may be a guess, or have been freed. */
INLINE bool stands_in(struct super_block *super)
{
    const u8 *kind = super ? map_at(&remote_mounts, KTRY(super, s_dev)) : NULL;

    return kind && *kind == DEVICE_CALLS;
}

/* Whether the thread could be waiting for this page. The mapping may have been freed. */
INLINE bool is_being_read(u64 mapping, u64 offset)
{
    u64 folio = is_mapping(mapping) ? cached_folio(mapping, offset >> probe_config.page_shift) : 1;

    return !IS_CACHE_GAP(folio) && FOLIO_HAS(kernel_try_load(folio, 8), PG_locked);
}

/* A fault does not show its file. Recent kernels trace its page; else it is what was added last. */
GLOBAL int find_fault(void)
{
    const struct requested_range *range = requested_range_slot();
    struct blockage *blockage = map_at(&blockages, 0);
    struct cache_fill *fill = cache_fill_slot();
    u64 thread = (u64)current_task();

    if (!range || !blockage || !fill)
        return 0;
    bool filled = fill->thread == thread && cache_fill_is_pending(fill);

    if (range->thread == thread && is_being_read(range->mapping, range->start)) {
        blockage->mapping = range->mapping;
    } else if (filled) {
        blockage->mapping = fill->mapping;
        blockage->inferred = true;
    } else {
        return 0;
    }
    blockage->super = KTRY(mapping_inode(blockage->mapping), i_sb);
    if (filled && fill->mapping == blockage->mapping && !fill->submitted &&
        stands_in(blockage->super)) {
        blockage->offset = (fill->first_index << probe_config.page_shift) + 1;
        blockage->bytes = (fill->last_index + 1 - fill->first_index) << probe_config.page_shift;
        fill->submitted = true;
    }
    blockage->command = STAND_IN_FAULT;
    blockage->op = OP_READ;
    blockage->ending = AT_WAKE_UP;
    return 0;
}

INLINE u64 first_aio_file(void)
{
    u64 block = 0;
    u32 fd = ~0U;

    bpf_probe_read_user(&block, sizeof(block), (void *)call_argument(3));
    bpf_probe_read_user(&fd, sizeof(fd), (void *)(block + IOCB_DESCRIPTOR_OFFSET));
    return block ? (u64)probe_fd_file(fd) : 0;
}

INLINE void find_descriptor(struct blockage *blockage, const volatile struct call_rule *rule,
                            u32 state)
{
    u64 file = served_file(rule->fd);
    u32 call = rule->call;

    /* These two also wait for pipes and sockets. */
    if ((rule->syscall == SYSCALL_sendfile || rule->syscall == SYSCALL_splice) &&
        state & TASK_INTERRUPTIBLE)
        return;
    if (rule->action == ACTION_COPY && !stands_in(file_super(file))) {
        file = served_file(rule->second_fd);
        call = CALL_WRITE;
    }
    blockage->file = file;
    blockage->super = file_super(file);
    if (call == CALL_SYNC || call == CALL_WRITEBACK)
        blockage->op = OP_FLUSH;
    if (call != CALL_READ && call != CALL_WRITE)
        return;
    u64 offset = rule->offset ? call_argument(rule->offset) : NO_OFFSET;

    blockage->op = call == CALL_READ ? OP_READ : OP_WRITE;
    if (rule->action != ACTION_COPY &&
        !(call == CALL_WRITE && KREAD((struct file *)file, f_flags) & OPEN_APPEND))
        blockage->offset = (offset == NO_OFFSET ? KREAD((struct file *)file, f_pos) : offset) + 1;
}

/* Whether the call names a file by a path. An empty one, or none, means its descriptor. */
INLINE bool names_path(const volatile struct call_rule *rule)
{
    char first = 0;

    if (rule->path)
        bpf_probe_read_user(&first, 1, (void *)call_argument(rule->path));
    return first;
}

GLOBAL int find_call(s32 syscall, u32 state)
{
    const volatile struct call_rule *rule = rule_of(syscall);
    struct blockage *blockage = map_at(&blockages, 0);
    const struct call_entry *entry = entry_slot();
    struct nameidata *walk = current_walk();

    if (!blockage || !entry)
        return 0;
    bool by_uring = syscall == NO_SYSCALL || (rule && rule->action == ACTION_BATCH);
    bool entered = entry->thread == (u64)current_task();

    /* The registers still show a call on the way out of the kernel, where a freezer stops it. */
    if (rule && entered && entry->returned)
        return 0;
    blockage->op = OP_METADATA;
    blockage->command = rule && rule->syscall ? rule->syscall : STAND_IN_LOOKUP;
    blockage->ending = blockage->command == STAND_IN_LOOKUP || !entered ? AT_WAKE_UP : AT_RETURN;
    if (walk) {
        struct inode *inode = walk_inode(walk);
        u32 type = KTRY(inode, i_mode) & MODE_TYPE;

        if (type == MODE_REGULAR || type == MODE_DIRECTORY)
            blockage->super = KTRY(inode, i_sb);
    } else if (by_uring || syscall == __NR_io_submit) {
        /* io_uring_enter sleeps interruptibly for completions, of whatever it submitted last. */
        if (syscall == __NR_io_uring_enter && state & TASK_INTERRUPTIBLE)
            return 0;
        blockage->file = by_uring ? call_file() : first_aio_file();
        blockage->super = file_super(blockage->file);
        blockage->command = by_uring ? STAND_IN_URING : STAND_IN_AIO;
        blockage->op = OP_OTHER;
    } else if (!rule) {
        return 0;
    } else if (rule->call == CALL_CLOSE) {
        blockage->super = entered ? entry->super : NULL;
    } else if (names_path(rule)) {
        blockage->super = (void *)super_of_found_path(syscall);
        blockage->inferred = true;
    } else {
        find_descriptor(blockage, rule, state);
    }
    return 0;
}

GLOBAL int classify_blockage(void)
{
    struct hook_scratch *scratch = scratch_of(HOOK_BLOCKED);
    const struct blockage *blockage = map_at(&blockages, 0);
    const struct call_entry *entry = entry_slot();

    if (!scratch || !blockage || !entry)
        return CLASS_DONE;
    u64 file = blockage->mapping ? open_file_of(blockage->mapping) : blockage->file;
    bool direct = KREAD((struct file *)file, f_flags) & OPEN_DIRECT;
    u32 op = blockage->op;
    int cause = blockage->mapping          ? CAUSE_FAULT
                : op == OP_METADATA        ? CAUSE_METADATA
                : op == OP_FLUSH           ? CAUSE_SYNC
                : op == OP_OTHER           ? CAUSE_UNKNOWN
                : op == OP_READ && !direct ? CAUSE_CACHE_MISS
                                           : CAUSE_DIRECT;

    if (blockage->ending == AT_RETURN && entry->thread == (u64)current_task())
        scratch->io.queued_ns = scratch->io.issued_ns = entry->time_ns;
    scratch->io.part.bytes = blockage->bytes;
    u64 id = blockage->command == SYSCALL_close ? entry->file
             : file || blockage->mapping        ? mapping_file_id(blockage->mapping, file)
                                                : current_path_id();
    int found = classified(scratch, cause, id, blockage->offset);

    return blockage->inferred ? CLASS_INFERS_OWNER : found;
}

INLINE void begin_sleep(u64 *ctx, u32 state)
{
    struct blockage *blockage = map_at(&blockages, 0);
    u64 key = (u64)current_task();
    int syscall = current_syscall();

    if (!blockage || CURRENT(flags) & PF_EXITING || remote_find(key))
        return;
    __builtin_memset(blockage, 0, sizeof(*blockage));
    if (syscall == IN_FAULT)
        find_fault();
    else
        find_call(syscall, state);
    if (!stands_in(blockage->super))
        return;
    struct hook_scratch *scratch = remote_prepare(HOOK_BLOCKED, DEVICE_CALLS, blockage->super,
                                                  blockage->op, blockage->command);

    if (!scratch)
        return;
    struct inflight_io *request =
        remote_begin(ctx, HOOK_BLOCKED, scratch, key, classify_blockage(), true);

    if (request)
        request->token = blockage->ending;
}

SEC("raw_tp/sys_exit")
int blocked_exit(u64 *ctx)
{
    METERED;
    if (!current_is_target())
        return 0;
    u64 key = (u64)current_task();
    struct inflight_io *request = remote_find(key);
    struct call_entry *entry = entry_slot();
    s64 result = ctx[1];

    if (entry && entry->thread == key && !entry->returned) {
        if (entry->super)
            probe_set_awaits_server(kernel_tid(), false);
        entry->returned = true;
    }
    if (!request)
        return 0;
    if (request->io.op <= OP_WRITE && request->token == AT_RETURN)
        request->io.part.bytes = MAX(result, 0);
    remote_end(request, key, MIN(result, 0), bpf_ktime_get_ns());
    return 0;
}

SEC("raw_tp/sched_switch")
int blocked_switch(u64 *ctx)
{
    METERED;
    struct task_struct *next = ARGUMENT(ctx, 2, void *);
    struct inflight_io *request = task_is_target(next) ? remote_find((u64)next) : NULL;
    u32 state = (u8)ctx[0] ? 0 : task_state(current_task());

    if (request && request->token == AT_WAKE_UP)
        remote_end(request, (u64)next, 0, bpf_ktime_get_ns());
    if (state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE) && current_is_target())
        begin_sleep(ctx, state);
    return 0;
}

SEC("raw_tp/sys_enter")
int blocked_enter(u64 *ctx)
{
    METERED;
    const volatile struct call_rule *rule = rule_of(ctx[1]);
    struct call_entry *entry = rule && current_is_target() ? entry_slot() : NULL;

    if (!rule || !entry)
        return 0;
    u64 file = rule->call == CALL_CLOSE ? served_file(rule->fd) : 0;

    entry->super = NULL;
    entry->returned = false;
    if (file && stands_in(file_super(file))) {
        entry->super = file_super(file);
        entry->file = probe_file_id((struct file *)file);
        probe_set_awaits_server(kernel_tid(), true);
    }
    entry->thread = (u64)current_task();
    entry->time_ns = bpf_ktime_get_ns();
    return 0;
}
