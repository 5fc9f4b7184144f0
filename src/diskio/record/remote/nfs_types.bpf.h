/* The parts of the NFS client and of its RPC layer that platio reads. */
#pragma once

#include "diskio/record/kernel.bpf.h"

/* These numbers are the protocols' own. */
#define NFS_PROGRAM 100003
#define LOCK_PROGRAM 100021
#define ACL_PROGRAM 100227
#define NFS4ERR_DELAY 10008
#define NFS4ERR_DENIED 10010
#define NFS4ERR_GRACE 10013
#define NFS4ERR_SHARE_DENIED 10015

#define RPC_TASK_ASYNC 0x1   /* in tk_flags */
#define RPC_TASK_RUNNING 0x1 /* in tk_runstate */
#define FMODE_WRITE 0x2
#define ENOTSUPP 524
#define EJUKEBOX 528

struct rpc_procinfo {
    u32 p_proc, p_statidx;
    const char *p_name;
} CORE;

struct rpc_clnt {
    struct list_head cl_tasks;
    u32 cl_prog, cl_vers;
} CORE;

struct rpc_rqst {
    unsigned long rq_xmit_bytes_sent, rq_reply_bytes_recvd;
    struct rpc_task *rq_task;
    s64 rq_xtime;
    int rq_ntrans;
} CORE;

struct rpc_message {
    const struct rpc_procinfo *rpc_proc;
    void *rpc_argp;
} CORE;

struct rpc_task {
    struct {
        int counter;
    } tk_count;
    int tk_status;
    struct list_head tk_task;
    unsigned long tk_runstate;
    struct rpc_message tk_msg;
    void *tk_calldata;
    struct rpc_clnt *tk_client;
    struct rpc_rqst *tk_rqstp;
    s64 tk_start;
    unsigned short tk_flags, tk_pid;
} CORE;

struct nfs_pgio_args {
    u64 offset;
    u32 count;
} CORE;

struct nfs_pgio_res {
    u64 count;
} CORE;

struct nfs_pgio_header {
    struct inode *inode;
    unsigned int rw_mode;
    void *dreq;
    struct rpc_task task;
    struct nfs_pgio_args args;
    struct nfs_pgio_res res;
} CORE;

struct nfs_commitargs {
    u64 offset;
} CORE;

struct nfs_commit_data {
    struct rpc_task task;
    struct inode *inode;
    void *dreq;
    struct nfs_commitargs args;
} CORE;

struct nfs_client {
    struct rpc_clnt *cl_rpcclient;
} CORE;

struct nfs_server {
    struct nfs_client *nfs_client;
    struct rpc_clnt *client, *client_acl;
} CORE;

struct super_block___nfs {
    struct list_head s_list;
    struct nfs_server *s_fs_info;
} CORE;

struct task_struct___nfs {
    struct task_struct *real_parent;
} CORE;

/* The READ or WRITE that a task is part of, or NULL. */
INLINE struct nfs_pgio_header *task_transfer(struct rpc_task *task)
{
    struct nfs_pgio_header *transfer = KCONTAINER(task, struct nfs_pgio_header, task);

    return KTRY(task, tk_calldata) == transfer &&
                   (u64)KTRY(task, tk_msg.rpc_argp) == KADDR(transfer, args)
               ? transfer
               : NULL;
}

/* Likewise its COMMIT. */
INLINE struct nfs_commit_data *task_commit(struct rpc_task *task)
{
    struct nfs_commit_data *commit = KCONTAINER(task, struct nfs_commit_data, task);

    return KTRY(task, tk_calldata) == commit &&
                   (u64)KTRY(task, tk_msg.rpc_argp) == KADDR(commit, args)
               ? commit
               : NULL;
}
