/* The summary's lines on the busiest PCIe link and the busiest socket's DRAM. */
#include <math.h>
#include <stdio.h>

#include "base/units.h"
#include "pcie/report/traffic.h"
#include "query/summary.h"

static const char *text_at(const struct table *table, size_t row, const char *column)
{
    struct cell cell = table__cell(table, row, column);

    return cell.kind == CELL_TEXT ? cell.text : NULL;
}

static double value_at(const struct table *table, size_t row, const char *column)
{
    return cell__value(table__cell(table, row, column));
}

/* The row with the most inbound bytes, or -1 if none has any. */
static long busiest_link(const struct table *links)
{
    double most = 0;
    long found = -1;

    for (size_t row = 0; row < links->row_count; row++) {
        double bytes = value_at(links, row, "inbound_read_bytes") +
                       value_at(links, row, "inbound_write_bytes");

        if (bytes > most) {
            most = bytes;
            found = (long)row;
        }
    }
    return found;
}

static void write_link(struct page *page, const struct table *links, size_t row)
{
    const char *user = text_at(links, row, "disks") ?: text_at(links, row, "interfaces");
    const char *source = text_at(links, row, "source") ?: "";
    char use[64] = "";

    if (!isnan(value_at(links, row, "link_pct")))
        snprintf(use, sizeof(use), ", %.0f%% of %s", value_at(links, row, "link_pct"),
                 text_at(links, row, "link") ?: "its link");
    page->line(page, "Busiest on PCIe%s: %s, %s to the host and %s from it%s",
               strcmp(source, "derived") ? "" : " (derived from block requests)",
               user ?: text_at(links, row, "name") ?: "unknown",
               units__size(value_at(links, row, "inbound_write_bytes")).text,
               units__size(value_at(links, row, "inbound_read_bytes")).text, use);
}

static void write_memory(struct page *page, const struct table *sockets)
{
    double socket = value_at(sockets, 0, "socket"), rate = value_at(sockets, 0, "bytes_per_s");
    double limit = value_at(sockets, 0, "limit_bytes_per_s");
    char use[64] = "";

    if (isnan(rate)) {
        if (!isnan(limit))
            page->line(page, "The DRAM of socket %.0f can deliver %s/s", socket,
                       units__size(limit).text);
        return;
    }
    if (!isnan(limit))
        snprintf(use, sizeof(use), ", of a possible %s/s", units__size(limit).text);
    page->line(page, "Busiest DRAM: socket %.0f, %s/s on average and %s/s at most%s", socket,
               units__size(rate).text, units__size(value_at(sockets, 0, "peak_bytes_per_s")).text,
               use);
}

/* Without counters, only someone who asked for them is shown the derived figure. */
static bool shows_pcie(struct session *session)
{
    for (u32 host = 0; host < session__host_count(session); host++)
        if (session__fact(session, host, FACT_PCIE_PLATFORM))
            return true;
    return session__unavailable(session, "PCIe counters") != NULL;
}

static int write_section(const struct query *query, struct page *page)
{
    struct query all = {query->session, query->filter};
    struct table links = {0}, sockets = {0};
    int err = 0;

    if (shows_pcie(query->session))
        err = table__query(&links, "pcie", &all);
    all.sort = "bytes_per_s,limit_bytes_per_s";
    if (!err)
        err = table__query(&sockets, "memory", &all);
    long link = busiest_link(&links);

    if (!err && (link >= 0 || sockets.row_count))
        page->heading(page, "Bandwidth");
    if (!err && link >= 0)
        write_link(page, &links, link);
    if (!err && sockets.row_count)
        write_memory(page, &sockets);
    table__free(&links);
    table__free(&sockets);
    return err;
}

const struct summary_section bandwidth_summary_section = {
    .rank = SUMMARY_PLATFORM,
    .members = {{"pcie"}, {"memory"}},
    /* These figures belong to the whole machine, not to a process or a file. */
    .refuses = FILTER_ANY & ~FILTER_TIME,
    .write = write_section,
};
