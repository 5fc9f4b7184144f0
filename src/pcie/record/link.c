#include "pcie/record/link.h"

#include <pci/header.h>
#include <string.h>

#include "base/file.h"

#define DEVICE_FILE "%s/bus/pci/devices/%s/"
#define MAX_LANES 32

/* One end of a link. */
struct link_end {
    struct link_rate now, most;
};

static double capacity(struct link_rate rate)
{
    return link__capacity(rate.speed, rate.width);
}

static struct link_rate checked(u32 speed, s64 width)
{
    bool known = speed && width > 0 && width <= MAX_LANES;

    return known ? (struct link_rate){speed, width} : (struct link_rate){0};
}

/* Link Status and Link Capabilities lay out these two fields alike. */
static struct link_rate from_register(u32 value)
{
    static const u32 speeds[16] = {0, 2500, 5000, 8000, 16000, 32000, 64000, 128000};

    return checked(speeds[value & PCI_EXP_LNKSTA_SPEED], (value & PCI_EXP_LNKSTA_WIDTH) >> 4);
}

/* The speed reads "2.5 GT/s PCIe", "8 GT/s" or "Unknown". */
static bool from_sysfs(const struct bus *bus, const char *address, const char *which,
                       struct link_rate *rate)
{
    char text[32], *end;
    s64 width;

    if (file__read_text(text, sizeof(text), DEVICE_FILE "%s_link_speed", bus->sysfs, address,
                        which) ||
        file__read_number(&width, DEVICE_FILE "%s_link_width", bus->sysfs, address, which))
        return false;
    u32 speed = strtoul(text, &end, 10) * 1000;

    if (*end == '.')
        speed += strtoul(end + 1, NULL, 10) * 100;
    *rate = checked(speed, width);
    return true;
}

/* Its link is down to save power, and reading its registers would wake it. */
static bool is_asleep(const struct bus *bus, const struct pci_address *address)
{
    char status[16];

    return !file__read_text(status, sizeof(status), DEVICE_FILE "power/runtime_status", bus->sysfs,
                            address->text) &&
           strcmp(status, "suspended") == 0;
}

/* Anyone can read the files in sysfs; kernels before 4.13 leave only config space. */
static struct link_end read_end(const struct bus *bus, const struct pci_address *address)
{
    const struct pci_function *function = bus__find(bus, address);
    struct link_end end = {0};

    if (from_sysfs(bus, address->text, "current", &end.now) &&
        from_sysfs(bus, address->text, "max", &end.most))
        return end;
    int express = function ? pci_function__express(function) : 0;

    if (express) {
        end.now = from_register(pci_function__read(function, express + PCI_EXP_LNKCTL) >> 16);
        end.most = from_register(pci_function__read(function, express + PCI_EXP_LNKCAP));
    }
    return end;
}

/* A virtual function shows no link of its own, so the port's status stands in. */
static struct link join_ends(struct link_end port, struct link_end device)
{
    struct link link = {device.now.speed ? device.now : port.now};

    link.best = (struct link_rate){MIN(port.most.speed, device.most.speed),
                                   MIN(port.most.width, device.most.width)};
    if (link.now.speed && capacity(link.now) < capacity(link.best))
        link.state = LINK_TRAINED_LOW;
    return link;
}

struct link link__of_path(const struct bus *bus, const struct pci_address *path, size_t depth)
{
    struct link slowest = {0};

    if (is_asleep(bus, &path[depth - 1]))
        return slowest;
    struct link_end device = read_end(bus, &path[depth - 1]);

    /* Links join a port to the next function; the hop inside a switch is not one. */
    for (size_t i = 0; i + 1 < depth; i += 2) {
        struct link link = join_ends(read_end(bus, &path[i]),
                                     i + 2 == depth ? device : read_end(bus, &path[i + 1]));

        if (link.now.speed && (!slowest.now.speed || capacity(link.now) <= capacity(slowest.now)))
            slowest = link;
    }
    if (!slowest.now.speed)
        slowest.now = device.now;
    if (slowest.state == LINK_TRAINED_LOW)
        return slowest;
    slowest.best = device.most;
    if (!slowest.now.speed || !device.most.speed)
        return slowest;
    if (capacity(slowest.now) >= capacity(device.most))
        slowest.state = LINK_FULL;
    else if (depth > 1) /* without the port, nothing tells which end is the cause */
        slowest.state = LINK_SLOT_LIMITED;
    return slowest;
}
