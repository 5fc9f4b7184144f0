/* What the running kernel offers BPF programs, probed once. Private to src/probe. */
#pragma once

#include "base/types.h"

struct features {
    bool has_btf, has_task_btf, has_task_regs;
    u32 window_type; /* a structure that holds only numbers; 0 unless bpf_rdonly_cast works */
    s32 cast_function;
};

const struct features *features__get(void);
/* libbpf's last warning, which often names the cause of a failed load. */
const char *features__last_warning(void);
