/*
 * Each BPF object is built twice from one source. The portable build loads on Linux 5.10. The
 * recent one (PROBE_RECENT) needs bpf_rdonly_cast, from Linux 6.2, and reads kernel memory several
 * times faster. Every generated skeleton opens its object here, and gets the one that fits.
 */
#pragma once

#include <bpf/libbpf.h>

int probe__open_skeleton(const void *(*recent_bytes)(size_t *size),
                         struct bpf_object_skeleton *skeleton,
                         const struct bpf_object_open_opts *options);
/* Once no opened object is still to be loaded. */
void probe__forget_skeletons(void);
