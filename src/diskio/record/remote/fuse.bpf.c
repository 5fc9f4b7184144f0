/*
 * FUSE's hooks. A request is sent by the thread that makes it, unless it is a background one and
 * the connection has its fill of those. Then the server's thread sends it, as it answers another.
 */
#include "diskio/record/deferred_io.bpf.h"
#include "diskio/record/remote/fuse_types.bpf.h"
#include "diskio/record/remote/requests.bpf.h"

#define FUSE_WRITE_CACHE 1
#define SERVER_SLOTS 4096
#define OF_TARGET 1ULL /* in a token, which is otherwise the address of the arguments */

#define HAS_FLAG(flags, bit) ((flags) >> bpf_core_enum_value(enum fuse_req_flag, bit) & 1)

/* The threads that have answered a background request, each marked with its mount. */
PROBE_MAP(fuse_servers, ARRAY, u64, SERVER_SLOTS, 0);

INLINE u64 *server_slot(void)
{
    return map_at(&fuse_servers, kernel_tid() & (SERVER_SLOTS - 1));
}

INLINE u64 server_mark(u32 device)
{
    return hash_add(hash_add((u64)current_task(), CURRENT(start_time)), MOUNT_DEVICE(device));
}

INLINE struct super_block *request_super(struct fuse_req *request)
{
    if (KHAS(struct fuse_req___6_12, fm))
        return KREAD(KREAD((struct fuse_req___6_12 *)request, fm), sb);
    struct fuse_conn *connection = KREAD(KREAD(request, chan), conn);
    struct list_head *first = KREAD(connection, mounts.next);

    if (!first || (u64)first == KADDR(connection, mounts))
        return NULL;
    return KTRY(KCONTAINER(first, struct fuse_mount, fc_entry), sb);
}

INLINE enum op fuse_op(u32 opcode)
{
    switch (opcode) {
    case FUSE_READ:
        return OP_READ;
    case FUSE_WRITE:
        return OP_WRITE;
    case FUSE_FSYNC:
    case FUSE_FSYNCDIR:
    case FUSE_SYNCFS:
        return OP_FLUSH;
    case FUSE_INIT:
    case FUSE_DESTROY:
    case FUSE_POLL:
    case FUSE_NOTIFY_REPLY:
    case FUSE_COPY_FILE_RANGE:
    case FUSE_COPY_FILE_RANGE_64:
        return OP_OTHER;
    default:
        return OP_METADATA;
    }
}

/* A close names no file, so a node's file is remembered from when it was opened or used. */
INLINE u64 node_key(u32 device, u64 node)
{
    return hash_add(hash_add(FUSE_MAGIC, MOUNT_DEVICE(device)), node);
}

INLINE u64 node_file(u32 device, u64 node)
{
    return id_cache_find(&shared_id_cache, ID_CACHE_SLOTS, node_key(device, node));
}

INLINE void remember_node(u32 device, u64 node, u64 file)
{
    if (file && node_file(device, node) != file)
        id_cache_put(&shared_id_cache, ID_CACHE_SLOTS, node_key(device, node), file);
}

INLINE struct fuse_io_args *transfer_arguments(struct fuse_req *request)
{
    return KCONTAINER(KREAD(request, args), struct fuse_io_args, ap.args);
}

INLINE u64 first_folio(struct fuse_io_args *transfer)
{
    struct fuse_args_pages *list = (void *)KADDR(transfer, ap);

    if (KHAS(struct fuse_args_pages___6_12, pages))
        return page_folio(kernel_load((u64)KREAD((struct fuse_args_pages___6_12 *)list, pages), 8));
    return kernel_load((u64)KREAD(list, folios), 8);
}

/* The file of a read or write that passes the page cache by, or NULL. */
INLINE struct file *direct_file(struct fuse_io_args *transfer)
{
    return KREAD(KREAD(KREAD(transfer, io), iocb), ki_filp);
}

INLINE u64 transfer_mapping(struct fuse_io_args *transfer)
{
    struct file *file = direct_file(transfer);

    return file ? (u64)KREAD(file, f_mapping) : folio_mapping(first_folio(transfer));
}

/* Its own caller was saved if the connection was busy by then. Else it is likely the last one. */
GLOBAL int classify_deferred(u64 address)
{
    struct hook_scratch *scratch = scratch_of(HOOK_FUSE);
    struct fuse_io_args *transfer = (void *)address;
    u64 mapping = transfer_mapping(transfer), direct = (u64)direct_file(transfer);

    if (!scratch)
        return CLASS_DONE;
    u64 key = direct ? (u64)KREAD(KREAD(transfer, io), iocb)
                     : folio_key(mapping, (scratch->io.part.offset - 1) >> probe_config.page_shift);
    const struct saved_caller *own = saved_caller_find(key);

    if (own && own->token != (direct ? uring_token(key) : first_folio(transfer)))
        own = NULL;
    int cause = direct ? CAUSE_DIRECT : own ? own->cause : CAUSE_READAHEAD;
    int found = classify_remote_deferred(HOOK_FUSE, cause, mapping, own ? key : mapping);

    if (!own && scratch->new_origin.record.task)
        scratch->new_origin.record.basis = BASIS_INFERRED;
    return found;
}

