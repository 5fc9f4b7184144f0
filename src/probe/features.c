#include "probe/features.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "probe/kernel_types.h"
#include "probe/probe.h"
#include "probe/release.h"

static _Thread_local char last_warning[256];

static int take_libbpf_message(enum libbpf_print_level level, const char *format, va_list args)
{
    if (level != LIBBPF_WARN)
        return 0;
    if (!strstr(format, "failed to load object") && !strstr(format, "skeleton")) {
        va_list copy;

        va_copy(copy, args);
        vsnprintf(last_warning, sizeof(last_warning), format, copy);
        va_end(copy);
        last_warning[strcspn(last_warning, "\n")] = '\0';
    }
    return log__debugging() ? vfprintf(stderr, format, args) : 0;
}

const char *features__last_warning(void)
{
    return last_warning;
}

static int try_empty_program(void)
{
    const struct bpf_insn insns[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
                                     {.code = BPF_JMP | BPF_EXIT}};
    int fd =
        bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", insns, ARRAY_SIZE(insns), NULL);

    return fd < 0 ? fd : close(fd);
}

/* NULL if there is no such type. */
static const struct btf_type *find_type(const struct btf *btf, const char *name, u32 kind)
{
    s32 id = btf__find_by_name_kind(btf, name, kind);

    return id > 0 ? btf__type_by_id(btf, id) : NULL;
}

static bool is_named(const struct btf *btf, u32 name_offset, const char *name)
{
    return !strcmp(btf__name_by_offset(btf, name_offset), name);
}

/* The verifier announces what it can do in this enumeration. */
static bool verifier_has(const struct btf *btf, const char *feature)
{
    const struct btf_type *type = find_type(btf, "bpf_features", BTF_KIND_ENUM);

    for (int i = 0; type && i < btf_vlen(type); i++) {
        if (is_named(btf, btf_enum(type)[i].name_off, feature))
            return true;
    }
    return false;
}

/* On a real-time kernel, a spinlock_t is a mutex. */
static bool ring_has_spinlock_t(const struct btf *btf)
{
    const struct btf_type *ring = find_type(btf, "bpf_ringbuf", BTF_KIND_STRUCT);

    for (int i = 0; ring && i < btf_vlen(ring); i++) {
        if (is_named(btf, btf__type_by_id(btf, btf_members(ring)[i].type)->name_off, "spinlock_t"))
            return true;
    }
    return false;
}

static bool links_have_cookies(const struct btf *btf)
{
    const struct btf_type *link = find_type(btf, "bpf_raw_tp_link", BTF_KIND_STRUCT);

    for (int i = 0; link && i < btf_vlen(link); i++) {
        if (is_named(btf, btf_members(link)[i].name_off, "cookie"))
            return true;
    }
    return false;
}

bool probe__has_helper(int helper)
{
    return libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, helper, NULL) > 0;
}

const struct features *features__get(void)
{
    static struct features features;
    static bool probed;

    if (probed)
        return &features;
    probed = true;
    libbpf_set_print(take_libbpf_message);
    const struct btf *btf = kernel_types__get();

    if (!btf)
        return &features;
    const char *build = getenv("PLATIO_BPF");
    char release[256], version[256];

    /* Not uname(), whose answer a personality can change. A file that is missing reads as empty. */
    file__read_text(release, sizeof(release), "/proc/sys/kernel/osrelease");
    file__read_text(version, sizeof(version), "/proc/sys/kernel/version");
    features.has_btf = true;
    features.has_task_btf = probe__has_helper(BPF_FUNC_get_current_task_btf);
    features.has_task_regs = features.has_task_btf && probe__has_helper(BPF_FUNC_task_pt_regs);
    features.casts_to_void = verifier_has(btf, "BPF_FEAT_RDONLY_CAST_TO_VOID");
    /* Linux 6.2, by when the allocator of BPF was in general use, brought this function. */
    features.allocates_in_hooks = find_type(btf, "bpf_rdonly_cast", BTF_KIND_FUNC);
    features.has_cookies = links_have_cookies(btf);
    features.user_reads_lock = release__user_reads_lock(release, version);
    features.ring_lock_sleeps = strstr(version, "PREEMPT_RT") && ring_has_spinlock_t(btf);
    features.portable_wanted = build && !strcmp(build, "portable");
    return &features;
}

/*
 * Kernels from 6.2 have guarded loads too, but some take a real fault for a null pointer, under
 * whatever locks are held, and some drop a program's exception table while it still runs.
 */
const char *features__why_portable(const struct features *features)
{
    if (!features->casts_to_void)
        return "this kernel's bpf_rdonly_cast is missing, or older than that of Linux 6.17";
    if (features->user_reads_lock)
        return "this kernel's release may take a lock when BPF reads a process's memory";
    return features->portable_wanted ? "PLATIO_BPF asks for it" : NULL;
}

const char *probe__why_portable(void)
{
    return features__why_portable(features__get());
}

bool probe__has_cookies(void)
{
    return features__get()->has_cookies;
}

bool probe__can_unwind_in_interrupts(void)
{
    return !features__get()->user_reads_lock;
}

int probe__check_tracepoints(void)
{
    static const char *const needed[] = {"block_bio_queue", "block_rq_issue", "block_rq_complete",
                                         "sched_process_fork", "sched_process_exec"};

    for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
        if (kernel_types__tracepoint_arguments(needed[i]) < 0)
            return fail(-ENOTSUP, "this kernel lacks the tracepoint %s", needed[i]);
    }
    return 0;
}

int probe__usable(void)
{
    const struct features *features = features__get();
    int err = try_empty_program();

    if (err == -EPERM || err == -EACCES)
        return fail(-EPERM, "no privilege to load BPF programs: run as root (with sudo), or give "
                            "platio the capabilities CAP_BPF and CAP_PERFMON");
    if (err)
        return fail(-ENOTSUP,
                    "this kernel cannot run BPF tracing programs (%s): use Linux 5.10 or "
                    "later, built with CONFIG_BPF_SYSCALL and CONFIG_BPF_EVENTS",
                    strerror(-err));
    if (!features->has_btf)
        return fail(-ENOTSUP, "this kernel has no BTF (/sys/kernel/btf/vmlinux): mount sysfs, or "
                              "use a kernel built with CONFIG_DEBUG_INFO_BTF=y");
    if (libbpf_probe_bpf_map_type(BPF_MAP_TYPE_RINGBUF, NULL) <= 0)
        return fail(-ENOTSUP, "this kernel has no BPF ring buffer: use Linux 5.10 or later");
    if (features->ring_lock_sleeps)
        return fail(-ENOTSUP, "this real-time kernel can sleep in the lock of a BPF ring buffer, "
                              "which would crash it: use Linux 6.12 or later");
    return 0;
}
