#include "probe/skeleton.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/vec.h"
#include "probe/features.h"
#include "probe/kernel_types.h"

/* libbpf reads an object's file of types only when it loads the object. */
static VEC(int) type_files;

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

int probe__open_skeleton(struct bpf_object_skeleton *skeleton,
                         const void *(*recent_bytes)(size_t *size))
{
    if (recent_bytes && !features__why_portable(features__get()))
        skeleton->data = recent_bytes(&skeleton->data_sz);
    return open_fitted(skeleton);
}

void probe__forget_skeletons(void)
{
    vec_each(fd, &type_files)
        close(*fd);
    vec_free(&type_files);
}
