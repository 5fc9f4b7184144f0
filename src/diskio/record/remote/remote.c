#include "diskio/record/remote/remote.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/units.h"
#include "diskio/record/remote/devices.h"
#include "diskio/record/remote/protocol.h"
#include "platform/remote_mounts.h"
#include "probe/probe.h"
#include "probe/slot_table.h"
#include "result/records/core.h"

#include "diskio/record/diskio.skel.h"

#define TOPIC "remote mounts"
#define MOST_LEFT_OUT_NOTES 256

/* A mount goes to the first that serves it and works. The last serves all. */
static const struct remote_protocol *const protocols[] = {&nfs_protocol, &fuse_protocol,
                                                          &blocked_calls_protocol};

enum hooks_state {
    HOOKS_UNUSED,
    HOOKS_LOADING,
    HOOKS_ATTACHED,
    HOOKS_FAILED,
};

struct protocol_hooks {
    const struct remote_protocol *protocol;
    enum hooks_state state;
    void *self;
    struct bpf_object *object;
    s64 needed_ns;    /* when a mount first called for it, if that was during the run */
    bool needed_here; /* by a mount in platio's own namespace: others' are seldom the user's */
};

struct remote {
    struct collector_env *env;
    struct diskio_bpf *block;
    struct mount_watch watch;
    struct remote_devices devices;
    struct protocol_hooks hooks[ARRAY_SIZE(protocols)];
    struct idmap commands; /* u16, by kind and the protocol's number */
    struct idmap left_out; /* bool, by mount point */
    struct mounts wanted;  /* by --device: a device and a point each */
    bool filtered;
    bool loops_recorded; /* else what loop devices ask of a mount is counted nowhere else */
    bool outdated;       /* the kernel's list of mounts is */
    bool noted_stand_ins;
};

static bool is_idle(const struct remote *remote)
{
    return remote->filtered && !remote->wanted.list.count;
}

/* A path may lead into another namespace, or name an overlay whose layers are remote. */
static int keep_wanted(struct remote *remote, const struct disk_list *wanted)
{
    char point[PATH_MAX];

    vec_each(path, &remote->env->options->devices) {
        struct mount_entry mount = {.device = remote_mounts__resolve(*path, point), .point = point};

        if (mount.device && mounts__add(&remote->wanted, mount))
            return fail_memory();
    }
    vec_each(mount, &remote->watch.own.list) {
        if (disks__has(wanted, disk_name__of_mount(mount->device).text) &&
            mounts__add(&remote->wanted, *mount))
            return fail_memory();
    }
    return 0;
}

int remote__open(struct collector_env *env, struct diskio_bpf *block,
                 const struct disk_list *wanted, struct remote **result)
{
    struct remote *remote = *result = calloc(1, sizeof(*remote));
    bool filtered = wanted->count || env->options->remote_mounts == KNOB_OFF, named = false;

    if (!remote)
        return fail_memory();
    *remote = (struct remote){env,
                              block,
                              .commands = IDMAP(u16),
                              .left_out = IDMAP(bool),
                              .filtered = filtered,
                              .loops_recorded = !wanted->count};
    remote_devices__init(&remote->devices, env->writer, &remote->watch);
    for (size_t i = 0; i < ARRAY_SIZE(protocols); i++)
        remote->hooks[i].protocol = protocols[i];
    vec_each(disk, wanted) {
        remote->loops_recorded |= !strncmp(disk->text, "loop", strlen("loop"));
        named |= disk_name__is_mount(disk);
    }
    if (named || !filtered)
        mount_watch__open(&remote->watch);
    return named ? keep_wanted(remote, wanted) : 0;
}

static void close_hooks(struct remote *remote, struct protocol_hooks *hooks)
{
    if (hooks->object) {
        probe__finish_load(remote->env->probe, hooks->object);
        probe__detach(remote->env->probe, hooks->object);
    }
    if (hooks->self)
        hooks->protocol->close(hooks->self);
    hooks->self = hooks->object = NULL;
}

