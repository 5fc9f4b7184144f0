/* The `pcie` view. */
#include <math.h>
#include <pci/header.h>
#include <stdio.h>

#include "correlate/pcie/derived.h"
#include "query/view.h"

/* The first four columns of bytes are in the order of enum metric. */
enum {
    ADDRESS,
    NAME,
    NODE,
    ROOT_PORT,
    DISKS,
    INTERFACES,
    SOURCE,
    INBOUND_READ,
    INBOUND_WRITE,
    OUTBOUND_READ,
    OUTBOUND_WRITE,
    LINK,
    LINK_BEST,
    LINK_STATE,
    LINK_CAPACITY,
    LINK_PCT,
    LINK_PEAK_PCT,
    SOCKET,
    PMU,
    PART,
    MAPPING,
    COVERAGE,
    COLUMNS,
};

static const struct column columns[COLUMNS] = {
    {"address", COLUMN_TEXT, FOLD_DROP, "the PCI address of the device, root port or root bus"},
    {"name", COLUMN_TEXT, FOLD_DROP, "the device's name, or what a shared counter covers"},
    {"node", COLUMN_NUMBER, FOLD_DROP, "its NUMA node"},
    {"root_port", COLUMN_TEXT, FOLD_DROP, "the root port that it sits behind"},
    {"disks", COLUMN_TEXT, FOLD_DROP, "its disks"},
    {"interfaces", COLUMN_TEXT, FOLD_DROP, "its network interfaces"},
    {"source", COLUMN_TEXT, FOLD_DROP, "of the bytes: counters, or derived from block requests"},
    {"inbound_read_bytes", COLUMN_BYTES, FOLD_SUM, "it read host memory: disk writes, Tx"},
    {"inbound_write_bytes", COLUMN_BYTES, FOLD_SUM, "it wrote host memory: disk reads, Rx"},
    {"outbound_read_bytes", COLUMN_BYTES, FOLD_SUM, "CPUs read its registers"},
    {"outbound_write_bytes", COLUMN_BYTES, FOLD_SUM, "CPUs wrote its registers: doorbells"},
    {"link", COLUMN_TEXT, FOLD_DROP, "speed and width of the slowest link on its way"},
    {"link_best", COLUMN_TEXT, FOLD_DROP, "what that link, or else the device, could do"},
    {"link_state", COLUMN_TEXT, FOLD_DROP, "full, slot-limited or trained-low"},
    {"link_bytes_per_s", COLUMN_BYTES, FOLD_DROP, "what the link carries in each direction"},
    {"link_pct", COLUMN_PERCENT, FOLD_MAX, "the average use of its busier direction"},
    {"link_peak_pct", COLUMN_PERCENT, FOLD_MAX, "the same in the busiest 100 ms; needs counters"},
    {"socket", COLUMN_NUMBER, FOLD_DROP, "the socket of the counters"},
    {"pmu", COLUMN_TEXT, FOLD_DROP, "their PMU"},
    {"part", COLUMN_NUMBER, FOLD_DROP, "their part of that PMU, or AMD's I/O unit"},
    {"mapping", COLUMN_TEXT, FOLD_DROP, "how device and PMU were matched: sysfs, table, override"},
    {"coverage_pct", COLUMN_PERCENT, FOLD_MIN, "the share of the time that the counters ran"},
};

/* The cells, and the texts that they point to. */
struct row {
    struct cell cells[COLUMNS];
    char name[128], disks[1024], interfaces[1024];
    struct link_text link, best;
    double capacity; /* during the run; NAN if unknown */
};

static struct cell words_of(const char *lines, char *words, size_t size)
{
    snprintf(words, size, "%s", lines);
    for (char *at = words; (at = strchr(at, '\n'));)
        *at = ' ';
    return cell__text(words);
}

static void put_link(struct row *row, u32 speed, u32 width)
{
    row->link = link__text(speed, width);
    row->capacity = speed && width ? link__capacity(speed, width) : NAN;
    row->cells[LINK] = cell__text(row->link.text);
    row->cells[LINK_CAPACITY] = cell__whole(row->capacity);
}

