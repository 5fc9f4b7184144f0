#include "diskio/record/remote/devices.h"

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "diskio/record/events.h"
#include "result/writer.h"

/* How long the other namespaces are searched for a mount. */
#define NAME_PATIENCE_NS (2 * NS_PER_S)

struct remote_device {
    u64 id;
    s64 first_ns;
    u32 server_pid;
    u16 commands; /* the highest that its requests have */
    u8 kind;
    bool due;
};

void remote_devices__init(struct remote_devices *set, struct writer *writer,
                          struct mount_watch *watch)
{
    *set = (struct remote_devices){writer, watch, IDMAP(struct remote_device)};
}

void remote_devices__free(struct remote_devices *set)
{
    idmap__free(&set->devices);
    mounts__free(&set->seen);
    vec_free(&set->commands);
}

u64 remote_devices__id(struct remote_devices *set, u32 number)
{
    struct remote_device *device = idmap__put(&set->devices, number);

    if (device && !device->id) {
        *device = (struct remote_device){writer__new_id(set->writer), clock__now(),
                                         .kind = DEVICE_CALLS, .due = true};
        set->incomplete = true;
        if (!mount_watch__find(set->watch, MOUNT_DEVICE(number)))
            mount_watch__search(set->watch, device->first_ns);
    }
    return device ? device->id : 0;
}

u16 remote_devices__add_command(struct remote_devices *set, const char *name)
{
    size_t length = strcspn(name, "\n");

    if (set->command_count == UINT16_MAX ||
        vec_reserve(&set->commands, set->commands.count + length + 2))
        return 0;
    set->commands.count += sprintf(set->commands.items + set->commands.count, "%s%.*s",
                                   set->command_count ? "\n" : "", (int)length, name);
    return ++set->command_count;
}

void remote_devices__use(struct remote_devices *set, u32 number, enum device_kind kind, u16 command)
{
    struct remote_device *device = idmap__find(&set->devices, number);

    if (!device || (device->kind == kind && command <= device->commands))
        return;
    device->kind = kind;
    device->commands = MAX(device->commands, command);
    device->due = set->incomplete = true;
}

void remote_devices__set_server(struct remote_devices *set, u32 number, u32 pid)
{
    struct remote_device *device = idmap__find(&set->devices, number);

    if (!device || device->server_pid)
        return;
    device->server_pid = pid;
    device->due = set->incomplete = true;
}

static struct mount_entry *seen_mount(const struct remote_devices *set, u32 device)
{
    vec_each(mount, &set->seen.list) {
        if (mount->device == device)
            return mount;
    }
    return NULL;
}

/* A container's mount point may also be that of another file system in platio's namespace. */
static bool needs_number(const struct mount_watch *watch, const struct mount_entry *mount)
{
    bool taken = false;

    vec_each(own, &watch->own.list) {
        if (own->device == mount->device)
            return false;
        taken |= !strcmp(own->point, mount->point);
    }
    vec_each(other, &watch->foreign.list)
        taken |= other < mount && !strcmp(other->point, mount->point);
    return taken;
}

static void write_device(struct remote_devices *set, struct remote_device *device, u32 number)
{
    const struct mount_entry *mount = seen_mount(set, MOUNT_DEVICE(number));
    struct buffer aliases = {0};
    char nameless[32];

    snprintf(nameless, sizeof(nameless), "0:%u", MOUNT_DEVICE(number));
    vec_each(own, &set->watch->own.list) {
        if (mount && own->device == mount->device && strcmp(own->point, mount->point) != 0)
            buffer__printf(&aliases, "%s%s", aliases.size ? "\n" : "", own->point);
    }
    buffer__add(&aliases, "", 1);
    writer__add(set->writer, &disk_type,
                &(struct disk_record){
                    .id = device->id,
                    .name = mount ? mount->point : nameless,
                    .device = MOUNT_DEVICE(number),
                    .flags = number & UNDER_LOOP_DEVICE ? DISK_STACKED | DISK_UNDER_LOOP : 0,
                    .aliases = aliases.err ? NULL : aliases.bytes,
                    .node = -1,
                    .kind = device->kind,
                    .type = mount ? mount->type : NULL,
                    .server = mount ? mount->source : NULL,
                    .server_pid = device->server_pid,
                    .commands = set->commands.items,
                });
    buffer__free(&aliases);
    device->due = false;
}

void remote_devices__define(struct remote_devices *set, s64 now_ns, bool last)
{
    struct remote_device *device;

    if (!set->incomplete)
        return;
    set->incomplete = false;
    idmap_each(device, &set->devices) {
        u32 number = idmap__key(device);

        if (!device->due)
            continue;
        if (last || now_ns - device->first_ns > NAME_PATIENCE_NS ||
            mount_watch__find(set->watch, MOUNT_DEVICE(number)))
            write_device(set, device, number);
        else
            set->incomplete = true;
    }
}

/* The kernel gives the number of a file system that is gone to the next one. */
static void retire(struct remote_devices *set, u32 mount_device)
{
    for (int under_loop = 0; under_loop < 2; under_loop++) {
        u32 number = mount_device | REMOTE_DEVICE | (under_loop ? UNDER_LOOP_DEVICE : 0);
        struct remote_device *device = idmap__find(&set->devices, number);

        if (device && device->due)
            write_device(set, device, number);
        idmap__remove(&set->devices, number);
    }
}

static void see(struct remote_devices *set, u32 device)
{
    const struct mount_entry *listed = mount_watch__find(set->watch, device);
    struct mount_entry *known = seen_mount(set, device), mount = *listed;
    char point[PATH_MAX];

    if (known && known->id == mount.id && !strncmp(known->point, mount.point, strlen(mount.point)))
        return;
    if (known) {
        if (known->id) /* else what came since it went is of the new mount */
            retire(set, device);
        *known = set->seen.list.items[--set->seen.list.count];
    }
    if (needs_number(set->watch, listed)) {
        snprintf(point, sizeof(point), "%s (0:%u)", mount.point, device);
        mount.point = point;
    }
    mounts__add(&set->seen, mount);
}

void remote_devices__follow(struct remote_devices *set)
{
    vec_each(mount, &set->seen.list) {
        if (mount->id && !mount_watch__find(set->watch, mount->device)) {
            retire(set, mount->device);
            mount->id = 0;
        }
    }
    vec_each(mount, &set->watch->own.list)
        see(set, mount->device);
    vec_each(mount, &set->watch->foreign.list)
        see(set, mount->device);
}