void remote__close(struct remote *remote)
{
    if (!remote)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(protocols); i++)
        close_hooks(remote, &remote->hooks[i]);
    remote_devices__free(&remote->devices);
    mount_watch__close(&remote->watch);
    mounts__free(&remote->wanted);
    idmap__free(&remote->commands);
    idmap__free(&remote->left_out);
    free(remote);
}

static void give_up(struct remote *remote, struct protocol_hooks *hooks)
{
    bool no_stand_ins =
        hooks->protocol->kind == DEVICE_CALLS || collect_options__is_lean(remote->env->options);

    record__note(remote->env->writer, NOTE_UNAVAILABLE, hooks->protocol->name, "%s%s",
                 error__text(), no_stand_ins ? "" : "; the calls that blocked stand in for them");
    close_hooks(remote, hooks);
    hooks->state = HOOKS_FAILED;
    remote->outdated = true;
}

/* Variables and meters are an object's own, and the probe shares its maps by itself. */
static int share_maps(struct bpf_object *object, const struct bpf_object *block)
{
    for (struct bpf_map *map = NULL; (map = bpf_object__next_map(object, map));) {
        const char *name = bpf_map__name(map);
        bool own = bpf_map__is_internal(map) || !strcmp(name, "meters") ||
                   !strncmp(name, "shared_", strlen("shared_"));
        const struct bpf_map *theirs = own ? NULL : bpf_object__find_map_by_name(block, name);

        if (theirs && bpf_map__reuse_fd(map, bpf_map__fd(theirs)))
            return fail_errno("cannot share the map %s", name);
    }
    return 0;
}

static void begin_loading(struct remote *remote, struct protocol_hooks *hooks)
{
    const struct remote_protocol *protocol = hooks->protocol;

    probe__read_new_modules();
    int err = protocol->usable ? protocol->usable() : 0;

    err = err ?: protocol->open(&remote->block->rodata->config, &hooks->self, &hooks->object);
    err = err ?: share_maps(hooks->object, remote->block->obj);
    hooks->state = HOOKS_LOADING;
    if (err ?: probe__begin_load(remote->env->probe, hooks->object))
        give_up(remote, hooks);
}

static void finish_loading(struct remote *remote, struct protocol_hooks *hooks)
{
    struct probe *probe = remote->env->probe;

    hooks->state = HOOKS_ATTACHED;
    remote->outdated = true;
    int err = probe__finish_load(probe, hooks->object);

    err = err ?: probe__attach(probe, hooks->object, "remote");
    if (!err && hooks->protocol->attach)
        err = hooks->protocol->attach(hooks->self, probe);
    if (err)
        give_up(remote, hooks);
    else if (hooks->needed_ns)
        record__note(remote->env->writer, hooks->needed_here ? NOTE_WARNING : NOTE_INFO,
                     hooks->protocol->name,
                     "the first such mount was made during collection, and about its first %s are "
                     "missing",
                     units__duration(clock__now() - hooks->needed_ns).text);
}

static struct protocol_hooks *loading_hooks(struct remote *remote)
{
    for (size_t i = 0; i < ARRAY_SIZE(protocols); i++) {
        if (remote->hooks[i].state == HOOKS_LOADING)
            return &remote->hooks[i];
    }
    return NULL;
}

/* NULL if the mount is not recorded. What is mounted anew at a wanted point is wanted too. */
static struct protocol_hooks *hooks_of(struct remote *remote, const struct mount_entry *mount,
                                       bool own)
{
    bool wanted = !remote->filtered;

    vec_each(named, &remote->wanted.list)
        wanted |= !strcmp(named->point, mount->point) && (own || named->device == mount->device);
    for (size_t i = 0; wanted && i < ARRAY_SIZE(protocols); i++) {
        if (remote->hooks[i].state != HOOKS_FAILED && protocols[i]->serves(mount->type))
            return &remote->hooks[i];
    }
    return NULL;
}

/* Most desktops and LXC hosts have one of these, and no storage of its own lies behind it. */
static bool is_system_service(const struct mount_entry *mount)
{
    return !strcmp(mount->type, "fuse.portal") || !strcmp(mount->type, "fuse.lxcfs");
}

static void run_program(const struct bpf_program *program, u64 argument)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &argument, .ctx_size_in = sizeof(argument));

    if (program)
        bpf_prog_test_run_opts(bpf_program__fd(program), &run);
}

