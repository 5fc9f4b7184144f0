/*
 * The kernel's side of probe.h. Include this first, once, in each BPF object.
 *
 *   kernel.bpf.h   KREAD, KTRY, ARGUMENT, kernel_load and the common structures
 *   core.bpf.h     maps, probe_recording, rings, counters, claims
 *   meter.bpf.h    METERED
 *   ids.bpf.h      probe_new_id, probe_known_id
 *   task.bpf.h     current_task, current_is_target, probe_user_regs
 *   task_id.bpf.h  probe_task_id
 *   title.bpf.h    probe_title_stamp
 *   thread.bpf.h   probe_thread_bios, probe_call_stack
 *   file.bpf.h     probe_fd_file, probe_file_id, probe_inode_id
 *
 * slot_table.bpf.h and task_iter.bpf.h are for those that need them.
 *
 * Write programs as SEC("raw_tp/NAME") `int name(u64 *ctx)`, and take their arguments with
 * ARGUMENT. For "tp_btf/", libbpf would read all of the kernel's types again.
 */
#pragma once

#include "probe/completion.bpf.h"
#include "probe/file.bpf.h"
#include "probe/meter.bpf.h"
#include "probe/task_id.bpf.h"
#include "probe/thread.bpf.h"

char LICENSE[] SEC("license") = "GPL";
