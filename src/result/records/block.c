#include "result/records/block.h"

#include <stdio.h>
#include <string.h>

/* clang-format off */
RECORD_TYPE(disk,
    FIELD(disk, id, ID, ""),
    FIELD(disk, name, TEXT, ""),
    FIELD(disk, device, UINT, ""),
    FIELD(disk, flags, UINT, ""),
    FIELD(disk, aliases, TEXT, ""),
    FIELD(disk, lower, TEXT, ""),
    FIELD(disk, node, INT, ""),
    FIELD(disk, block_size, UINT, "bytes"),
    FIELD(disk, kind, UINT, ""),
    FIELD(disk, type, TEXT, ""),
    FIELD(disk, server, TEXT, ""),
    FIELD(disk, commands, TEXT, ""),
    FIELD(disk, server_pid, UINT, ""));
RECORD_TYPE(origin,
    FIELD(origin, id, ID, ""),
    FIELD(origin, task, ID, ""),
    FIELD(origin, stack, ID, ""),
    FIELD(origin, kernel_stack, ID, ""),
    FIELD(origin, file, ID, ""),
    FIELD(origin, cause, UINT, ""),
    FIELD(origin, basis, UINT, ""),
    FIELD(origin, atime, UINT, ""),
    FIELD(origin, sampling, UINT, ""));
RECORD_TYPE(request,
    FIELD(request, time_ns, TIME, "ns"),
    FIELD(request, disk, ID, ""),
    FIELD(request, sector, DELTA, "sectors"),
    FIELD(request, bytes, UINT, "bytes"),
    FIELD(request, flags, UINT, ""),
    FIELD(request, op, UINT, ""),
    FIELD(request, error, UINT, "errno"),
    FIELD(request, throttle_ns, UINT, "ns"),
    FIELD(request, queue_ns, UINT, "ns"),
    FIELD(request, device_ns, UINT, "ns"),
    FIELD(request, requeues, UINT, ""),
    FIELD(request, bios, UINT, ""),
    FIELD(request, cpu, UINT, ""),
    FIELD(request, submitter, ID, ""),
    FIELD(request, origin, ID, ""),
    FIELD(request, offset_base, INT, "bytes"),
    FIELD(request, part_origins, IDS, ""),
    FIELD(request, part_bytes, LIST, "bytes"),
    FIELD(request, part_offsets, LIST, "bytes"),
    FIELD(request, command, UINT, ""),
    FIELD(request, syscall, UINT, ""),
    FIELD(request, retransmissions, UINT, ""),
    FIELD(request, sent_bytes, UINT, "bytes"),
    FIELD(request, received_bytes, UINT, "bytes"),
    FIELD(request, reply_ns, UINT, "ns"));
RECORD_TYPE(unrecorded,
    FIELD(unrecorded, time_ns, TIME, "ns"),
    FIELD(unrecorded, disk, ID, ""),
    FIELD(unrecorded, op, UINT, ""),
    FIELD(unrecorded, lost, UINT, ""),
    FIELD(unrecorded, lost_bytes, UINT, "bytes"),
    FIELD(unrecorded, empty_writes, UINT, ""));
RECORD_TYPE(dirty,
    FIELD(dirty, origin, ID, ""),
    FIELD(dirty, bytes, UINT, "bytes"),
    FIELD(dirty, at_least, UINT, ""));
RECORD_TYPE(stall,
    FIELD(stall, time_ns, TIME, "ns"),
    FIELD(stall, duration_ns, UINT, "ns"),
    FIELD(stall, origin, ID, ""));
RECORD_TYPE(holder,
    FIELD(holder, file, ID, ""),
    FIELD(holder, pid, UINT, ""),
    FIELD(holder, process, TEXT, ""));
/* clang-format on */

const char *const op_names[OP_COUNT] = {"read", "write", "discard", "flush", "other", "metadata"};
const char *const cause_names[CAUSE_COUNT] = {
    "unknown",   "direct", "cache-miss", "readahead", "fault",
    "writeback", "sync",   "journal",    "metadata",  "swap",
};
const char *const basis_names[BASIS_COUNT] = {"unknown", "exact", "inferred"};
const char *const device_kind_names[DEVICE_KINDS] = {"disk", "nfs", "fuse", "calls"};

const char *disk__command(const struct disk_record *disk, u32 command,
                          char name[static COMMAND_NAME_BYTES])
{
    const char *line = disk && command ? disk->commands : NULL;

    while (line && --command) {
        line = strchr(line, '\n');
        line = line ? line + 1 : NULL;
    }
    if (!line || !*line)
        return NULL;
    snprintf(name, COMMAND_NAME_BYTES, "%.*s", (int)strcspn(line, "\n"), line);
    return name;
}