/* Stand-ins need hooks on every system call and context switch. */
static void leave_out(struct remote *remote, const struct mount_entry *mount)
{
    bool *noted = idmap__put(&remote->left_out, hash_bytes(mount->point, strlen(mount->point)));

    if (noted && !*noted)
        record__note(
            remote->env->writer, remote->filtered ? NOTE_WARNING : NOTE_UNAVAILABLE, mount->point,
            "only the calls that block show this %s mount; " LEFT_OUT_BY_MONITOR, mount->type);
    if (noted)
        *noted = true;
}

static void follow_mount(struct remote *remote, const struct mount_entry *mount, bool own,
                         s64 now_ns)
{
    struct protocol_hooks *hooks = hooks_of(remote, mount, own);
    bool matters = remote->filtered || !is_system_service(mount);

    if (hooks && hooks->protocol->kind == DEVICE_CALLS &&
        collect_options__is_lean(remote->env->options)) {
        if (matters && remote->left_out.count < MOST_LEFT_OUT_NOTES)
            leave_out(remote, mount);
        return;
    }
    if (hooks && hooks->state == HOOKS_UNUSED && matters) {
        hooks->needed_ns = hooks->needed_ns ?: now_ns;
        hooks->needed_here |= own;
        if (!loading_hooks(remote))
            begin_loading(remote, hooks);
    }
    if (!hooks || hooks->state != HOOKS_ATTACHED)
        return;
    int fd = bpf_map__fd(remote->block->maps.remote_mounts);
    u8 kind = hooks->protocol->kind;
    bool is_new = bpf_map_lookup_elem(fd, &mount->device, &(u8){0});

    remote->block->bss->follows_remote_data |= kind != DEVICE_CALLS;
    if (bpf_map_update_elem(fd, &mount->device, &kind, BPF_ANY))
        record__note(remote->env->writer, NOTE_WARNING, TOPIC, "cannot follow %s: %s", mount->point,
                     strerror(errno));
    else if (is_new)
        run_program(bpf_object__find_program_by_name(hooks->object, "adopt"), mount->device);
    /* Wanted mounts are defined at once, so that an idle one is known to have been recorded. */
    if (remote->filtered && remote_devices__id(&remote->devices, mount->device | REMOTE_DEVICE))
        remote_devices__use(&remote->devices, mount->device | REMOTE_DEVICE, kind, 0);
}

static void forget_unmounted(struct remote *remote)
{
    int fd = bpf_map__fd(remote->block->maps.remote_mounts);
    u32 device, next;

    for (int end = bpf_map_get_next_key(fd, NULL, &next); !end;) {
        device = next;
        end = bpf_map_get_next_key(fd, &device, &next);
        if (!mount_watch__find(&remote->watch, device))
            bpf_map_delete_elem(fd, &device);
    }
}

/* `now_ns` is 0 before the run. */
static void follow_mounts(struct remote *remote, s64 now_ns)
{
    remote->outdated = false;
    remote_devices__follow(&remote->devices);
    forget_unmounted(remote);
    vec_each(mount, &remote->watch.own.list)
        follow_mount(remote, mount, true, now_ns);
    vec_each(mount, &remote->watch.foreign.list)
        follow_mount(remote, mount, false, now_ns);
}

void remote__start(struct remote *remote)
{
    if (!is_idle(remote))
        mount_watch__poll(&remote->watch, clock__now());
    for (remote->outdated = !is_idle(remote); remote->outdated;) {
        follow_mounts(remote, 0);
        if (loading_hooks(remote))
            finish_loading(remote, loading_hooks(remote));
    }
}

void remote__tick(struct remote *remote, s64 now_ns)
{
    struct protocol_hooks *loading = loading_hooks(remote);

    if (is_idle(remote))
        return;
    if (loading && !probe__is_loading(remote->env->probe))
        finish_loading(remote, loading);
    bool tried_hooks = remote->outdated;

    if (mount_watch__poll(&remote->watch, now_ns) || tried_hooks)
        follow_mounts(remote, now_ns);
    if (tried_hooks && !loading_hooks(remote))
        probe__end_loading();
    remote_devices__define(&remote->devices, now_ns, false);
}

