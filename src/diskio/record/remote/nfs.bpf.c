/*
 * NFS's hooks. A request is one try of an RPC task, as /proc/self/mountstats counts them, and its
 * key is the task. The thread that causes a task begins it, and then it may wait for a slot of its
 * session. Until it is started it has IO_AWAITS_ISSUE: it may yet find that it has nothing to send.
 * A worker starts it again if the server asks for that, or has moved too few bytes.
 */
#include "diskio/record/dirtiers.bpf.h"
#include "diskio/record/remote/nfs_rpcs.bpf.h"

#define EARLY_NS (10 * NS_PER_MS) /* no hook is still busy with the beginning of so old a task */
#define EARLY_STEPS 64

/* What one hook leaves for another, by an address. */
enum memo {
    MEMO_WRITER = NFS_MAGIC, /* the origin of the last WRITE, by inode or direct call */
    MEMO_RETRY,              /* the origin of a task's last try */
    MEMO_CHECKED,            /* the inode whose attributes or rights a thread is about to ask for */
};

INLINE u64 recall(enum memo memo, u64 address)
{
    return id_cache_find(&shared_id_cache, ID_CACHE_SLOTS, hash_add(hash_add(0, memo), address));
}

INLINE void keep(enum memo memo, u64 address, u64 value)
{
    id_cache_put(&shared_id_cache, ID_CACHE_SLOTS, hash_add(hash_add(0, memo), address), value);
}

INLINE u64 task_identity(struct rpc_task *task)
{
    return hash_add((u64)task, (u64)KREAD(task, tk_client) + KREAD(task, tk_pid));
}

INLINE bool is_unstarted(const struct inflight_io *request)
{
    return request->io.state & IO_AWAITS_ISSUE;
}

/* Forgets a task that has sent nothing, and never will. */
GLOBAL int drop_unstarted(u64 task)
{
    struct inflight_io *request = remote_find(task);

    if (!request || !is_unstarted(request))
        return false;
    if (request->io.client)
        probe_set_awaits_server(request->io.client, false);
    inflight_remove(task);
    return true;
}

/* For a task whose beginning no hook saw. It gets no origin. */
INLINE struct inflight_io *add_unseen(u32 hook, u64 task)
{
    struct hook_scratch *scratch = scratch_of(hook);

    if (!scratch || !prepare_rpc(hook, task))
        return NULL;
    struct inflight_io *request = inflight_find(task) ?: inflight_add(task);

    if (!request) {
        count_unrecorded(scratch->io.device, scratch->io.op, scratch->io.part.bytes, false);
        return NULL;
    }
    scratch->io.syscall = SYSCALL_unknown;
    request->io = scratch->io;
    request->token = 0;
    return request;
}

/* A WRITE's list of origins is of no use if it wrote nothing. */
INLINE void count_moved_bytes(struct inflight_io *request, struct nfs_pgio_header *transfer,
                              s32 error)
{
    struct origin_part *part = &request->io.part;

    part->bytes = error ? 0 : MIN(part->bytes, KREAD(transfer, res.count));
    if (!part->bytes)
        *part = (struct origin_part){request->token, .offset = KREAD(transfer, args.offset) + 1};
}

/* The times are those that the kernel has just added to its statistics. */
INLINE int rpc_counted(u64 *ctx, struct inflight_io *request)
{
    METERED;
    struct rpc_task *task = ARGUMENT(ctx, 0, void *);

    if (!request)
        return 0;
    struct rpc_rqst *message = KREAD(task, tk_rqstp);
    u64 backlog_ns = ctx[1], round_trip_ns = ctx[2], total_ns = ctx[3];
    u32 sends = KREAD(message, rq_ntrans), asked = request->io.part.bytes;
    s32 error = task_error(task);
    struct io *io = &request->io;

    io->command = task_command((u64)task); /* an OPEN may have become an OPEN_NOATTR */
    io->queued_ns = KREAD(task, tk_start);
    io->sent_bytes = KREAD(message, rq_xmit_bytes_sent);
    io->received_bytes = KREAD(message, rq_reply_bytes_recvd);
    io->requeues = sends ? MIN(sends - 1, 0xffff) : 0;
    if (round_trip_ns && backlog_ns + round_trip_ns < total_ns)
        io->reply_ns = total_ns - backlog_ns - round_trip_ns;
    /* The kernel's backlog lasts until the last transmission, though the server held it up. */
    if (sends > 1 && !(io->flags & REQUEST_ISSUE_UNSEEN))
        backlog_ns = io->issued_ns - io->queued_ns;
    remote_issued(request, backlog_ns ? io->queued_ns + backlog_ns + io->reply_ns : 0);
    if (io->op <= OP_WRITE)
        count_moved_bytes(request, KCONTAINER(task, struct nfs_pgio_header, task), error);
    if (error || io->part.bytes < asked)
        keep(MEMO_RETRY, task_identity(task), request->token);
    remote_end(request, (u64)task, error, io->queued_ns + total_ns);
    return 0;
}

