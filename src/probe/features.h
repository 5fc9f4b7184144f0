/* What the running kernel offers BPF programs, probed once. Private to src/probe. */
#pragma once

#include "base/types.h"

struct features {
    bool has_btf, has_task_btf, has_task_regs;
    bool casts_to_void;      /* bpf_rdonly_cast lets a guarded load read any address */
    bool allocates_in_hooks; /* so that a hash map need not be allocated beforehand */
    bool has_cookies;        /* a raw tracepoint can tell a program which attachment ran it */
    bool user_reads_lock;    /* see release__user_reads_lock */
    bool ring_lock_sleeps;   /* as on older real-time kernels */
    bool portable_wanted;    /* by PLATIO_BPF */
};

const struct features *features__get(void);
/* Why a kernel with these features gets the portable build; NULL if it gets the recent one. */
const char *features__why_portable(const struct features *features);
/* libbpf's last warning on this thread, which often names the cause of a failed load. */
const char *features__last_warning(void);