INLINE int classify_transfer(struct hook_scratch *scratch, struct fuse_req *request, bool deferred)
{
    struct fuse_io_args *transfer = transfer_arguments(request);
    u64 argument = (u64)KREAD(transfer, ap.args.in_args[0].value);

    scratch->io.part.offset = kernel_load(argument + offsetof(struct transfer, offset), 8) + 1;
    scratch->io.part.bytes = kernel_load(argument + offsetof(struct transfer, size), 4);
    if (scratch->io.op == OP_WRITE &&
        kernel_load(argument + offsetof(struct transfer, flags), 4) & FUSE_WRITE_CACHE) {
        struct inode *inode = KREAD(KCONTAINER(transfer, struct fuse_writepage_args, ia), inode);

        if (deferred)
            scratch->io.syscall = SYSCALL_unknown;
        return classify_remote_writeback(HOOK_FUSE, scratch, (u64)KREAD(inode, i_mapping));
    }
    if (deferred)
        return classify_deferred((u64)transfer);
    if (direct_file(transfer))
        return classify_remote_direct(HOOK_FUSE, (u64)direct_file(transfer));
    u64 mapping = transfer_mapping(transfer);

    if (scratch->io.op == OP_READ)
        return classify_remote_read(HOOK_FUSE, mapping);
    return classify_remote_call(HOOK_FUSE, CAUSE_DIRECT, (u64)mapping_inode(mapping));
}

INLINE int classify_other(struct hook_scratch *scratch, struct fuse_req *request, bool deferred)
{
    u32 opcode = scratch->io.command;
    int cause = scratch->io.op == OP_FLUSH ? CAUSE_SYNC : CAUSE_METADATA;
    bool closes = opcode == FUSE_FLUSH || opcode == FUSE_RELEASE || opcode == FUSE_RELEASEDIR;
    int found = deferred || closes ? classified(scratch, cause, 0, 0)
                                   : classify_remote_call(HOOK_FUSE, cause, 0);

    if (!scratch->new_origin.record.file && opcode != FUSE_LOOKUP)
        scratch->new_origin.record.file =
            node_file(scratch->io.device, KREAD(request, in.h.nodeid));
    if (deferred)
        scratch->io.syscall = SYSCALL_unknown;
    return deferred ? CLASS_HAS_OWNER : found;
}

/* Keeps what later requests will not be able to tell. */
GLOBAL int remember_request(u64 address, u32 has_own_caller)
{
    struct hook_scratch *scratch = scratch_of(HOOK_FUSE);
    struct fuse_req *request = (void *)address;

    if (!scratch)
        return 0;
    const struct origin_record *origin = &scratch->new_origin.record;
    u32 opcode = scratch->io.command;
    bool moves_data = scratch->io.op <= OP_WRITE;

    if (moves_data || opcode == FUSE_OPEN || opcode == FUSE_OPENDIR)
        remember_node(scratch->io.device, KREAD(request, in.h.nodeid), origin->file);
    else if (opcode == FUSE_CREATE) /* whose node comes with the answer */
        remember_node(scratch->io.device, address, origin->file);
    if (moves_data && has_own_caller)
        saved_caller_put((struct saved_caller){.key = transfer_mapping(transfer_arguments(request)),
                                               .task = origin->task,
                                               .stack = origin->stack});
    return 0;
}

/*
 * The request counts as finished before its tracepoint, so a client that was not asleep may have
 * returned, and given up the arguments. They were good if it still holds the request afterwards.
 */
INLINE void read_answer(struct io *io, struct fuse_req *request)
{
    struct fuse_args *arguments = KREAD(request, args);
    u64 value = io->op == OP_READ
                    ? KTRY(arguments, out_args[0].size)
                    : kernel_try_load((u64)KTRY(arguments, out_args[0].value), sizeof(value));

    if (io->client && KREAD(request, count.refs.counter) < 2)
        return;
    if (io->command == FUSE_CREATE)
        remember_node(io->device, value, node_file(io->device, (u64)request));
    else
        io->part.bytes = MIN(io->part.bytes, (u32)value);
}

INLINE int request_ended(struct fuse_req *request)
{
    struct inflight_io *inflight = remote_find((u64)request);
    bool answered = KREAD(request, out.h.unique);

    /* Also for one that was sent before collection began. */
    if (answered && HAS_FLAG(KREAD(request, flags), FR_BACKGROUND)) {
        u64 *server = server_slot();

        if (server)
            *server = server_mark(KTRY(request_super(request), s_dev));
    }
    if (!inflight)
        return 0;
    u64 now_ns = bpf_ktime_get_ns();
    s32 error = KREAD(request, out.h.error);
    struct io *io = &inflight->io;
    bool moves_data = io->op == OP_READ || (io->op == OP_WRITE && !io->part.list);
    /* To somebody who studies the server alone, its own I/O is no repetition. */
    bool repeats =
        answered && !current_is_kernel() && (inflight->token & OF_TARGET || !current_is_target());

    io->received_bytes = KREAD(request, out.h.len);
    if (!error && (moves_data || io->command == FUSE_CREATE))
        read_answer(io, request);
    else if (moves_data)
        io->part.bytes = 0;
    remote_end_by(inflight, (u64)request, error, now_ns, repeats ? current_pid() : 0);
    return 0;
}