SEC("raw_tp/rpc_stats_latency")
int paired_rpc_counted(u64 *ctx)
{
    METERED;
    u64 task = ARGUMENT(ctx, 0, u64);

    return rpc_counted(ctx, remote_find(task) ?: add_unseen(HOOK_NFS_END, task));
}

/* The kernel skips the first while a thread that was preempted is still in it. */
SEC("raw_tp/rpc_stats_latency")
int paired_rpc_counted_again(u64 *ctx)
{
    METERED;
    return rpc_counted(ctx, remote_find(ARGUMENT(ctx, 0, u64)));
}

SEC("raw_tp/xprt_transmit")
int on_rpc_sent(u64 *ctx)
{
    METERED;
    struct rpc_rqst *message = ARGUMENT(ctx, 0, void *);
    struct inflight_io *request = remote_find((u64)KREAD(message, rq_task));

    if (request && request->io.flags & REQUEST_ISSUE_UNSEEN && KREAD(message, rq_ntrans) == 1)
        remote_issued(request, KREAD(message, rq_xtime));
    return 0;
}

/* The statistics leave out a task that ends before it has a slot, as when its thread is killed. */
SEC("raw_tp/rpc_task_end")
int on_rpc_end(u64 *ctx)
{
    METERED;
    struct rpc_task *task = ARGUMENT(ctx, 0, void *);
    struct inflight_io *request = KREAD(task, tk_rqstp) ? NULL : remote_find((u64)task);
    s32 error = task_error(task);

    if (!request || (!error && drop_unstarted((u64)task)))
        return 0;
    request->io.part = (struct origin_part){.origin = request->token};
    remote_issued(request, 0);
    keep(MEMO_RETRY, task_identity(task), request->token);
    remote_end(request, (u64)task, error, bpf_ktime_get_ns());
    return 0;
}

/* Only a task that a thread waits for comes here. */
SEC("raw_tp/rpc_task_complete")
int on_rpc_complete(u64 *ctx)
{
    METERED;
    drop_unstarted(ARGUMENT(ctx, 0, u64));
    return 0;
}

/* A guess that has proved to be a file of this mount; or 0. */
INLINE u64 inode_on(u64 address, u32 device)
{
    struct inode *inode = (void *)address;

    return KTRY(KTRY(inode, i_sb), s_dev) == MOUNT_DEVICE(device) &&
                   KTRY(KTRY(inode, i_mapping), host) == inode
               ? address
               : 0;
}

/* The file of an RPC that a close, a fault or a mapping makes, where the call names none. */
GLOBAL u64 unnamed_inode(u64 address, u32 command, u32 device)
{
    if (command_begins(command, "GETATTR") || command_begins(command, "ACCESS"))
        return inode_on(recall(MEMO_CHECKED, (u64)current_task()), device);
    if (command_begins(command, "CLOSE") || command_begins(command, "OPEN_DOW"))
        return inode_on(kernel_try_load((u64)KREAD((struct rpc_task *)address, tk_calldata), 8),
                        device);
    return task_inode(address);
}

INLINE int classify_as(struct hook_scratch *scratch, u64 origin)
{
    scratch->io.part.origin = origin;
    return CLASS_DONE;
}

