/* The columns of a block request, which `requests` shows and `slow` begins with. */
#pragma once

#include "diskio/report/cells.h"
#include "diskio/report/requests.h"

enum request_column {
    REQ_TIME,
    REQ_DEVICE,
    REQ_OP,
    REQ_SECTOR,
    REQ_BYTES,
    REQ_THROTTLE_NS,
    REQ_QUEUE_NS,
    REQ_DEVICE_NS,
    REQ_LATENCY_NS,
    REQ_STATUS,
    REQ_ORIGIN,
    REQ_OFFSET = REQ_ORIGIN + ORIGIN_COLUMN_COUNT,
    REQ_ORIGINS,
    REQ_SUBMITTER,
    REQ_SUBMITTER_TID,
    REQ_CPU,
    REQ_FLAGS,
    REQ_REQUEUES,
    REQ_BIOS,
    REQ_COMMAND,
    REQ_CALL,
    REQ_SERVER,
    REQ_RETRANSMISSIONS,
    REQ_REPLY_NS,
    REQ_SENT_BYTES,
    REQ_RECEIVED_BYTES,
    REQUEST_COLUMN_COUNT,
};

/* clang-format off */
#define REQUEST_COLUMNS \
    [REQ_TIME] = {"time_ns", COLUMN_TIME, FOLD_DROP, "when the request was allocated"}, \
    [REQ_DEVICE] = {"device", COLUMN_TEXT, FOLD_DROP, "the whole disk, or a remote mount point"}, \
    [REQ_OP] = {"op", COLUMN_TEXT, FOLD_DROP, "read, write, discard, flush, metadata or other"}, \
    [REQ_SECTOR] = {"sector", COLUMN_NUMBER, FOLD_DROP, "in 512-byte units from the disk's start"}, \
    [REQ_BYTES] = {"bytes", COLUMN_BYTES, FOLD_SUM, "its size"}, \
    [REQ_THROTTLE_NS] = {"throttle_ns", COLUMN_DURATION, FOLD_SUM, "an inferred wait before it existed"}, \
    [REQ_QUEUE_NS] = {"queue_ns", COLUMN_DURATION, FOLD_SUM, "from allocation to issue"}, \
    [REQ_DEVICE_NS] = {"device_ns", COLUMN_DURATION, FOLD_SUM, "from issue to final completion"}, \
    [REQ_LATENCY_NS] = {"latency_ns", COLUMN_DURATION, FOLD_SUM, "queue_ns plus device_ns"}, \
    [REQ_STATUS] = {"status", COLUMN_TEXT, FOLD_DROP, "ok, unfinished, or an errno name"}, \
    [REQ_ORIGIN] = ORIGIN_COLUMNS, \
    [REQ_OFFSET] = {"offset", COLUMN_NUMBER, FOLD_DROP, "the origin's byte offset in its file"}, \
    [REQ_ORIGINS] = {"origins", COLUMN_NUMBER, FOLD_DROP, "how many it has; the largest is shown"}, \
    [REQ_SUBMITTER] = {"submitter", COLUMN_TEXT, FOLD_DROP, "the thread that gave it to the block layer"}, \
    [REQ_SUBMITTER_TID] = {"submitter_tid", COLUMN_NUMBER, FOLD_DROP, "that thread's id"}, \
    [REQ_CPU] = {"cpu", COLUMN_NUMBER, FOLD_DROP, "the CPU that submitted it"}, \
    [REQ_FLAGS] = {"flags", COLUMN_TEXT, FOLD_DROP, "sync, meta, fua, preflush, readahead, zeroes..."}, \
    [REQ_REQUEUES] = {"requeues", COLUMN_NUMBER, FOLD_DROP, "times that the driver gave it back"}, \
    [REQ_BIOS] = {"bios", COLUMN_NUMBER, FOLD_DROP, "how many bios were merged into it"}, \
    [REQ_COMMAND] = {"command", COLUMN_TEXT, FOLD_DROP, "a remote protocol's name for it, such as GETATTR"}, \
    [REQ_CALL] = {"syscall", COLUMN_TEXT, FOLD_DROP, "the call in which a remote request was made"}, \
    [REQ_SERVER] = {"server", COLUMN_TEXT, FOLD_DROP, "the source of its remote mount"}, \
    [REQ_RETRANSMISSIONS] = {"retransmissions", COLUMN_NUMBER, FOLD_SUM, "times that NFS sent it again"}, \
    [REQ_REPLY_NS] = {"reply_ns", COLUMN_DURATION, FOLD_SUM, "the part of queue_ns after NFS had the answer"}, \
    [REQ_SENT_BYTES] = {"sent_bytes", COLUMN_BYTES, FOLD_SUM, "the size of its message to the server"}, \
    [REQ_RECEIVED_BYTES] = {"received_bytes", COLUMN_BYTES, FOLD_SUM, "the size of the answer"}
/* clang-format on */

enum private_request_column {
    REQ_ID,
    REQ_DISK_SLOT,
    REQ_COUNTED,
    REQ_OP_NUMBER,
    REQ_FLAG_BITS,
    REQ_ERRNO,
    REQ_PARTS,
    REQ_PART_COUNT,
    PRIVATE_REQUEST_COLUMN_COUNT,
};

/* clang-format off */
#define PRIVATE_REQUEST_COLUMNS \
    [REQ_ID] = {"id", .help = "tells it from every other request of the session"}, \
    [REQ_DISK_SLOT] = {"disk_slot", .help = "its disk's number in the session plus 1, or else 0"}, \
    [REQ_COUNTED] = {"counted", .help = "whether totals across devices take it in"}, \
    [REQ_OP_NUMBER] = {"op_number", .help = "its enum op"}, \
    [REQ_FLAG_BITS] = {"flag_bits", .help = "its enum request_flags"}, \
    [REQ_ERRNO] = {"errno", .help = "0, or why it failed"}, \
    [REQ_PARTS] = {"parts", .help = "a struct request_part for each origin that passes, the largest first"}, \
    [REQ_PART_COUNT] = {"part_count", .help = "how many"}
/* clang-format on */

/* Which columns each front end shows. A name added here needs no other change there. */
#define REQUEST_GRID_COLUMNS                                                                       \
    "latency_ns,op,bytes,stack,file,process,container,pod,device,time_ns,cause,status,queue_ns,"   \
    "device_ns,throttle_ns,pid,sector,offset,command"
#define REQUEST_PAGE_COLUMNS "sector,submitter,command"
#define REQUEST_TRACE_COLUMNS                                                                      \
    "sector,bytes,throttle_ns,queue_ns,device_ns,status,cause,process,pid,file,offset,command,"    \
    "retransmissions,container,pod,namespace"

/* One request's cells, and the text that they point to. */
struct request_cells {
    struct cell *cells, *private_cells;
    char flags[96], command[COMMAND_NAME_BYTES];
};

void request__fill(const struct request *request, const struct session *session,
                   const struct rows *rows, struct request_cells *row);
/*
 * Adds the row that request__fill made. Groups get a share for each origin, as in `code`.
 * `unsplit` is a further cell of the row, whose sum goes with the first share; or NULL.
 */
int request__add_row(const struct request *request, struct rows *rows, struct request_cells *row,
                     struct cell *unsplit);