static void put_device(struct row *row, const struct pci_device_record *device)
{
    row->best = link__text(device->best_speed, device->best_width);
    row->cells[ADDRESS] = cell__text(device->address);
    row->cells[NAME] = cell__text(device->name);
    row->cells[NODE] = cell__node(device->node);
    row->cells[ROOT_PORT] = cell__text(device->root_port);
    row->cells[DISKS] = words_of(device->disks, row->disks, sizeof(row->disks));
    row->cells[INTERFACES] = words_of(device->interfaces, row->interfaces, sizeof(row->interfaces));
    row->cells[LINK_BEST] = cell__text(row->best.text);
    row->cells[LINK_STATE] = cell__text(link_state_names[device->link_state]);
    put_link(row, device->speed, device->width);
    /* Graphics cards and their like slow their link while idle, as they are when it is read. */
    if (device->link_state == LINK_TRAINED_LOW && device->speed < device->best_speed &&
        device->class_code >> 8 != PCI_BASE_CLASS_STORAGE &&
        device->class_code >> 8 != PCI_BASE_CLASS_NETWORK)
        row->capacity = NAN;
}

static void put_place(struct row *row, const struct meter_record *meter)
{
    row->cells[SOCKET] = cell__node(meter->socket);
    row->cells[PMU] = cell__text(meter->pmu);
    row->cells[PART] = cell__node(meter->part);
    row->cells[MAPPING] = cell__text(mapping_names[meter->mapping]);
}

/* Each direction has the whole link to itself, so the four metrics never add up against it. */
static void put_counts(struct row *row, const struct meter_total *meter)
{
    double to_host = meter_total__rate(meter, METRIC_INBOUND_WRITE) +
                     meter_total__rate(meter, METRIC_OUTBOUND_READ);
    double to_device = meter_total__rate(meter, METRIC_INBOUND_READ) +
                       meter_total__rate(meter, METRIC_OUTBOUND_WRITE);
    double coverage = meter_total__coverage_pct(meter), rate = MAX(to_host, to_device);

    put_place(row, &meter->record);
    for (int metric = 0; metric <= METRIC_OUTBOUND_WRITE; metric++)
        row->cells[INBOUND_READ + metric] = cell__whole(meter_total__bytes(meter, metric));
    row->cells[SOURCE] = cell__text("counters");
    row->cells[COVERAGE] = cell__real(coverage);
    /* More than the link can carry shows that it has sped up since it was read. */
    if (coverage > 0 && rate <= row->capacity) {
        row->cells[LINK_PCT] = cell__real(100 * rate / row->capacity);
        row->cells[LINK_PEAK_PCT] = cell__real(100 * MAX(meter->peak, rate) / row->capacity);
    }
}

static void put_derived(struct row *row, const struct derived *derived)
{
    double rate = MAX(derived->rate[TO_HOST], derived->rate[TO_DEVICE]);

    row->cells[SOURCE] = cell__text("derived");
    row->cells[INBOUND_READ] = cell__whole(derived->bytes[TO_DEVICE]);
    row->cells[INBOUND_WRITE] = cell__whole(derived->bytes[TO_HOST]);
    row->cells[LINK_PCT] = cell__real(100 * rate / row->capacity);
}

static int add_device(struct rows *rows, const struct traffic *traffic,
                      const struct device_total *device, const struct derived *derived)
{
    const struct meter_total *meter = traffic__meter(traffic, device->record.meter);
    struct row row = {0};

    put_device(&row, &device->record);
    if (traffic__counts_alone(traffic, &device->record))
        put_counts(&row, meter);
    else if (meter)
        put_place(&row, &meter->record);
    if (derived->known)
        put_derived(&row, derived);
    return rows__add(rows, device->host, row.cells);
}

