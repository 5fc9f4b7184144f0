/* How fast PCIe links run, and how fast they could. */
#pragma once

#include "pcie/record/bus.h"
#include "result/records/pcie.h"

/* MT/s and lanes; 0 where unknown. */
struct link_rate {
    u32 speed, width;
};

struct link {
    struct link_rate now, best;
    enum link_state state;
};

/*
 * The slowest link on the way to a device. `path` holds the addresses from the root port down to
 * the device itself.
 */
struct link link__of_path(const struct bus *bus, const struct pci_address *path, size_t depth);