INLINE int classify_transfer(struct hook_scratch *scratch, struct nfs_pgio_header *transfer)
{
    u64 mapping = (u64)KREAD(KREAD(transfer, inode), i_mapping),
        direct = (u64)KREAD(transfer, dreq);
    u64 writer = direct && current_is_kernel() ? recall(MEMO_WRITER, direct) : 0;
    const volatile struct call_rule *rule = rule_of(current_syscall());

    if (direct && backs_loop(mapping))
        scratch->io.device |= UNDER_LOOP_DEVICE;
    if (writer && scratch->io.op == OP_WRITE && !current_serves_loop())
        return classify_as(scratch, writer);
    if (direct)
        return classified(scratch, CAUSE_DIRECT, mapping_file_id(mapping, open_file_of(mapping)),
                          scratch->io.part.offset);
    if (scratch->io.op == OP_WRITE)
        return classify_remote_writeback(HOOK_NFS, scratch, mapping);
    int found = classify_remote_read(HOOK_NFS, mapping);

    /* A write to a part of a page reads the rest. */
    if (rule && rule->call == CALL_WRITE) {
        scratch->new_origin.record.cause = CAUSE_CACHE_MISS;
        scratch->io.flags &= ~REQUEST_READAHEAD;
    }
    return found;
}

/* Most are sent by a worker, as the last of a file's WRITEs is answered. */
INLINE int classify_commit(struct hook_scratch *scratch, struct nfs_commit_data *commit)
{
    struct inode *inode = KREAD(commit, inode);
    u64 mapping = (u64)KREAD(inode, i_mapping);
    u64 writer = recall(MEMO_WRITER, (u64)KREAD(commit, dreq) ?: (u64)inode);

    scratch->io.device |= backs_loop(mapping) ? UNDER_LOOP_DEVICE : 0;
    if (writer && current_is_kernel())
        return classify_as(scratch, writer);
    return classified(scratch, CAUSE_SYNC, mapping_file_id(mapping, open_file_of(mapping)),
                      scratch->io.part.offset);
}

INLINE int classify_rpc(struct hook_scratch *scratch, struct rpc_task *task, bool running)
{
    struct nfs_pgio_header *transfer = task_transfer(task);
    struct nfs_commit_data *commit = task_commit(task);
    bool writes_back = transfer && scratch->io.op == OP_WRITE && !KREAD(transfer, dreq);

    if (running && current_is_kernel() && !writes_back)
        return classify_as(scratch, recall(MEMO_RETRY, task_identity(task)));
    if (transfer)
        return classify_transfer(scratch, transfer);
    if (commit)
        return classify_commit(scratch, commit);
    return classify_remote_call(HOOK_NFS, CAUSE_METADATA,
                                unnamed_inode((u64)task, scratch->io.command, scratch->io.device));
}

/* Keeps whom the COMMIT of a WRITE will go to: a thread that flushes the file, or its dirtier. */
GLOBAL int remember_writer(u64 address, u64 origin)
{
    struct hook_scratch *scratch = scratch_of(HOOK_NFS);
    struct nfs_pgio_header *transfer = (void *)address;
    u64 direct = (u64)KREAD(transfer, dreq),
        mapping = (u64)KREAD(KREAD(transfer, inode), i_mapping);

    if (scratch && !direct && !current_is_kernel()) {
        origin_begin(scratch);
        find_owner(HOOK_NFS);
        scratch->new_origin.record.file = mapping_file_id(mapping, open_file_of(mapping));
        origin = origin_id(HOOK_NFS, CAUSE_SYNC);
    }
    keep(MEMO_WRITER, direct ?: (u64)KREAD(transfer, inode), origin);
    return 0;
}

/* These run on a worker, so that a signal cannot leave their state in doubt. */
INLINE bool is_awaited(struct rpc_task *task, u32 command)
{
    return !current_is_kernel() &&
           (!(KREAD(task, tk_flags) & RPC_TASK_ASYNC) || command_begins(command, "OPEN") ||
            command_begins(command, "CLOSE") || command_begins(command, "LOCK") ||
            command_begins(command, "UNLOCK") || command_begins(command, "RENAME"));
}

