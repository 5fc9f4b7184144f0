/*
 * The kernel's side of probe.h. Include this first, once, in each BPF object.
 *
 *   kernel.bpf.h  KREAD, ARGUMENT, kernel_load and the common structures
 *   core.bpf.h    probe_recording, rings, counters, ids, probe_recall
 *   task.bpf.h    current_task, current_is_target, probe_user_regs, probe_task_id
 *   thread.bpf.h  probe_thread_bios, probe_call_stack
 *   file.bpf.h    probe_fd_file, probe_file_id, probe_inode_id
 *
 * Write programs as SEC("raw_tp/NAME") `int name(u64 *ctx)`, and take their arguments with
 * ARGUMENT. For "tp_btf/", libbpf would read all of the kernel's types again.
 */
#pragma once

#include "probe/file.bpf.h"
#include "probe/thread.bpf.h"

char LICENSE[] SEC("license") = "GPL";
