/*
 * The kernel structures that the probe reads, and the way to read them. Only the fields in use
 * are declared; their places come from the running kernel's BTF. A name with a ___suffix is
 * another shape of the same structure.
 *
 * Kernel pointers are plain numbers here, never the verifier's typed pointers: they can be
 * hashed and passed to global functions, and are followed only with KREAD, KTRY and CURRENT.
 */
#pragma once

#include <asm/unistd.h>
#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "probe/shared.h"

#ifndef __TARGET_ARCH_x86
_Static_assert(__NR_read == 63, "a cross-build needs BPF_INCLUDES='-idirafter ARM64-HEADERS'");
#endif

#undef NULL
#define NULL ((void *)0)
#define CORE __attribute__((preserve_access_index))
#define INLINE static __always_inline
/*
 * Verified once for each program, not once for each call. Takes and returns numbers only. Older
 * kernels allow calls seven deep, within 512 bytes of stack in all. Weak, or clang would not pass
 * an argument that the function does not use, and the verifier would refuse the call.
 */
#define GLOBAL __weak __noinline
/*
 * The first is for a function that every request passes through. Where returns are mitigated, a
 * call costs as much as a hundred instructions; older verifiers could not take these inlined. The
 * second is for a wrapper of it, for callers off that path: in either build, just one is a call.
 */
#ifdef PROBE_RECENT
#define INLINE_IF_RECENT INLINE
#define GLOBAL_IF_RECENT GLOBAL
#else
#define INLINE_IF_RECENT GLOBAL
#define GLOBAL_IF_RECENT INLINE
#endif

/* Its own section, so that the loader can set it without knowing the object. */
const volatile struct probe_config probe_config SEC(".rodata.probe");

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_KTHREAD 0x200000

struct list_head {
    struct list_head *next, *prev;
} CORE;

struct hlist_node {
    struct hlist_node *next;
} CORE;

struct hlist_bl_node {
    struct hlist_bl_node **pprev;
} CORE;

struct hlist_head {
    struct hlist_node *first;
} CORE;

struct qstr {
    u64 hash_len;
    const char *name;
} CORE;

struct super_block {
    u32 s_dev;
    unsigned long s_magic;
    struct block_device *s_bdev;
} CORE;

struct inode {
    u16 i_mode;
    struct super_block *i_sb;
    struct address_space *i_mapping;
    unsigned long i_ino;
    unsigned int i_nlink;
    u32 i_rdev, i_generation;
    s64 i_size;
    struct hlist_head i_dentry;
} CORE;

struct address_space {
    struct inode *host;
} CORE;

struct dentry {
    struct hlist_bl_node d_hash;
    struct dentry *d_parent;
    struct qstr d_name;
    struct inode *d_inode;
    struct super_block *d_sb;
    struct hlist_node d_alias;
} CORE;

struct dentry___union {
    union {
        struct hlist_node d_alias;
    } d_u;
} CORE;

struct vfsmount {
    struct dentry *mnt_root;
    struct super_block *mnt_sb;
} CORE;

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
    void *mnt_ns;
} CORE;

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
} CORE;

struct file {
    struct path f_path;
    struct inode *f_inode;
    struct address_space *f_mapping;
    unsigned int f_flags;
    s64 f_pos;
} CORE;

struct backing_file {
    struct path user_path;
} CORE;

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
} CORE;

struct files_struct {
    struct fdtable *fdt;
} CORE;

struct fs_struct {
    struct path root;
} CORE;

struct ns_common {
    unsigned int inum;
} CORE;

struct pid_namespace {
    struct ns_common ns;
} CORE;

struct upid {
    int nr;
    struct pid_namespace *ns;
} CORE;

struct pid {
    unsigned int level;
    struct upid numbers[1];
} CORE;

struct kernfs_node {
    struct kernfs_node *parent;
    const char *name;
    u64 id;
} CORE;

struct kernfs_node___rcu {
    struct kernfs_node *__parent;
} CORE;

struct cgroup_root {
    int hierarchy_id;
} CORE;

struct cgroup {
    int level;
    struct kernfs_node *kn;
    struct cgroup_root *root;
} CORE;

struct cgroup_subsys_state {
    struct cgroup *cgroup;
} CORE;

struct css_set {
    struct cgroup_subsys_state *subsys[1];
    struct cgroup *dfl_cgrp;
} CORE;

enum cgroup_subsys_id {
    io_cgrp_id,
};

struct thread_info {
    unsigned long flags;
} CORE;

