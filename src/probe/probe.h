/*
 * What the BPF programs of one collection share: per-CPU rings, the set of targets, the switch
 * that starts and pauses recording, loss counters, and the definitions of tasks and files.
 * probe.bpf.h is the kernel's side. All calls are for the main thread.
 */
#pragma once

#include <sys/types.h>

#include "probe/shared.h"

struct bpf_map;
struct bpf_object;
struct bpf_program;
struct containers;
struct file_record;
struct probe;
struct recent_names;
struct writer;

/* 0 if BPF tracing can work here; else the message says why not, and what to do. */
int probe__usable(void);
/* 0 if the kernel has the tracepoints without which block requests cannot be traced. */
int probe__check_tracepoints(void);
/* Why this kernel gets the portable build of the BPF programs; NULL if it gets the recent one. */
const char *probe__why_portable(void);
/* Whether a program that runs in an interrupt may take a user stack. */
bool probe__can_unwind_in_interrupts(void);
u64 probe__usual_ring_bytes(void);
/*
 * `ring_bytes` is the size of each CPU's ring. A `lean` probe loads no program that would run at
 * every system call, context switch or wake-up.
 */
int probe__open(struct writer *writer, u64 ring_bytes, bool lean, struct probe **probe);
/* Accepts NULL. */
void probe__close(struct probe *probe);

/*
 * Loads an opened skeleton's object. Maps whose names begin with "shared_" become those of the
 * first object that had them. A "tp_btf/" or "raw_tp/" program whose tracepoint this kernel lacks
 * is switched off: see bpf_program__autoload afterwards.
 */
int probe__load(struct probe *probe, struct bpf_object *object);
/*
 * The same in two halves, so that the largest object is verified while the others load. Leave the
 * object alone between them, and call the second before destroying it; again does no harm.
 */
int probe__begin_load(struct probe *probe, struct bpf_object *object);
int probe__finish_load(struct probe *probe, struct bpf_object *object);
/* Whether probe__finish_load would have to wait. */
bool probe__is_loading(const struct probe *probe);
/* Waits until probe__finish_load would return at once. */
void probe__await_load(struct probe *probe);
/*
 * Attaches each loaded tracepoint program until probe__detach or probe__close. A "raw_tp/"
 * program in a module that is not loaded is left out. Runs that the kernel skips are tallied as
 * lost_NAME_hooks. Programs named paired_... make up for each other, so theirs are no loss, and
 * are tallied as skipped_NAME_twin_runs. The second of them, paired_..._again, is loaded only where
 * the kernel may skip the first.
 */
int probe__attach(struct probe *probe, struct bpf_object *object, const char *name);
/* Gives the same tally to one that is attached in another way, as by hook_switch.h. */
int probe__tally_skips(struct probe *probe, struct bpf_object *object, struct bpf_program *program,
                       const char *name);
/* Attaches a raw program to this tracepoint too, if both exist. Skipped runs get no tally here. */
int probe__attach_tracepoint(struct probe *probe, struct bpf_object *object,
                             struct bpf_program *program, const char *tracepoint);

struct cookie_hook {
    const char *tracepoint;
    u64 cookie; /* for bpf_get_attach_cookie */
};

/* From Linux 6.10, one program can serve several tracepoints, and tell them by their cookies. */
bool probe__has_cookies(void);
/* Attaches a raw program to each of these that exists, with a tally as in probe__attach. */
int probe__attach_by_cookies(struct probe *probe, struct bpf_object *object,
                             struct bpf_program *program, const struct cookie_hook *hooks,
                             size_t count, const char *name);
void probe__detach(struct probe *probe, struct bpf_object *object);

/* The memory of a loaded BPF_F_MMAPABLE array whose values are a multiple of 8 bytes; or NULL. */
void *probe__map_array(const struct bpf_map *map);
/* Accepts NULL memory. */
void probe__unmap_array(const struct bpf_map *map, const void *memory);

/* The number of arguments of a tracepoint, from BTF; or -1. */
int probe__tracepoint_arguments(const char *name);
/* Also true of any in a module that is loaded but has no BTF. */
bool probe__may_have_tracepoint(const char *name);
/* Whether BTF has such a structure, enumeration or typedef. */
bool probe__has_type(const char *name);
/* Has these answer for the modules that were loaded since they were first asked, too. */
void probe__read_new_modules(void);
/* A constant of a nameless enumeration, which CO-RE cannot find; or 0. */
u32 probe__enumerator(const char *module, const char *name);
/* Whether tracing programs may call a helper, such as BPF_FUNC_loop. */
bool probe__has_helper(int helper);

/* Events arrive in order for each CPU, but in no order between CPUs. */
typedef void (*event_handler)(void *context, const void *event, size_t size);
void probe__handle(struct probe *probe, u32 kind, event_handler handler, void *context);
/* Tells one listener of each file as it is defined. */
void probe__watch_files(struct probe *probe, void (*defined)(void *, const struct file_record *),
                        void *context);
/* Adds each task and file to these too, as it is defined. */
void probe__share_names(struct probe *probe, struct recent_names *recent);
/* Has these write the tasks. Call it before the first drain. */
void probe__share_containers(struct probe *probe, struct containers *containers);
/* The ring of struct cgroup_move. */
int probe__moves_fd(const struct probe *probe);
/* Names a counter of probe_count() as a tally: "lost_waits". */
void probe__name_counter(struct probe *probe, u32 counter, const char *name);

/* Once every object is loaded, this gives the memory that loading took back to the system. */
void probe__end_loading(void);

/* Hands over every event that was complete before the call. */
void probe__drain(struct probe *probe);
/* While platio dozes, a ring that begins to fill makes this epoll descriptor ready. */
int probe__watch_rings(struct probe *probe, int epoll_fd);
/* Returns false if events come so fast that polling is cheaper. */
bool probe__begin_doze(struct probe *probe);
void probe__end_doze(struct probe *probe);
/* The CPU time that the hooks have taken, from a sample of their runs; 0 if it cannot be read. */
s64 probe__hook_ns(struct probe *probe);
/* For a lean probe: quick I/O gets one stack in 2 to this power, which is less than 8. */
void probe__sample_stacks(struct probe *probe, u32 shift);
bool probe__is_lean(const struct probe *probe);
/* Writes what the counters have gained. For about once a second, and at the end. */
void probe__write_tallies(struct probe *probe);
void probe__set_recording(struct probe *probe, bool on);
/* While recording: makes probe_in_run() false. */
void probe__end_run(struct probe *probe);

/* Pids are those of platio's PID namespace. Children born from now on are followed. */
void probe__add_target(struct probe *probe, pid_t pid);
/* For a forked child of platio: it becomes a target when it calls exec. */
void probe__add_target_at_exec(struct probe *probe, pid_t pid);
/* Processes that enter this cgroup, or one below it, become targets. */
int probe__add_target_cgroup(struct probe *probe, const char *path);
/*
 * Processes that fork or exec in or below a cgroup of this name become targets. Returns whether it
 * is new; many later names can push one out. Any thread may call this, and probe__add_target.
 */
bool probe__add_target_container(struct probe *probe, const char *cgroup_name);
void probe__target_everything(struct probe *probe);
bool probe__is_target(const struct probe *probe, pid_t pid);
