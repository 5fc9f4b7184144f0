#include "probe/objects.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "probe/features.h"
#include "probe/kernel_types.h"
#include "result/records/core.h"

#define KEPT_HEAP_BYTES (2 << 20)
#define LARGE_BLOCK_BYTES (100 << 10)

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

static const struct shared_map *find_shared(const struct objects *objects, const char *name)
{
    vec_each(map, &objects->maps) {
        if (!strcmp(map->name, name))
            return map;
    }
    return NULL;
}

void objects__clear(struct objects *objects, const char *name)
{
    const struct shared_map *map = find_shared(objects, name);
    struct bpf_map_info info = {0};

    if (!map || bpf_obj_get_info_by_fd(map->fd, &info, &(u32){sizeof(info)}))
        return;
    bool per_cpu = info.type == BPF_MAP_TYPE_PERCPU_ARRAY;
    u32 count = info.max_entries, *keys = calloc(count, sizeof(*keys));
    void *zeroes = calloc(per_cpu ? objects->config.cpus : count, info.value_size + sizeof(u64));

    for (u32 key = 0; keys && zeroes && key < count; key++) {
        keys[key] = key;
        if (per_cpu) /* which has no batches before Linux 5.13 */
            bpf_map_update_elem(map->fd, &key, zeroes, BPF_ANY);
    }
    if (keys && zeroes && !per_cpu)
        bpf_map_update_batch(map->fd, keys, zeroes, &count, NULL);
    free(keys);
    free(zeroes);
}

static int prepare_maps(struct objects *objects, struct bpf_object *object)
{
    for (struct bpf_map *map = NULL; (map = bpf_object__next_map(object, map));) {
        const struct shared_map *shared = find_shared(objects, bpf_map__name(map));
        int err = 0;

        if (shared)
            err = bpf_map__reuse_fd(map, shared->fd);
        else if (!strcmp(bpf_map__name(map), ".rodata.probe"))
            err = bpf_map__set_initial_value(map, &objects->config, sizeof(objects->config));
        else if (!features__get()->allocates_in_hooks &&
                 bpf_map__map_flags(map) & BPF_F_NO_PREALLOC)
            err = bpf_map__set_map_flags(map, bpf_map__map_flags(map) & ~BPF_F_NO_PREALLOC);
        if (err)
            return fail(err, "cannot set up the map %s: %s", bpf_map__name(map), strerror(-err));
    }
    return 0;
}

static bool is_new_shared(const struct objects *objects, const struct bpf_map *map)
{
    return after_prefix(bpf_map__name(map), "shared_") && !find_shared(objects, bpf_map__name(map));
}

static int keep_shared_maps(struct objects *objects, struct bpf_object *object)
{
    for (struct bpf_map *map = NULL; (map = bpf_object__next_map(object, map));) {
        const char *name = bpf_map__name(map);
        struct shared_map shared;

        if (!is_new_shared(objects, map))
            continue;
        snprintf(shared.name, sizeof(shared.name), "%s", name);
        shared.fd = fcntl(bpf_map__fd(map), F_DUPFD_CLOEXEC, 3);
        if (shared.fd < 0)
            return fail_errno("cannot keep the map %s", name);
        if (vec_push(&objects->maps, shared)) {
            close(shared.fd);
            return -ENOMEM;
        }
    }
    return 0;
}

/* Before libbpf 1.4, bpf_object__load leaves a skeleton's `bss` and `data` on a private copy. */
static int map_variables(struct bpf_object *object)
{
    for (struct bpf_map *map = NULL; (map = bpf_object__next_map(object, map));) {
        u32 flags = bpf_map__map_flags(map) & (BPF_F_MMAPABLE | BPF_F_RDONLY_PROG);
        size_t size;
        void *copy = flags == BPF_F_MMAPABLE ? (void *)bpf_map__initial_value(map, &size) : NULL;

        if (copy && mmap(copy, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                         bpf_map__fd(map), 0) == MAP_FAILED)
            return fail_errno("cannot map the variables of %s", bpf_object__name(object));
    }
    return 0;
}

static int add_absent_module(struct objects *objects, const char *module)
{
    vec_each(known, &objects->absent_modules) {
        if (*known == module)
            return 0;
    }
    return vec_push(&objects->absent_modules, module);
}