static struct protocol_hooks *hooks_of_kind(struct remote *remote, enum device_kind kind)
{
    for (size_t i = 0; i < ARRAY_SIZE(protocols); i++) {
        if (protocols[i]->kind == kind && remote->hooks[i].state == HOOKS_ATTACHED)
            return &remote->hooks[i];
    }
    return NULL;
}

struct reaping {
    enum device_kind kind;
    const struct bpf_program *program;
    u64 before_ns;
};

static int reap(void *context, const void *entry)
{
    const struct reaping *reaping = context;
    const struct inflight_io *inflight = entry;

    if (inflight->io.flags & REQUEST_REMOTE && inflight->io.kind == reaping->kind &&
        inflight->io.queued_ns < reaping->before_ns)
        run_program(reaping->program, inflight->slot.key);
    return 0;
}

void remote__reap(struct remote *remote, const struct slot_table *inflight, u64 before_ns)
{
    for (size_t i = 0; i < ARRAY_SIZE(protocols); i++) {
        const struct protocol_hooks *hooks = &remote->hooks[i];
        struct reaping reaping = {protocols[i]->kind, NULL, before_ns};

        if (hooks->state == HOOKS_ATTACHED &&
            (reaping.program = bpf_object__find_program_by_name(hooks->object, "reap")))
            slot_table__walk(inflight, reap, &reaping);
    }
}

void remote__detach(struct remote *remote)
{
    for (size_t i = 0; i < ARRAY_SIZE(protocols); i++) {
        if (remote->hooks[i].state == HOOKS_ATTACHED)
            probe__detach(remote->env->probe, remote->hooks[i].object);
    }
}

void remote__stop(struct remote *remote)
{
    for (size_t i = 0; i < ARRAY_SIZE(protocols); i++) {
        const struct protocol_hooks *hooks = &remote->hooks[i];

        if (hooks->needed_ns && hooks->state <= HOOKS_LOADING)
            record__note(remote->env->writer, hooks->needed_here ? NOTE_UNAVAILABLE : NOTE_INFO,
                         protocols[i]->name,
                         "the first such mount was made too shortly before the end to be recorded");
    }
    remote_devices__define(&remote->devices, clock__now(), true);
}

static u32 counted_device(const struct remote *remote, u32 device)
{
    return remote->loops_recorded ? device : device & ~UNDER_LOOP_DEVICE;
}

u64 remote__disk_id(struct remote *remote, u32 device)
{
    return remote_devices__id(&remote->devices, counted_device(remote, device));
}

u16 remote__command(struct remote *remote, const struct io *io)
{
    u16 *number = idmap__put(&remote->commands, (u64)io->kind << 16 | io->command);
    const struct protocol_hooks *hooks =
        number && !*number ? hooks_of_kind(remote, io->kind) : NULL;
    const char *name = hooks ? hooks->protocol->command_name(hooks->self, io->command) : NULL;

    if (name)
        *number = remote_devices__add_command(&remote->devices, name);
    if (io->kind == DEVICE_CALLS && !remote->noted_stand_ins) {
        record__note(remote->env->writer, NOTE_INFO, TOPIC,
                     "on devices of the kind `calls`, the targets' calls and faults that blocked "
                     "stand in for requests; readahead and writeback are not seen");
        remote->noted_stand_ins = true;
    }
    remote_devices__use(&remote->devices, counted_device(remote, io->device), io->kind,
                        number ? *number : 0);
    return number ? *number : 0;
}

void remote__note_server(struct remote *remote, const struct io *io)
{
    remote_devices__set_server(&remote->devices, counted_device(remote, io->device), io->server);
}

void remote__check(struct checklist *list)
{
    for (size_t i = 0; i < ARRAY_SIZE(protocols); i++) {
        if (!protocols[i]->usable)
            continue;
        bool usable = !protocols[i]->usable();

        list->add(list, protocols[i]->name, usable, usable ? "its tracepoints" : error__text(),
                  usable ? NULL : protocols[i]->fix);
    }
}