struct task_struct {
    struct thread_info thread_info;
    void *stack;
    unsigned int flags;
    struct mm_struct *mm;
    int pid, tgid;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    u64 start_time;
    char comm[PROBE_NAME_BYTES];
    struct fs_struct *fs;
    struct files_struct *files;
    struct css_set *cgroups;
} CORE;

#ifdef __TARGET_ARCH_x86
struct pt_regs {
    unsigned long bp, r10, r9, r8, ax, dx, si, di, orig_ax, ip, sp;
    u16 cs;
} CORE;
#else
struct pt_regs {
    u64 regs[31], sp, pc, pstate, orig_x0;
    s32 syscallno;
} CORE;
#endif

/* Makes the verifier forget that a value is a pointer. */
INLINE u64 as_number(const void *pointer)
{
    u64 number = (u64)pointer;

    asm("%0 = -%0; %0 = -%0" : "+r"(number));
    return number;
}

/* The address of pointer->field. KREAD gives its value; nest it to follow a chain. */
#define KADDR(pointer, field) ((u64) & (pointer)->field)

/*
 * These two are for an address that is a guess, or that may have been freed, and for all that is
 * reached from it until it has proved right. A bad one reads as 0. They go through the helper,
 * which turns page faults off and does not depend on the program's own exception table.
 */
INLINE u64 kernel_try_load(u64 address, const u32 size)
{
    u64 value = 0;

    bpf_probe_read_kernel(&value, size, (void *)address);
    return value;
}

#define KTRY(pointer, field)                                                                       \
    ((__typeof__((pointer)->field))kernel_try_load(KADDR(pointer, field),                          \
                                                   sizeof(__typeof__((pointer)->field))))

#ifdef PROBE_RECENT
/*
 * With type 0, it lets guarded loads read the memory at an address; a bad one reads as 0. The
 * verifier replaces the call by a move. `const` has the compiler make it once for each address.
 */
extern void *bpf_rdonly_cast(const void *address, u32 type) __ksym __attribute__((const));

INLINE void *guarded(u64 address)
{
    return bpf_rdonly_cast((void *)address, 0);
}

/* Assembly, so that the compiler knows that the call has no effect, and makes it just once. */
INLINE struct task_struct *typed_current_task(void)
{
    register struct task_struct *task asm("r0");

    asm("call %1" : "=r"(task) : "i"(BPF_FUNC_get_current_task_btf) : "r1", "r2", "r3", "r4", "r5");
    return task;
}

INLINE u64 plain_load(const volatile void *word, const u32 size)
{
    return size == 1   ? *(const volatile u8 *)word
           : size == 2 ? *(const volatile u16 *)word
           : size == 4 ? *(const volatile u32 *)word
                       : *(const volatile u64 *)word;
}

/* Reads 1, 2, 4 or 8 bytes of kernel memory. */
INLINE u64 kernel_load(u64 address, const u32 size)
{
    return plain_load(guarded(address), size);
}

#define KREAD(pointer, field)                                                                      \
    ((__typeof__((pointer)->field))plain_load(                                                     \
        &((__typeof__(pointer))guarded((u64)(pointer)))->field,                                    \
        sizeof(__typeof__((pointer)->field))))
/* A field of the current task, which needs no guard. */
#define CURRENT(field)                                                                             \
    ((__typeof__(typed_current_task()->field))as_number((void *)(u64)typed_current_task()->field))

#define HAS_TASK_BTF true
#define HAS_TASK_REGS true
#define USER_READS_LOCK false
#else
#define typed_current_task bpf_get_current_task_btf

#define kernel_load kernel_try_load
#define KREAD KTRY
#define CURRENT(field) KREAD(current_task(), field)

#define HAS_TASK_BTF probe_config.has_task_btf
#define HAS_TASK_REGS probe_config.has_task_regs
#define USER_READS_LOCK probe_config.user_reads_lock
#endif

#define KOFFSET(type, field)                                                                       \
    __builtin_preserve_field_info(((type *)0)->field, BPF_FIELD_BYTE_OFFSET)
#define KHAS(type, field) __builtin_preserve_field_info(((type *)0)->field, BPF_FIELD_EXISTS)
#define KCONTAINER(pointer, type, field) ((type *)((u64)(pointer)-KOFFSET(type, field)))

/* A tracepoint's argument; `index` is a constant. */
#define ARGUMENT(ctx, index, type) ((type)as_number((void *)((u64 *)(ctx))[index]))