static bool taxes_everybody(const char *tracepoint)
{
    return after_prefix(tracepoint, "sys_") || after_prefix(tracepoint, "sched_wak") ||
           !strcmp(tracepoint, "sched_switch");
}

static bool is_paired(const struct bpf_program *program)
{
    return after_prefix(bpf_program__name(program), "paired_");
}

/* Linux 5.10 has no way to skip a program that would interrupt itself. Some later ones do. */
static bool is_needless_twin(const struct bpf_program *program)
{
    return !features__get()->has_task_btf && is_paired(program) &&
           strstr(bpf_program__name(program), "_again");
}

static int skip_without_tracepoint(struct objects *objects, struct bpf_program *program)
{
    const char *section = bpf_program__section_name(program);
    const char *name = after_prefix(section, "raw_tp/") ?: after_prefix(section, "tp_btf/");

    if ((name && objects->config.lean && taxes_everybody(name)) || is_needless_twin(program))
        bpf_program__set_autoload(program, false);
    if (!name || kernel_types__tracepoint_arguments(name) >= 0 || kernel_types__may_hide(name))
        return 0;
    const char *module = kernel_types__module_of(name);

    bpf_program__set_autoload(program, false);
    return module && !kernel_types__is_loaded(module) ? add_absent_module(objects, module) : 0;
}

static int prepare(struct objects *objects, struct bpf_object *object)
{
    int err = prepare_maps(objects, object);

    for (struct bpf_program *each = NULL; !err && (each = bpf_object__next_program(object, each));)
        err = skip_without_tracepoint(objects, each);
    objects->config.object++;
    return err;
}

static int load(struct bpf_object *object)
{
    s64 begin = clock__now();
    int err = bpf_object__load(object);

    struct rlimit locked;

    /* Tasks with BTF came in Linux 5.11, when BPF maps ceased to count as locked memory. */
    if (err == -EPERM && !features__get()->has_task_btf && !getrlimit(RLIMIT_MEMLOCK, &locked) &&
        locked.rlim_cur != RLIM_INFINITY)
        return fail(-ENOTSUP, "this kernel counts BPF maps as locked memory: run `ulimit -l "
                              "unlimited`, or add CAP_SYS_RESOURCE");
    /* Not -EINVAL, which would blame the user's options. */
    if (err)
        return fail(-ENOTSUP, "the kernel refused %s: %s (%s; PLATIO_DEBUG=1 shows why)",
                    bpf_object__name(object), strerror(-err), features__last_warning());
    log__debug("loaded %s in %lld ms", bpf_object__name(object),
               (clock__now() - begin) / NS_PER_MS);
    return map_variables(object);
}

int objects__load(struct objects *objects, struct bpf_object *object)
{
    return prepare(objects, object) ?: load(object) ?: keep_shared_maps(objects, object);
}

/* malloc_trim leaves the end of a thread's own heap alone. Only freeing a large block cuts that. */
static void give_back_own_heap(void)
{
    mallopt(M_TRIM_THRESHOLD, KEPT_HEAP_BYTES);
    void *volatile block = malloc(LARGE_BLOCK_BYTES);

    free(block);
}

static void *load_in_background(void *context)
{
    struct background_load *background = context;

    background->err = load(background->object);
    snprintf(background->message, sizeof(background->message), "%s", error__text());
    give_back_own_heap();
    __atomic_store_n(&background->done, true, __ATOMIC_RELEASE);
    return NULL;
}

int objects__begin_load(struct objects *objects, struct bpf_object *object)
{
    struct background_load *background = &objects->background;
    bool others_must_wait = background->object;

    for (struct bpf_map *map = NULL; (map = bpf_object__next_map(object, map));)
        others_must_wait |= is_new_shared(objects, map);
    if (others_must_wait)
        return objects__load(objects, object);
    int err = prepare(objects, object);

    background->object = object;
    background->done = false;
    err = err ?: thread__start(&background->thread, "platio-load", load_in_background, background);
    background->running = !err;
    if (err)
        background->object = NULL;
    return err;
}

void objects__await_load(struct objects *objects)
{
    if (objects->background.running)
        pthread_join(objects->background.thread, NULL);
    objects->background.running = false;
}

int objects__finish_load(struct objects *objects, struct bpf_object *object)
{
    struct background_load *background = &objects->background;

    if (background->object != object)
        return 0;
    objects__await_load(objects);
    background->object = NULL;
    return background->err ? fail(background->err, "%s", background->message) : 0;
}