SEC("raw_tp/fuse_request_end")
int paired_fuse_end(u64 *ctx)
{
    METERED;
    return request_ended(ARGUMENT(ctx, 0, void *));
}

/* The kernel skips the first while a thread that was preempted is still in it. */
SEC("raw_tp/fuse_request_end")
int paired_fuse_end_again(u64 *ctx)
{
    METERED;
    return request_ended(ARGUMENT(ctx, 0, void *));
}

/* The server has read it. */
SEC("raw_tp/fuse_request_sent")
int on_fuse_sent(u64 *ctx)
{
    METERED;
    struct inflight_io *inflight = remote_find(ARGUMENT(ctx, 0, u64));

    if (inflight)
        remote_issued(inflight, bpf_ktime_get_ns());
    return 0;
}

/*
 * A request of any mount may get the address of one whose end no hook saw. If a thread awaited that
 * and no server read it, the thread was killed and took it back.
 */
INLINE void end_former_request(u64 key)
{
    const struct inflight_io *former = remote_find(key);

    if (former)
        remote_end_unseen(key, former->io.client && former->io.flags & REQUEST_ISSUE_UNSEEN ? -EINTR
                                                                                            : 0);
}

SEC("raw_tp/fuse_request_send")
int on_fuse_send(u64 *ctx)
{
    METERED;
    struct fuse_req *request = ARGUMENT(ctx, 0, void *);

    end_former_request((u64)request);
    u32 opcode = KREAD(request, in.h.opcode);
    struct hook_scratch *scratch =
        remote_prepare(HOOK_FUSE, DEVICE_FUSE, request_super(request), fuse_op(opcode), opcode);
    const u64 *server = server_slot();

    if (!scratch || !server)
        return 0;
    bool background = HAS_FLAG(KREAD(request, flags), FR_BACKGROUND);
    bool deferred = background && *server == server_mark(scratch->io.device);

    scratch->io.sent_bytes = KREAD(request, in.h.len);
    scratch->io.flags |= deferred ? REQUEST_START_UNSEEN : 0;
    int found = scratch->io.op <= OP_WRITE ? classify_transfer(scratch, request, deferred)
                                           : classify_other(scratch, request, deferred);
    /* A program polls what need not be a file's data. */
    struct inflight_io *inflight = remote_begin(ctx, HOOK_FUSE, scratch, (u64)request, found,
                                                !background && opcode != FUSE_POLL);

    if (inflight)
        inflight->token = (u64)KREAD(request, args) | (current_is_target() ? OF_TARGET : 0);
    return found == CLASS_DONE ? 0 : remember_request((u64)request, background && !deferred);
}

INLINE bool is_half_full(struct fuse_conn *connection)
{
    struct fuse_conn___6_12 *older = (void *)connection;

    if (KHAS(struct fuse_conn___6_12, num_background))
        return 2 * KREAD(older, num_background) >= KREAD(older, max_background);
    struct fuse_chan *channel = KREAD(connection, chan);

    return 2 * KREAD(channel, num_background) >= KREAD(channel, max_background);
}

/* Saves who asks for a folio whose read may be deferred. */
SEC("raw_tp/mm_filemap_add_to_page_cache")
int on_fuse_cache(u64 *ctx)
{
    METERED;
    u64 folio = ARGUMENT(ctx, 0, u64), mapping = folio_mapping(folio);
    struct super_block *super = KREAD(mapping_inode(mapping), i_sb);

    if (KREAD(super, s_magic) != FUSE_MAGIC || current_is_kernel() ||
        !is_half_full(KREAD(KREAD((struct super_block___fuse *)super, s_fs_info), fc)) ||
        !mount_is_recorded(super, DEVICE_FUSE))
        return 0;
    save_caller(
        HOOK_FUSE_CACHE, folio_key(mapping, folio_index(folio)), folio,
        read_cause(mapping, open_file_of(mapping), folio_start(folio), 1ULL << folio_shift(folio)));
    return 0;
}

/* A request that its thread takes back, on being killed, has no end. It may have been freed. */
SEC("raw_tp")
int reap(u64 *ctx)
{
    u64 key = ctx[0];
    const struct inflight_io *inflight = remote_find(key);
    struct fuse_req *request = (void *)key;

    if (!inflight)
        return 0;
    u64 began_ns = inflight->io.queued_ns;
    bool finished = HAS_FLAG(KTRY(request, flags), FR_FINISHED);
    bool freed = !KTRY(request, count.refs.counter) ||
                 (u64)KTRY(request, args) != (inflight->token & ~OF_TARGET);

    /* One that ends as usual leaves the table before it is freed. */
    if (freed && remote_find(key) == inflight &&
        *(const volatile u64 *)&inflight->io.queued_ns == began_ns)
        remote_end_unseen(key, finished ? 0 : -EINTR);
    return 0;
}
