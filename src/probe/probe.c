#include "probe/probe.h"

#include <bpf/bpf.h>
#include <linux/magic.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "probe/container_moves.h"
#include "probe/features.h"
#include "probe/kernel_types.h"
#include "probe/names.h"
#include "probe/objects.h"
#include "probe/rings.h"
#include "probe/targets.skel.h"
#include "probe/typed_path.h"
#include "result/records/core.h"
#include "result/writer.h"

#define INITIAL_PID_NAMESPACE 0xeffffffcU
#define PATH_EPOCH_NS (250 * NS_PER_MS)
#define MOST_WAKING_BYTES (128 << 10)
/* A doze that would be shorter saves no wake-up. */
#define SHORTEST_DOZE_NS (20 * NS_PER_MS)

_Static_assert(ID_LANES % 2 == 0 && WRITER_ID_LANE % 2 == 1, "the even ids are the kernel's");

struct probe {
    struct writer *writer;
    struct targets_bpf *targets;
    struct objects objects;
    struct rings rings;
    struct names names;
    struct probe_state *state;
    u8 *roles;
    s64 path_epoch_ns;
    s64 doze_asked_ns;
    u32 era;
    const char *counter_names[COUNTERS];
    struct probe_counters tallied;
};

void *probe__map_array(const struct bpf_map *map)
{
    size_t size = (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

    if (memory != MAP_FAILED)
        return memory;
    error__set_errno("cannot map %s", bpf_map__name(map));
    return NULL;
}

void probe__unmap_array(const struct bpf_map *map, const void *memory)
{
    if (memory)
        munmap((void *)memory, (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map));
}

static int configure(struct probe_config *config)
{
    const struct features *features = features__get();
    int cpus = libbpf_num_possible_cpus();
    struct stat namespace;

    if (cpus < 0)
        return fail(cpus, "cannot count the CPUs: is sysfs mounted?");
    if (stat("/proc/self/ns/pid", &namespace))
        return fail_errno("cannot tell platio's PID namespace from /proc/self/ns/pid");
    *config = (struct probe_config){
        .cpus = cpus,
        .rings = rings__count(cpus),
        .pid_namespace = namespace.st_ino == INITIAL_PID_NAMESPACE ? 0 : namespace.st_ino,
        .page_shift = __builtin_ctz(getpagesize()),
        .has_task_btf = features->has_task_btf,
        .has_task_regs = features->has_task_regs,
        .user_reads_lock = features->user_reads_lock,
    };
    return 0;
}

static void write_build(struct writer *writer)
{
    const char *why_portable = probe__why_portable();

    record__text_fact(writer, "bpf_build", why_portable ? "portable" : "recent");
    if (why_portable)
        record__text_fact(writer, "bpf_build_reason", why_portable);
}

static int set_up(struct probe *probe, u64 ring_bytes, bool lean)
{
    int err = configure(&probe->objects.config);

    if (err)
        return err;
    probe->objects.config.lean = lean;
    probe->targets = targets_bpf__open_fitted();
    if (!probe->targets)
        return fail_errno("cannot open the BPF object that follows targets");
    err = probe__load(probe, probe->targets->obj);
    if (err)
        return err;
    probe->state = probe__map_array(probe->targets->maps.shared_state);
    probe->roles = probe__map_array(probe->targets->maps.shared_roles);
    if (!probe->state || !probe->roles)
        return -ENOMEM;
    probe->roles[getpid()] = ROLE_OWN;
    probe__handle(probe, EVENT_TASK, names__take_task, &probe->names);
    probe__handle(probe, EVENT_FILE, names__take_file, &probe->names);
    probe__handle(probe, EVENT_TYPED_PATH, typed_path__take, &probe->names);
    probe__name_counter(probe, COUNTER_LOST_DEFINITIONS, "lost_definitions");
    probe__name_counter(probe, COUNTER_MISSED_MOVES, "missed_cgroup_moves");
    err = rings__open(&probe->rings, bpf_map__fd(probe->targets->maps.shared_rings),
                      probe->objects.config.rings, ring_bytes);
    return err ? err : probe__attach(probe, probe->targets->obj, "target");
}

int probe__open(struct writer *writer, u64 ring_bytes, bool lean, struct probe **result)
{
    int err = probe__usable();

    if (err)
        return err;
    struct probe *probe = calloc(1, sizeof(*probe));

    if (!probe)
        return fail_memory();
    probe->writer = probe->names.writer = writer;
    err = set_up(probe, ring_bytes, lean);
    if (err) {
        probe__close(probe);
        return err;
    }
    write_build(writer);
    *result = probe;
    return 0;
}

void probe__close(struct probe *probe)
{
    if (!probe)
        return;
    objects__free(&probe->objects);
    rings__close(&probe->rings);
    names__free(&probe->names);
    if (probe->targets) {
        probe__unmap_array(probe->targets->maps.shared_state, probe->state);
        probe__unmap_array(probe->targets->maps.shared_roles, probe->roles);
    }
    targets_bpf__destroy(probe->targets);
    probe__forget_skeletons();
    free(probe);
}

int probe__load(struct probe *probe, struct bpf_object *object)
{
    return objects__load(&probe->objects, object);
}

int probe__begin_load(struct probe *probe, struct bpf_object *object)
{
    return objects__begin_load(&probe->objects, object);
}

int probe__finish_load(struct probe *probe, struct bpf_object *object)
{
    return objects__finish_load(&probe->objects, object);
}

bool probe__is_loading(const struct probe *probe)
{
    const struct background_load *background = &probe->objects.background;

    return background->running && !__atomic_load_n(&background->done, __ATOMIC_ACQUIRE);
}

void probe__await_load(struct probe *probe)
{
    objects__await_load(&probe->objects);
}

int probe__attach(struct probe *probe, struct bpf_object *object, const char *name)
{
    return objects__attach(&probe->objects, object, name);
}

int probe__tally_skips(struct probe *probe, struct bpf_object *object, struct bpf_program *program,
                       const char *name)
{
    return objects__tally_skips(&probe->objects, object, program, name);
}

int probe__attach_tracepoint(struct probe *probe, struct bpf_object *object,
                             struct bpf_program *program, const char *tracepoint)
{
    int attached = objects__attach_to(&probe->objects, object, program, tracepoint, 0, NULL);

    return MIN(attached, 0);
}

int probe__attach_by_cookies(struct probe *probe, struct bpf_object *object,
                             struct bpf_program *program, const struct cookie_hook *hooks,
                             size_t count, const char *name)
{
    bool tallied = false;

    for (size_t i = 0; i < count; i++) {
        int attached = objects__attach_to(&probe->objects, object, program, hooks[i].tracepoint,
                                          hooks[i].cookie, tallied ? NULL : name);

        if (attached < 0)
            return attached;
        tallied |= attached;
    }
    return 0;
}

void probe__detach(struct probe *probe, struct bpf_object *object)
{
    objects__detach(&probe->objects, object);
}

int probe__tracepoint_arguments(const char *name)
{
    return kernel_types__tracepoint_arguments(name);
}

bool probe__may_have_tracepoint(const char *name)
{
    return kernel_types__tracepoint_arguments(name) >= 0 || kernel_types__may_hide(name);
}

bool probe__has_type(const char *name)
{
    return kernel_types__has(name);
}

void probe__read_new_modules(void)
{
    kernel_types__read_new_modules();
}

u32 probe__enumerator(const char *module, const char *name)
{
    return kernel_types__enumerator(module, name);
}

void probe__handle(struct probe *probe, u32 kind, event_handler handler, void *context)
{
    probe->rings.handlers[kind].handle = handler;
    probe->rings.handlers[kind].context = context;
}

void probe__watch_files(struct probe *probe, void (*defined)(void *, const struct file_record *),
                        void *context)
{
    probe->names.file_defined = defined;
    probe->names.context = context;
}

void probe__share_names(struct probe *probe, struct recent_names *recent)
{
    probe->names.recent = recent;
}

void probe__share_containers(struct probe *probe, struct containers *containers)
{
    probe->names.containers = containers;
}

int probe__moves_fd(const struct probe *probe)
{
    return bpf_map__fd(probe->targets->maps.cgroup_moves);
}

void probe__name_counter(struct probe *probe, u32 counter, const char *name)
{
    probe->counter_names[counter] = name;
}

/* Has everything defined anew at its next use. Later caches are filled from the first. */
static void forget_ids(struct probe *probe)
{
    static const char *const caches[] = {"shared_id_cache", "shared_paths", "shared_stack_memos",
                                         "shared_stack_traces"};

    for (size_t i = 0; i < ARRAY_SIZE(caches); i++)
        objects__clear(&probe->objects, caches[i]);
}

void probe__drain(struct probe *probe)
{
    s64 now = clock__now();

    if (writer__has_forgotten(probe->writer, NULL, &probe->era))
        forget_ids(probe);
    if (now - probe->path_epoch_ns >= PATH_EPOCH_NS) {
        __atomic_fetch_add(&probe->state->path_epoch, 1, __ATOMIC_RELAXED);
        probe->path_epoch_ns = now;
    }
    rings__drain(&probe->rings);
}

int probe__watch_rings(struct probe *probe, int epoll_fd)
{
    return rings__watch(&probe->rings, epoll_fd);
}

bool probe__begin_doze(struct probe *probe)
{
    u32 bytes = MIN(probe->rings.bytes / 8, MOST_WAKING_BYTES);
    s64 now = clock__now();
    bool fast = (double)probe->rings.drained_bytes * SHORTEST_DOZE_NS >
                (double)bytes * (double)(now - probe->doze_asked_ns);

    probe->rings.drained_bytes = 0;
    probe->doze_asked_ns = now;
    if (!fast)
        __atomic_store_n(&probe->state->waking_bytes, bytes, __ATOMIC_SEQ_CST);
    return !fast;
}

void probe__end_doze(struct probe *probe)
{
    __atomic_store_n(&probe->state->waking_bytes, 0, __ATOMIC_RELAXED);
}

s64 probe__hook_ns(struct probe *probe)
{
    u32 cpus = probe->objects.config.cpus;
    s64 *per_cpu = calloc(cpus, sizeof(*per_cpu)), ns = 0;
    int fd = bpf_map__fd(probe->targets->maps.shared_hook_time);

    if (per_cpu && !bpf_map_lookup_elem(fd, &(u32){0}, per_cpu)) {
        while (cpus--)
            ns += per_cpu[cpus];
    }
    free(per_cpu);
    return ns;
}

void probe__sample_stacks(struct probe *probe, u32 shift)
{
    __atomic_store_n(&probe->state->stack_shift, shift, __ATOMIC_RELAXED);
}

bool probe__is_lean(const struct probe *probe)
{
    return probe->objects.config.lean;
}

void probe__write_tallies(struct probe *probe)
{
    u32 cpus = probe->objects.config.cpus;
    struct probe_counters *per_cpu = calloc(cpus, sizeof(*per_cpu));
    int fd = bpf_map__fd(probe->targets->maps.shared_counters);

    if (per_cpu && !bpf_map_lookup_elem(fd, &(u32){0}, per_cpu)) {
        for (int counter = 0; counter < COUNTERS; counter++) {
            u64 sum = 0;

            if (!probe->counter_names[counter])
                continue;
            for (u32 cpu = 0; cpu < cpus; cpu++)
                sum += per_cpu[cpu].counts[counter];
            record__tally(probe->writer, probe->counter_names[counter],
                          sum - probe->tallied.counts[counter]);
            probe->tallied.counts[counter] = sum;
        }
    }
    free(per_cpu);
    objects__tally_misses(&probe->objects, probe->writer);
    objects__note_late_modules(&probe->objects, probe->writer);
}

/* Having seen such large blocks freed, malloc would keep all later ones. */
void probe__end_loading(void)
{
    kernel_types__forget();
    mallopt(M_MMAP_THRESHOLD, 512 << 10);
    malloc_trim(0);
}

void probe__set_recording(struct probe *probe, bool on)
{
    if (!probe->names.titles.since_ns)
        probe->names.titles.since_ns = clock__now();
    __atomic_store_n(&probe->state->recording, on ? RECORDING_RUN : RECORDING_OFF,
                     __ATOMIC_SEQ_CST);
}

void probe__end_run(struct probe *probe)
{
    __atomic_store_n(&probe->state->recording, RECORDING_LATE, __ATOMIC_SEQ_CST);
}

static void set_role(struct probe *probe, pid_t pid, enum role role)
{
    if (pid > 0 && pid < PROBE_PIDS && pid != getpid())
        probe->roles[pid] = role;
}

void probe__add_target(struct probe *probe, pid_t pid)
{
    set_role(probe, pid, ROLE_TARGET);
}

void probe__add_target_at_exec(struct probe *probe, pid_t pid)
{
    set_role(probe, pid, ROLE_TARGET_AT_EXEC);
}

/* Finds the number of a version 1 hierarchy, which /proc/PID/cgroup gives beside its controllers.
 */
static int find_hierarchy(dev_t device, u32 *hierarchy)
{
    char text[8192], path[256], *rest = text;
    int err = file__read_text(text, sizeof(text), "/proc/self/cgroup");
    struct stat status;

    for (char *line; !err && (line = strsep(&rest, "\n"));) {
        *hierarchy = strtoul(strsep(&line, ":"), NULL, 10);
        const char *controllers = line ? strsep(&line, ":") : "";

        snprintf(path, sizeof(path), "/sys/fs/cgroup/%s",
                 strncmp(controllers, "name=", 5) ? controllers : controllers + 5);
        if (*hierarchy && !stat(path, &status) && status.st_dev == device)
            return 0;
    }
    return err ? err : fail(-ENOENT, "its hierarchy is not mounted under /sys/fs/cgroup");
}

int probe__add_target_cgroup(struct probe *probe, const char *path)
{
    struct statfs file_system;
    struct stat status;
    u32 hierarchy = 0;

    if (stat(path, &status) || statfs(path, &file_system))
        return fail_errno("cannot open the cgroup %s", path);
    if (file_system.f_type != CGROUP_SUPER_MAGIC && file_system.f_type != CGROUP2_SUPER_MAGIC)
        return fail(-EINVAL, "%s is not a cgroup", path);
    if (file_system.f_type == CGROUP_SUPER_MAGIC && find_hierarchy(status.st_dev, &hierarchy))
        return fail_within(-ENOENT, "cannot follow the cgroup %s", path);
    probe->state->cgroup_hierarchy = hierarchy;
    probe->state->cgroup_id = status.st_ino;
    return 0;
}

bool probe__add_target_container(struct probe *probe, const char *cgroup_name)
{
    u64 words[CGROUP_NAME_WORDS] = {0};

    memcpy(words, cgroup_name, strnlen(cgroup_name, sizeof(words) - 1));
    u64 key = cgroup_name__key(words);

    probe->state->has_target_containers = true;
    return __atomic_exchange_n(&probe->state->target_containers[key % TARGET_CONTAINER_SLOTS], key,
                               __ATOMIC_SEQ_CST) != key;
}

void probe__target_everything(struct probe *probe)
{
    probe->state->everything = true;
}

bool probe__is_target(const struct probe *probe, pid_t pid)
{
    if (pid <= 0 || pid >= PROBE_PIDS)
        return false;
    return probe->roles[pid] == ROLE_TARGET ||
           (probe->roles[pid] == ROLE_NONE && probe->state->everything);
}
