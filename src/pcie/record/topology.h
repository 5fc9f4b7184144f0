/* Which disks and network interfaces sit behind which root port and node. */
#pragma once

#include "pcie/record/link.h"

struct writer;

struct pci_device {
    struct pci_address address, root_bus;
    struct pci_address top; /* its ancestor on the root bus, or itself */
    bool behind_port;       /* `top` is a bridge with a link, unlike Intel's VMD */
    struct pci_identity identity;
    struct link link;
    struct link_rate port_link;
    char *disks, *interfaces; /* one on each line, or NULL */
    size_t meter;             /* its index in a plan, plus 1; 0 for none */
};

/* Every function, except bridges and the built-in ones that are neither storage nor network. */
struct topology {
    struct pci_device *items;
    size_t count, capacity;
};

/* `topology` starts zeroed, and can be freed after a failure too. */
int topology__read(const struct bus *bus, struct topology *topology);
void topology__free(struct topology *topology);

/* Takes some milliseconds, to load the list of names. `meter_ids` is NULL without counters. */
void topology__record(const struct topology *topology, const u64 *meter_ids, struct writer *writer);
/* Warns of each storage or network link that trained low. Others slow down when idle. */
void topology__warn(const struct topology *topology, struct writer *writer);