/* A task is started. It is also attached to rpc_task_begin, when the task is not yet running. */
SEC("raw_tp/rpc_request")
int on_rpc(u64 *ctx)
{
    METERED;
    struct rpc_task *task = ARGUMENT(ctx, 0, void *);
    struct hook_scratch *scratch = scratch_of(HOOK_NFS);
    struct inflight_io *request = remote_find((u64)task);
    bool running = KREAD(task, tk_runstate) & RPC_TASK_RUNNING;

    if (request && running && request->io.queued_ns == (u64)KREAD(task, tk_start)) {
        request->io.state &= ~IO_AWAITS_ISSUE;
        return 0;
    }
    if (request && !drop_unstarted((u64)task))
        remote_end_unseen((u64)task, 0);
    if (!scratch || !prepare_rpc(HOOK_NFS, (u64)task))
        return 0;
    scratch->io.state |= running ? 0 : IO_AWAITS_ISSUE;
    int found = classify_rpc(scratch, task, running);

    request = remote_begin(ctx, HOOK_NFS, scratch, (u64)task, found,
                           is_awaited(task, scratch->io.command));
    u64 origin =
        scratch->io.part.list ? scratch->gathered.parts[0].origin : scratch->io.part.origin;

    if (request)
        request->token = origin;
    if (scratch->io.op == OP_WRITE && !running)
        remember_writer((u64)KCONTAINER(task, struct nfs_pgio_header, task), origin);
    return 0;
}

/* It is also attached to nfs_access_enter. */
SEC("raw_tp/nfs_revalidate_inode_enter")
int on_nfs_check(u64 *ctx)
{
    METERED;
    keep(MEMO_CHECKED, (u64)current_task(), ARGUMENT(ctx, 0, u64));
    return 0;
}

/* Between these two, as in a close, a thread waits for a COMMIT that need not be its own. */
SEC("raw_tp/nfs_writeback_inode_exit")
int on_nfs_flushed(u64 *ctx)
{
    METERED;
    probe_set_awaits_server(kernel_tid(), false);
    return 0;
}

SEC("raw_tp/nfs_writeback_inode_enter")
int on_nfs_flush(u64 *ctx)
{
    METERED;
    probe_set_awaits_server(kernel_tid(), true);
    return 0;
}

SEC("raw_tp/nfs_write_end")
int on_nfs_write(u64 *ctx)
{
    METERED;
    return file_written(ctx, HOOK_NFS_WRITE,
                        (u64)KREAD(ARGUMENT(ctx, 0, struct inode *), i_mapping), ctx[1], ctx[2]);
}

/* A task that has nothing to send ends unseen, unless a thread waits for it. */
SEC("raw_tp")
int reap(u64 *ctx)
{
    u64 key = ctx[0];
    const struct inflight_io *request = remote_find(key);
    struct rpc_task *task = (void *)key;

    if (!request)
        return 0;
    u64 began_ns = request->io.queued_ns;
    bool freed = !KTRY(task, tk_count.counter) || (u64)KTRY(task, tk_start) != began_ns;

    /* One that ends as usual leaves the table before it is freed. */
    if (freed && remote_find(key) == request &&
        *(const volatile u64 *)&request->io.queued_ns == began_ns && !drop_unstarted(key))
        remote_end_unseen(key, 0);
    return 0;
}

/* Takes the task at this link of a client's list, and returns the next link. It may have ended. */
GLOBAL u64 adopt_task(u64 link, u64 client)
{
    struct rpc_task *task = KCONTAINER(link, struct rpc_task, tk_task);
    struct hook_scratch *scratch = scratch_of(HOOK_NFS_EARLY);

    if (!scratch || (u64)KTRY(task, tk_client) != client)
        return 0;
    bool early = KTRY(task, tk_start) + EARLY_NS < (s64)bpf_ktime_get_ns();
    struct inflight_io *request =
        early && !inflight_find((u64)task) ? add_unseen(HOOK_NFS_EARLY, (u64)task) : NULL;

    if (request)
        request->io.state |= IO_AWAITS_ISSUE;
    return (u64)KTRY(task, tk_task.next);
}

GLOBAL u64 adopt_tasks(u64 link, u64 client)
{
    _Pragma("nounroll") for (int i = 0; i < EARLY_STEPS && link; i++) link =
        adopt_task(link, client);
    return link;
}

INLINE void adopt_client(u64 client)
{
    u64 link = (u64)KTRY((struct rpc_clnt *)client, cl_tasks.next);

    _Pragma("nounroll") for (int i = 0; i < EARLY_STEPS && link; i++) link =
        adopt_tasks(link, client);
}

/* A server may have hung before platio began. */
SEC("raw_tp")
int adopt(u64 *ctx)
{
    u64 super = search_supers(ctx[0]);

    if (super) {
        adopt_client((u64)KTRY(super_server(super), client));
        adopt_client(shared_client(super));
    }
    return 0;
}
