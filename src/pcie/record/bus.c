#include "pcie/record/bus.h"

#define PCI_HAVE_Uxx_TYPES /* base/types.h has them */

#include <ctype.h>
#include <limits.h>
#include <pci/pci.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Set by every function that calls into libpci, whose error handler must not return. */
static _Thread_local jmp_buf escape;

static __attribute__((noreturn)) void on_error(char *format, ...)
{
    char text[256];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    error__set("%s", text);
    longjmp(escape, 1);
}

static void stay_silent(UNUSED char *format, ...)
{
}

static struct pci_access *new_access(void)
{
    struct pci_access *access = pci_alloc();

    access->error = on_error;
    access->warning = access->debug = stay_silent;
    return access;
}

struct pci_address pci_address__make(int domain, int bus, int slot, int function)
{
    struct pci_address address = {"", domain, bus, slot, function};

    if (slot < 0)
        snprintf(address.text, sizeof(address.text), "%04x:%02x", domain, (u8)bus);
    else
        snprintf(address.text, sizeof(address.text), "%04x:%02x:%02x.%d", domain, (u8)bus, (u8)slot,
                 function & 7);
    return address;
}

bool pci_address__parse(const char *text, struct pci_address *address)
{
    static const long limits[] = {INT_MAX, 0xff, 0x1f, 7};
    int parts[] = {0, 0, -1, 0};

    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        char *end;
        long part = strtol(text, &end, 16);

        if (!isxdigit((u8)*text) || part > limits[i])
            return false;
        parts[i] = (int)part;
        if (!*end && i % 2) {
            *address = pci_address__make(parts[0], parts[1], parts[2], parts[3]);
            return true;
        }
        if (!*end || *end != "::."[i])
            return false;
        text = end + 1;
    }
    return false;
}

static int by_address(const void *a, const void *b)
{
    const struct pci_address *x = a, *y = b;

    if (x->domain != y->domain)
        return COMPARE(x->domain, y->domain);
    return strcmp(x->text, y->text);
}

static int list_functions(struct bus *bus)
{
    for (struct pci_dev *dev = bus->access->devices; dev; dev = dev->next) {
        struct pci_function function = {
            pci_address__make(dev->domain, dev->bus, dev->dev, dev->func), dev};

        if (vec_push(&bus->functions, function))
            return -ENOMEM;
    }
    vec_sort(&bus->functions, by_address);
    return 0;
}

int bus__open(struct bus *bus, const char *sysfs)
{
    char path[PATH_MAX];

    *bus = (struct bus){sysfs};
    snprintf(path, sizeof(path), "%s/bus/pci", sysfs);
    if (access(path, F_OK))
        return 0; /* some virtual machines have no PCI at all */
    bus->access = new_access();
    if (setjmp(escape)) {
        bus->access = NULL; /* libpci cannot free what it left half made */
        return fail_within(-EIO, "cannot list the PCI devices");
    }
    bus->access->method = PCI_ACCESS_SYS_BUS_PCI;
    pci_set_param(bus->access, "sysfs.path", path);
    pci_init(bus->access);
    pci_scan_bus(bus->access);
    return list_functions(bus);
}

void bus__close(struct bus *bus)
{
    pci_names__close(bus->access);
    bus->access = NULL;
    vec_free(&bus->functions);
}

const struct pci_function *bus__find(const struct bus *bus, const struct pci_address *address)
{
    if (!bus->functions.count)
        return NULL;
    return bsearch(address, bus->functions.items, bus->functions.count, sizeof(struct pci_function),
                   by_address);
}

int pci_function__identify(const struct pci_function *function, struct pci_identity *identity)
{
    struct pci_dev *dev = function->dev;

    if (setjmp(escape))
        return -ENODEV;
    int known = pci_fill_info(dev, PCI_FILL_IDENT | PCI_FILL_CLASS | PCI_FILL_NUMA_NODE);

    *identity = (struct pci_identity){dev->vendor_id, dev->device_id, dev->device_class,
                                      known & PCI_FILL_NUMA_NODE ? dev->numa_node : -1};
    return 0;
}

u32 pci_function__read(const struct pci_function *function, int offset)
{
    if (setjmp(escape))
        return CONFIG_UNREADABLE;
    return pci_read_long(function->dev, offset);
}

int pci_function__express(const struct pci_function *function)
{
    if (setjmp(escape))
        return 0;
    const struct pci_cap *express = pci_find_cap(function->dev, PCI_CAP_ID_EXP, PCI_CAP_NORMAL);

    return express ? (int)express->addr : 0;
}

struct pci_access *pci_names__open(void)
{
    return new_access();
}

void pci_names__close(struct pci_access *names)
{
    if (!names)
        return;
    if (!setjmp(escape))
        pci_cleanup(names);
}

void pci_names__find(struct pci_access *names, const struct pci_identity *identity, char *name,
                     size_t size)
{
    char buffer[256];

    snprintf(name, size, "Device %04x:%04x", identity->vendor, identity->device);
    if (!names)
        return;
    if (setjmp(escape))
        return;
    const char *found =
        pci_lookup_name(names, buffer, sizeof(buffer), PCI_LOOKUP_VENDOR | PCI_LOOKUP_DEVICE,
                        identity->vendor, identity->device);

    if (found)
        snprintf(name, size, "%s", found);
}
