#include "probe/skeleton.h"

#include "probe/features.h"

int probe__open_skeleton(const void *(*recent_bytes)(size_t *size),
                         struct bpf_object_skeleton *skeleton,
                         const struct bpf_object_open_opts *options)
{
    if (features__get()->word_type)
        skeleton->data = recent_bytes(&skeleton->data_sz);
    return bpf_object__open_skeleton(skeleton, options);
}
