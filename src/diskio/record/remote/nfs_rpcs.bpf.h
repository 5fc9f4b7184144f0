/* Reads an RPC task as a request: its mount, command, range and outcome. */
#pragma once

#include "diskio/record/remote/nfs_commands.h"
#include "diskio/record/remote/nfs_mounts.bpf.h"

#define EAGAIN 11
#define EACCES 13
#define EOPNOTSUPP 95
#define EREMOTEIO 121

PROBE_MAP(nfs_commands, ARRAY, struct nfs_command, NFS_COMMANDS, 0);

/* The prefix is a literal of at most 8 bytes. */
INLINE bool command_begins(u32 command, const char *prefix)
{
    const u64 *name = map_at(&nfs_commands, command);
    u64 length = __builtin_strlen(prefix), wanted = 0;

    __builtin_memcpy(&wanted, prefix, length);
    return name && (*name & ~0ULL >> (64 - 8 * length)) == wanted;
}

/* NFS_COMMANDS for an RPC of some other program, such as the kernel's own server makes. */
GLOBAL int task_command(u64 address)
{
    struct rpc_task *task = (void *)address;
    struct rpc_clnt *client = KTRY(task, tk_client);
    const struct rpc_procinfo *procedure = KTRY(task, tk_msg.rpc_proc);
    u32 program = KTRY(client, cl_prog), version = KTRY(client, cl_vers);
    /* Version 4 has one procedure for all its commands, and those for ACLs have no statistics. */
    u32 number = program == ACL_PROGRAM ? KTRY(procedure, p_proc) : KTRY(procedure, p_statidx);

    if ((program != NFS_PROGRAM && program != LOCK_PROGRAM && program != ACL_PROGRAM) ||
        !procedure || version >= NFS_VERSIONS || number >= NFS_PROCEDURES)
        return NFS_COMMANDS;
    u32 family = program == NFS_PROGRAM ? 0 : program == LOCK_PROGRAM ? 1 : 2;
    u32 command = (family * NFS_VERSIONS + version) * NFS_PROCEDURES + number;
    struct nfs_command *known = map_at(&nfs_commands, command), named = {"NULL"};

    if (known && !known->name[0]) {
        if (number)
            bpf_probe_read_kernel_str(named.name, sizeof(named.name), KTRY(procedure, p_name));
        *known = named;
    }
    return command;
}

/* The file of a READ, WRITE or COMMIT, or of a lock that the current call takes; else 0. */
GLOBAL u64 task_inode(u64 address)
{
    struct rpc_task *task = (void *)address;
    struct nfs_pgio_header *transfer = task_transfer(task);
    struct nfs_commit_data *commit = task_commit(task);

    if (transfer)
        return (u64)KTRY(transfer, inode);
    if (commit)
        return (u64)KTRY(commit, inode);
    if (KTRY(KTRY(task, tk_client), cl_prog) != LOCK_PROGRAM)
        return 0;
    int syscall = current_syscall();

    return syscall == __NR_fcntl || syscall == __NR_flock ? (u64)KREAD(argument_file(0), f_inode)
                                                          : 0;
}

/* Version 4 is mounted by way of a second file system, which is gone when the call returns. */
INLINE bool is_scaffold(struct super_block *super)
{
    int syscall = current_syscall();

    return (syscall == __NR_mount || syscall == __NR_fsconfig) && mount_kind(super) != DEVICE_NFS;
}

INLINE u64 task_super(struct rpc_task *task)
{
    struct inode *inode = (void *)task_inode((u64)task);
    struct rpc_clnt *client = KTRY(task, tk_client);

    if (inode)
        return (u64)KTRY(inode, i_sb);
    return KTRY(client, cl_prog) == LOCK_PROGRAM ? 0 : client_super((u64)client);
}

/* Fills the hook's scratch->io but for its origin. False if the task is not to be recorded. */
GLOBAL int prepare_rpc(u32 hook, u64 address)
{
    struct rpc_task *task = (void *)address;
    u32 command = task_command(address);
    struct super_block *super = command < NFS_COMMANDS ? (void *)task_super(task) : NULL;

    if (KTRY(super, s_magic) != NFS_MAGIC || is_scaffold(super))
        return false;
    struct hook_scratch *scratch = remote_prepare(hook, DEVICE_NFS, super, OP_METADATA, command);
    struct nfs_pgio_header *transfer = task_transfer(task);
    struct nfs_commit_data *commit = task_commit(task);

    if (!scratch)
        return false;
    struct io *io = &scratch->io;

    io->queued_ns = io->issued_ns = KTRY(task, tk_start);
    if (transfer) {
        io->op = KTRY(transfer, rw_mode) & FMODE_WRITE ? OP_WRITE : OP_READ;
        io->part.offset = KTRY(transfer, args.offset) + 1;
        io->part.bytes = KTRY(transfer, args.count);
    } else if (commit) {
        io->op = OP_FLUSH;
        io->part.offset = KTRY(commit, args.offset) + 1;
    } else if ((u64)KTRY(task, tk_client) == shared_client((u64)super) ||
               command_begins(command, "COPY") || command_begins(command, "CLONE")) {
        io->op = OP_OTHER;
    }
    return true;
}

/* 0 or a negative errno. Some answers have no errno, since the client deals with them itself. */
INLINE s32 task_error(struct rpc_task *task)
{
    s32 status = KREAD(task, tk_status);

    switch (-status) {
    case EJUKEBOX:
    case NFS4ERR_DELAY:
    case NFS4ERR_DENIED:
    case NFS4ERR_GRACE:
        return -EAGAIN;
    case NFS4ERR_SHARE_DENIED:
        return -EACCES;
    case ENOTSUPP:
        return -EOPNOTSUPP;
    default:
        return -status > LAST_RESTART_ERROR ? -EREMOTEIO : MIN(status, 0);
    }
}
