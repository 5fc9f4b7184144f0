/*
 * Every generated skeleton opens its object through this function. It binds kernel_load's marker
 * calls to the kernel's bpf_rdonly_cast. A weak kfunc would do the same, but with libbpf 1.1
 * kernels 5.13 to 5.15 refuse a program that names a missing kfunc, even in dead code.
 */
#pragma once

#include <bpf/libbpf.h>

int probe__open_skeleton(struct bpf_object_skeleton *skeleton,
                         const struct bpf_object_open_opts *options);
