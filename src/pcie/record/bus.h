/* PCI functions through libpci, which would exit on an error; here errors are returned. */
#pragma once

#include "base/vec.h"

struct pci_dev;

/* A root bus has a slot of -1. A zeroed address is not valid. */
struct pci_address {
    char text[24];
    int domain, bus, slot, function;
};

struct pci_function {
    struct pci_address address;
    struct pci_dev *dev;
};

struct pci_identity {
    u16 vendor, device, class_code;
    int node;
};

struct bus {
    const char *sysfs;
    struct pci_access *access;
    VEC(struct pci_function) functions; /* by address */
};

/* "0000:17:00.0", or "0000:17" for a root bus. */
bool pci_address__parse(const char *text, struct pci_address *address);
struct pci_address pci_address__make(int domain, int bus, int slot, int function);

/* Lists the functions and reads nothing from them. `bus` can be closed after a failure too. */
int bus__open(struct bus *bus, const char *sysfs);
void bus__close(struct bus *bus);
const struct pci_function *bus__find(const struct bus *bus, const struct pci_address *address);

/* Fails if the device has gone. */
int pci_function__identify(const struct pci_function *function, struct pci_identity *identity);
#define CONFIG_UNREADABLE 0xffffffffU
/* A dword of config space. Only root can read past the first 64 bytes. */
u32 pci_function__read(const struct pci_function *function, int offset);
/* The offset of the PCI Express capability, or 0. */
int pci_function__express(const struct pci_function *function);

/* The list of vendor and device names, which is loaded by the first lookup. */
struct pci_access *pci_names__open(void);
void pci_names__close(struct pci_access *names);
/* "Vendor Device"; the ids in hex where `names` is NULL or fails. */
void pci_names__find(struct pci_access *names, const struct pci_identity *identity, char *name,
                     size_t size);
