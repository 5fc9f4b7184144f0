/*
 * Each BPF object is built twice from one source. The portable build loads on Linux 5.10. The
 * recent one (PROBE_RECENT) reads kernel memory several times faster: see features__why_portable.
 * NAME.skel.h holds bpftool's skeleton of each. That of the portable build stands for both, which
 * have the same programs, maps and variables.
 */
#pragma once

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>

/*
 * Defines NAME__open_fitted(), which opens the build that fits the kernel, or returns NULL and sets
 * errno. It takes the place of bpftool's NAME__open(). NAME__open_build(true) opens the portable
 * one.
 */
#define PROBE_DEFINE_OPEN(name)                                                                    \
    static inline struct name *name##__open_build(bool portable)                                   \
    {                                                                                              \
        struct name *bpf = calloc(1, sizeof(*bpf));                                                \
        int err = bpf ? name##__create_skeleton(bpf) : -ENOMEM;                                    \
                                                                                                   \
        if (!err)                                                                                  \
            err = probe__open_skeleton(bpf->skeleton, portable ? NULL : name##_recent__elf_bytes); \
        if (!err)                                                                                  \
            return bpf;                                                                            \
        name##__destroy(bpf);                                                                      \
        errno = -err;                                                                              \
        return NULL;                                                                               \
    }                                                                                              \
    static inline struct name *name##__open_fitted(void)                                           \
    {                                                                                              \
        return name##__open_build(false);                                                          \
    }

int probe__open_skeleton(struct bpf_object_skeleton *skeleton,
                         const void *(*recent_bytes)(size_t *size));
/* Once no opened object is still to be loaded. */
void probe__forget_skeletons(void);
