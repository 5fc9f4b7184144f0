/* What blocked.bpf.c tells blocked.c. */
#pragma once

#include "probe/shared.h"

/* The pc, the stack pointer and each enum unwind_register. */
#define SLEEPER_REGISTERS 5

/* A target's thread in uninterruptible sleep, or waiting for a FUSE server. */
struct sleeper_event {
    u32 pid, tid;
    u64 task;
    u64 switches; /* it stands still for as long as one sleep lasts */
    u64 slept_ns; /* at least; 0 if the scheduler does not tell */
    u64 registers[SLEEPER_REGISTERS];
    bool in_iowait, is_32_bit;
    bool path_frozen; /* the file system in which it is looking up a path */
    u32 path_device;  /* likewise; or 0 */
    /* Of the file that its call's first argument would be as a descriptor. */
    bool frozen;
    u32 device;
    u64 inode;
};
