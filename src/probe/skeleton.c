#include "probe/skeleton.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/vec.h"
#include "probe/features.h"
#include "probe/kernel_types.h"
#include "probe/shared.h"

/* libbpf reads an object's file of types only when it loads the object. */
static VEC(int) type_files;

/* To find bpf_rdonly_cast itself, libbpf would read all of the kernel's types for each object. */
static void link_casts(struct bpf_insn *words, size_t count, const struct features *features)
{
    const struct bpf_insn unlinked[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2, .imm = PROBE_UNLINKED_CAST},
        {.code = BPF_JMP | BPF_CALL, .imm = PROBE_UNLINKED_CAST},
    };

    for (size_t i = 0; i + 1 < count; i++) {
        if (!memcmp(&words[i], unlinked, sizeof(unlinked))) {
            words[i].imm = (s32)features->window_type;
            words[i + 1].src_reg = BPF_PSEUDO_KFUNC_CALL;
            words[i + 1].imm = features->cast_function;
        }
    }
}

static int open_fitted(struct bpf_object_skeleton *skeleton)
{
    char path[32];
    int fd = memfd_create("platio-types", MFD_CLOEXEC);

    if (fd < 0)
        return -errno;
    if (vec_push(&type_files, fd)) {
        close(fd);
        return -ENOMEM;
    }
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    LIBBPF_OPTS(bpf_object_open_opts, options, .btf_custom_path = path);
    int err = bpf_object__open_skeleton(skeleton, &options);

    return err ? err : kernel_types__write_subset(bpf_object__btf(*skeleton->obj), fd);
}

int probe__open_skeleton(const void *(*recent_bytes)(size_t *size),
                         struct bpf_object_skeleton *skeleton,
                         UNUSED const struct bpf_object_open_opts *options)
{
    const struct features *features = features__get();

    if (!features->window_type)
        return open_fitted(skeleton);
    const void *bytes = recent_bytes(&skeleton->data_sz);
    struct bpf_insn *linked = malloc(skeleton->data_sz);

    if (!linked)
        return -ENOMEM;
    skeleton->data = memcpy(linked, bytes, skeleton->data_sz);
    link_casts(linked, skeleton->data_sz / sizeof(*linked), features);
    int err = open_fitted(skeleton);

    skeleton->data = bytes;
    free(linked);
    return err;
}

void probe__forget_skeletons(void)
{
    vec_each(fd, &type_files)
        close(*fd);
    vec_free(&type_files);
}
