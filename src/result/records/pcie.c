#include "result/records/pcie.h"

#include <stdio.h>

/* clang-format off */
RECORD_TYPE(pci_device,
    FIELD(pci_device, address, TEXT, ""),
    FIELD(pci_device, name, TEXT, ""),
    FIELD(pci_device, root_port, TEXT, ""),
    FIELD(pci_device, disks, TEXT, ""),
    FIELD(pci_device, interfaces, TEXT, ""),
    FIELD(pci_device, class_code, UINT, ""),
    FIELD(pci_device, node, INT, ""),
    FIELD(pci_device, speed, UINT, "MT/s"),
    FIELD(pci_device, width, UINT, "lanes"),
    FIELD(pci_device, best_speed, UINT, "MT/s"),
    FIELD(pci_device, best_width, UINT, "lanes"),
    FIELD(pci_device, link_state, UINT, ""),
    FIELD(pci_device, meter, ID, ""));
RECORD_TYPE(meter,
    FIELD(meter, id, ID, ""),
    FIELD(meter, kind, UINT, ""),
    FIELD(meter, mapping, UINT, ""),
    FIELD(meter, address, TEXT, ""),
    FIELD(meter, pmu, TEXT, ""),
    FIELD(meter, socket, INT, ""),
    FIELD(meter, node, INT, ""),
    FIELD(meter, part, INT, ""),
    FIELD(meter, speed, UINT, "MT/s"),
    FIELD(meter, width, UINT, "lanes"));
RECORD_TYPE(traffic,
    FIELD(traffic, time_ns, TIME, "ns"),
    FIELD(traffic, duration_ns, UINT, "ns"),
    FIELD(traffic, meter, ID, ""),
    FIELD(traffic, metric, UINT, ""),
    FIELD(traffic, coverage, UINT, "1/1000"),
    FIELD(traffic, bytes, UINT, "bytes"));
RECORD_TYPE(memory_peak,
    FIELD(memory_peak, socket, INT, ""),
    FIELD(memory_peak, node, INT, ""),
    FIELD(memory_peak, bytes_per_s, UINT, "bytes/s"));

const char *const link_state_names[LINK_STATE_COUNT] = {"", "full", "slot-limited", "trained-low"};
const char *const mapping_names[MAPPING_COUNT] = {"", "sysfs", "table", "override"};
const char *const metric_names[METRIC_COUNT] = {
    "inbound_read", "inbound_write", "outbound_read", "outbound_write", "read", "write", "total",
};
/* clang-format on */

double link__capacity(u32 speed, u32 width)
{
    double coding = speed < 8000 ? 8.0 / 10 : speed < 64000 ? 128.0 / 130 : 1;

    return speed * 1e6 * coding / 8 * width;
}

struct link_text link__text(u32 speed, u32 width)
{
    struct link_text link = {""};

    if (speed && width)
        snprintf(link.text, sizeof(link.text), "%g GT/s x%u", speed / 1000.0, width);
    return link;
}