static int add_shared_meter(struct rows *rows, const struct meter_total *meter)
{
    const struct meter_record *record = &meter->record;
    struct row row = {0};

    if (record->kind == METER_SOCKET)
        snprintf(row.name, sizeof(row.name), "all devices of socket %d", record->socket);
    else if (record->kind == METER_IO_UNIT)
        snprintf(row.name, sizeof(row.name), "I/O unit %d of socket %d", record->part,
                 record->socket);
    else if (record->kind == METER_STACK)
        snprintf(row.name, sizeof(row.name), "unnamed ports of %s on socket %d", record->pmu,
                 record->socket);
    else if (record->kind == METER_CHIPSET)
        snprintf(row.name, sizeof(row.name), "all devices of the chipset");
    else
        snprintf(row.name, sizeof(row.name), "root port with %zu devices", meter->device_count);
    if (record->kind == METER_ROOT_PORT || record->kind == METER_WIRE)
        row.cells[ROOT_PORT] = cell__text(record->address);
    row.cells[ADDRESS] = cell__text(record->address);
    row.cells[NAME] = cell__text(row.name);
    row.cells[NODE] = cell__node(record->node);
    put_link(&row, record->speed, record->width);
    put_counts(&row, meter);
    return rows__add(rows, meter->host, row.cells);
}

static void add_remarks(const struct query *query, struct rows *rows, const struct traffic *traffic,
                        const struct derived *derived)
{
    bool any_derived = false, by_table = false, by_wire = false, by_lines = false;

    for (size_t i = 0; i < traffic->devices.count; i++)
        any_derived |= derived[i].known;
    vec_each(meter, &traffic->meters) {
        by_table |= meter->record.mapping == MAPPING_TABLE;
        by_lines |= meter->record.kind == METER_SOCKET;
        by_wire |= meter->record.kind == METER_WIRE;
    }
    remark_missing_counters(query, rows, "PCIe counters", FACT_PCIE_MISSING);
    if (!session__fact(query->session, 0, FACT_PCIE_PLATFORM) &&
        !session__fact(query->session, 0, FACT_PCIE_MISSING))
        rows__remark(rows, "PCIe traffic was not recorded: `platio collect io` does that.");
    if (any_derived)
        rows__remark(rows, "Derived traffic is the size of block requests; it was not measured.");
    if (by_table)
        rows__remark(rows, "Devices were matched with PMUs by a table; --pcie-map corrects it.");
    if (by_lines)
        rows__remark(rows, "A socket's bytes are upper bounds: a partial cache line counts as 64.");
    if (by_wire)
        rows__remark(rows, "These ports count directions, so inbound bytes include outbound ones.");
}

static int fill(const struct query *query, struct rows *rows)
{
    struct derived *derived = NULL;
    struct traffic traffic;
    int err = traffic__open(&traffic, query->session, &query->filter) ?: traffic__sum(&traffic);

    if (!err)
        err = derived__sum(&traffic, &derived);
    if (!err)
        add_remarks(query, rows, &traffic, derived);
    for (size_t i = 0; !err && i < traffic.devices.count; i++)
        err = add_device(rows, &traffic, &traffic.devices.items[i], &derived[i]);
    vec_each(meter, &traffic.meters) {
        bool own_row = !meter->device || !traffic__counts_alone(&traffic, meter->device);

        if (!err && own_row && meter->record.kind != METER_MEMORY && !meter_total__is_vacant(meter))
            err = add_shared_meter(rows, meter);
    }
    free(derived);
    traffic__free(&traffic);
    return err;
}

const struct view pcie_view = {
    .name = "pcie",
    .rank = VIEWS_PLATFORM,
    .help = "PCI devices, their links and their traffic",
    .columns = columns,
    .column_count = COLUMNS,
    .text_columns = "address,name,disks,interfaces,node,source,inbound_read_bytes,"
                    "inbound_write_bytes,link,link_pct",
    .sort = "address,socket,pmu,part",
    .filters = FILTER_TIME,
    .fill = fill,
};