/* libbpf passes a cookie only from 1.4. */
static int open_link(const char *tracepoint, int program_fd, u64 cookie)
{
    struct {
        u64 name;
        u32 program_fd, unused;
        u64 cookie;
    } request = {(uintptr_t)tracepoint, program_fd, 0, cookie};

    if (!cookie)
        return bpf_raw_tracepoint_open(tracepoint, program_fd);
    return (int)syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &request, sizeof(request));
}

static struct attachment attachment_of(struct bpf_object *object, struct bpf_program *program,
                                       int link_fd, const char *name)
{
    struct attachment attachment = {object, link_fd, .program_fd = -1};

    if (name) {
        attachment.program_fd = fcntl(bpf_program__fd(program), F_DUPFD_CLOEXEC, 3);
        snprintf(attachment.tally, sizeof(attachment.tally),
                 is_paired(program) ? "skipped_%s_twin_runs" : "lost_%s_hooks", name);
    }
    return attachment;
}

int objects__tally_skips(struct objects *objects, struct bpf_object *object,
                         struct bpf_program *program, const char *name)
{
    return vec_reserve(&objects->attachments, objects->attachments.count + 1)
               ?: vec_push(&objects->attachments, attachment_of(object, program, -1, name));
}

int objects__attach_to(struct objects *objects, struct bpf_object *object,
                       struct bpf_program *program, const char *tracepoint, u64 cookie,
                       const char *name)
{
    if (!bpf_program__autoload(program))
        return 0;
    if (vec_reserve(&objects->attachments, objects->attachments.count + 1))
        return -ENOMEM;
    int link_fd = open_link(tracepoint, bpf_program__fd(program), cookie);

    if (link_fd < 0) {
        return tracepoint && errno == ENOENT
                   ? 0
                   : fail(-ENOTSUP, "cannot attach to %s: %s",
                          tracepoint ?: bpf_program__section_name(program), strerror(errno));
    }
    return vec_push(&objects->attachments, attachment_of(object, program, link_fd, name)) ?: 1;
}

static int attach_program(struct objects *objects, struct bpf_object *object,
                          struct bpf_program *program, const char *name)
{
    const char *section = bpf_program__section_name(program);
    const char *raw = after_prefix(section, "raw_tp/");
    int attached = raw || after_prefix(section, "tp_btf/")
                       ? objects__attach_to(objects, object, program, raw, 0, name)
                       : 0;

    return MIN(attached, 0);
}

int objects__attach(struct objects *objects, struct bpf_object *object, const char *name)
{
    for (struct bpf_program *each = NULL; (each = bpf_object__next_program(object, each));) {
        int err = bpf_program__autoattach(each) ? attach_program(objects, object, each, name) : 0;

        if (err) {
            objects__detach(objects, object);
            return err;
        }
    }
    return 0;
}

void objects__detach(struct objects *objects, const struct bpf_object *object)
{
    vec_each(attachment, &objects->attachments) {
        if (object && attachment->object != object)
            continue;
        if (attachment->link_fd >= 0)
            close(attachment->link_fd);
        attachment->link_fd = -1;
    }
}

void objects__tally_misses(struct objects *objects, struct writer *writer)
{
    vec_each(attachment, &objects->attachments) {
        struct bpf_prog_info info = {0};
        u32 size = sizeof(info);

        if (bpf_obj_get_info_by_fd(attachment->program_fd, &info, &size))
            continue;
        record__tally(writer, attachment->tally, info.recursion_misses - attachment->misses);
        attachment->misses = info.recursion_misses;
    }
}

void objects__note_late_modules(struct objects *objects, struct writer *writer)
{
    vec_each(module, &objects->absent_modules) {
        if (!*module || !kernel_types__is_loaded(*module))
            continue;
        record__note(writer, NOTE_UNAVAILABLE, *module,
                     "its module was loaded after collection began. Its requests are recorded, but "
                     "not the syncs and changes that give its journal and metadata an origin");
        *module = NULL;
    }
}

void objects__free(struct objects *objects)
{
    objects__detach(objects, NULL);
    vec_each(attachment, &objects->attachments) {
        if (attachment->program_fd >= 0)
            close(attachment->program_fd);
    }
    vec_each(map, &objects->maps)
        close(map->fd);
    vec_free(&objects->attachments);
    vec_free(&objects->absent_modules);
    vec_free(&objects->maps);
}
