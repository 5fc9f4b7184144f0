#include "pcie/record/topology.h"

#include <dirent.h>
#include <limits.h>
#include <pci/header.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "result/records/core.h"
#include "result/writer.h"

#define MAX_DEPTH 32

/* The PCI part of a path in sysfs: pci0000:17/0000:17:00.0/0000:18:00.0/nvme/nvme0/nvme0n1. */
struct route {
    struct pci_address root_bus, hops[MAX_DEPTH];
    size_t depth;
    size_t first_port; /* past a VMD, which opens a made-up domain with root ports of its own */
};

static bool read_route(const char *sysfs, const char *folder, const char *name, struct route *route)
{
    char path[PATH_MAX], target[PATH_MAX], *rest = target;
    struct pci_address address;

    snprintf(path, sizeof(path), "%s/%s/%s", sysfs, folder, name);
    ssize_t length = readlink(path, target, sizeof(target) - 1);

    target[MAX(length, 0)] = '\0';
    *route = (struct route){0};
    for (const char *part; (part = strsep(&rest, "/"));) {
        if (strncmp(part, "pci", 3) == 0 && pci_address__parse(part + 3, &address)) {
            route->first_port = route->depth;
            if (!route->depth)
                route->root_bus = address;
        } else if (pci_address__parse(part, &address) && address.slot >= 0) {
            if (route->depth == MAX_DEPTH)
                return false;
            route->hops[route->depth++] = address;
        }
    }
    return route->depth > route->first_port;
}

static bool does_io(const struct pci_device *device)
{
    int base_class = device->identity.class_code >> 8;

    return device->disks || device->interfaces || base_class == PCI_BASE_CLASS_STORAGE ||
           base_class == PCI_BASE_CLASS_NETWORK;
}

/* Returns the device, or NULL if it has gone or memory ran out. */
static struct pci_device *add_device(const struct bus *bus, const struct route *route,
                                     struct topology *topology)
{
    struct pci_device device = {route->hops[route->depth - 1], route->root_bus, route->hops[0],
                                route->depth > 1 && !route->first_port};
    const struct pci_function *function = bus__find(bus, &device.address);
    const struct pci_address *path = route->hops + route->first_port;

    if (!function || pci_function__identify(function, &device.identity))
        return NULL;
    device.link = link__of_path(bus, path, route->depth - route->first_port);
    if (device.behind_port)
        device.port_link = route->depth == 2 ? device.link.now : link__of_path(bus, path, 2).now;
    return vec_push(topology, device) ? NULL : &topology->items[topology->count - 1];
}

static struct pci_device *get_device(const struct bus *bus, const struct route *route,
                                     struct topology *topology)
{
    vec_each(device, topology)
        if (strcmp(device->address.text, route->hops[route->depth - 1].text) == 0)
            return device;
    return add_device(bus, route, topology);
}

static int add_line(char **lines, const char *line)
{
    char *joined;

    if (asprintf(&joined, "%s%s%s", *lines ? *lines : "", *lines ? "\n" : "", line) < 0)
        return fail_memory();
    free(*lines);
    *lines = joined;
    return 0;
}

static bool is_partition(const char *sysfs, const char *name)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/class/block/%s/partition", sysfs, name);
    return access(path, F_OK) == 0;
}

/* Adds the devices that carry disks, or those that carry interfaces. */
static int add_class(const struct bus *bus, bool disks, struct topology *topology)
{
    const char *folder = disks ? "class/block" : "class/net";
    char path[PATH_MAX];
    struct dirent **entries = NULL;
    struct route route;
    int err = 0;

    snprintf(path, sizeof(path), "%s/%s", bus->sysfs, folder);
    int count = scandir(path, &entries, NULL, versionsort);

    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        bool wanted = !err && read_route(bus->sysfs, folder, name, &route) &&
                      !(disks && is_partition(bus->sysfs, name));
        struct pci_device *device = wanted ? get_device(bus, &route, topology) : NULL;

        if (device)
            err = add_line(disks ? &device->disks : &device->interfaces, name);
        free(entries[i]);
    }
    free(entries);
    return err;
}

/* Cards, and the ports and disks that user-space drivers have taken from the kernel. */
static void add_others(const struct bus *bus, struct topology *topology)
{
    struct pci_identity identity;
    struct route route;

    vec_each(function, &bus->functions) {
        /* A server has hundreds of built-in functions; the chipset's bus alone is worth a look. */
        if (!read_route(bus->sysfs, "bus/pci/devices", function->address.text, &route) ||
            (route.depth == 1 && function->address.bus) ||
            pci_function__identify(function, &identity))
            continue;
        if (route.depth > 1 ? identity.class_code >> 8 != PCI_BASE_CLASS_BRIDGE
                            : does_io(&(struct pci_device){.identity = identity}))
            get_device(bus, &route, topology);
    }
}

static int by_address(const void *a, const void *b)
{
    const struct pci_device *x = a, *y = b;

    return strcmp(x->address.text, y->address.text);
}

int topology__read(const struct bus *bus, struct topology *topology)
{
    /* With room for every function, adding a device cannot fail. */
    int err = vec_reserve(topology, bus->functions.count + 1);

    if (!err)
        err = add_class(bus, true, topology);
    if (!err)
        err = add_class(bus, false, topology);
    if (!err)
        add_others(bus, topology);
    vec_sort(topology, by_address);
    return err;
}

void topology__free(struct topology *topology)
{
    vec_each(device, topology) {
        free(device->disks);
        free(device->interfaces);
    }
    vec_free(topology);
}

void topology__record(const struct topology *topology, const u64 *meter_ids, struct writer *writer)
{
    struct pci_access *names = pci_names__open();
    char name[256];

    vec_each(device, topology) {
        pci_names__find(names, &device->identity, name, sizeof(name));
        struct pci_device_record record = {
            .address = device->address.text,
            .name = name,
            .root_port = strcmp(device->top.text, device->address.text) ? device->top.text : "",
            .disks = device->disks,
            .interfaces = device->interfaces,
            .class_code = device->identity.class_code,
            .node = device->identity.node,
            .speed = device->link.now.speed,
            .width = device->link.now.width,
            .best_speed = device->link.best.speed,
            .best_width = device->link.best.width,
            .link_state = device->link.state,
            .meter = meter_ids && device->meter ? meter_ids[device->meter - 1] : 0,
        };

        writer__add(writer, &pci_device_type, &record);
    }
    pci_names__close(names);
}

void topology__warn(const struct topology *topology, struct writer *writer)
{
    vec_each(device, topology) {
        const struct link *link = &device->link;
        const char *user = device->disks ?: device->interfaces ?: "no kernel driver";

        if (link->state == LINK_TRAINED_LOW && does_io(device))
            record__note(writer, NOTE_WARNING, "PCIe link",
                         "%s (%.*s) trained at %s, though both ends can do %s",
                         device->address.text, (int)strcspn(user, "\n"), user,
                         link__text(link->now.speed, link->now.width).text,
                         link__text(link->best.speed, link->best.width).text);
    }
}
