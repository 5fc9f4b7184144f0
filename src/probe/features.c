#include "probe/features.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "probe/kernel_types.h"
#include "probe/probe.h"

static char last_warning[256];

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

static int try_program(const struct bpf_insn *insns, size_t count)
{
    int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", insns, count, NULL);

    return fd < 0 ? fd : close(fd);
}

#define MOVE(reg, value)                                                                           \
    {                                                                                              \
        .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = (reg), .imm = (value)                      \
    }
#define RETURN_0                                                                                   \
    MOVE(BPF_REG_0, 0),                                                                            \
    {                                                                                              \
        .code = BPF_JMP | BPF_EXIT                                                                 \
    }

/* Through a structure of 32 KiB of plain numbers, any field of any other can be read. */
static void probe_cast(struct features *features, const struct btf *btf)
{
    s32 function = btf__find_by_name_kind(btf, "bpf_rdonly_cast", BTF_KIND_FUNC);
    s32 window = btf__find_by_name_kind(btf, "ftrace_stacks", BTF_KIND_STRUCT);
    const struct bpf_insn insns[] = {
        MOVE(BPF_REG_1, 0),
        MOVE(BPF_REG_2, window),
        {.code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_KFUNC_CALL, .imm = function},
        {.code = BPF_LDX | BPF_MEM | BPF_W,
         .dst_reg = BPF_REG_0,
         .src_reg = BPF_REG_0,
         .off = 32000},
        RETURN_0,
    };

    if (function > 0 && window > 0 && !try_program(insns, ARRAY_SIZE(insns))) {
        features->cast_function = function;
        features->window_type = window;
    }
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
    features.has_btf = true;
    features.has_task_btf = probe__has_helper(BPF_FUNC_get_current_task_btf);
    features.has_task_regs = features.has_task_btf && probe__has_helper(BPF_FUNC_task_pt_regs);
    probe_cast(&features, btf);
    return &features;
}

int probe__usable(void)
{
    const struct bpf_insn nothing[] = {RETURN_0};
    const struct features *features = features__get();
    int err = try_program(nothing, ARRAY_SIZE(nothing));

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
    return 0;
}
