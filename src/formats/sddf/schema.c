#include "formats/sddf/schema.h"

#include "result/records/block.h"
#include "result/records/core.h"
#include "result/records/definitions.h"

const struct sddf_call_column sddf_call_columns[SDDF_CALL_FIELDS] = {
    {"double", "Seconds", "when the call began"},
    {"double", "Duration", "seconds in the call"},
    {"int", "Processor Number", "the process id"},
    {"int", "File ID", "the id of a platio file; 0 if unknown"},
    {"long", "Number Bytes", "bytes read or written"},
    {"long", "Offset", "-1 if unknown"},
    {"long", "Size", "bytes asked for"},
    {"long", "Result", "as returned, or minus errno"},
    {"int", "System Call", "see the file's attributes"},
    {"int", "Flags", "as in platio call_total"},
    {"int", "Task ID", "the id of a platio task"},
    {"int", "Stack ID", "the id of a platio stack; 0 if none was taken"},
    {"int", "New File ID", "of a rename or a link"},
    {"long", "Other End", "of a copy: nanoseconds of the call that Duration leaves out"},
    {"long", "Filled Bytes", "that a read brought into the page cache"},
    {"char", "File Name", "the path"},
};

const char *const sddf_call_names[CALL_COUNT] = {
    "Other Call", "Open",     "Close",   "Read",     "Write",  "Seek",  "Flush",
    "Truncate",   "Allocate", "Stat",    "Rename",   "Unlink", "Map",   "Writeback",
    "Lock",       "Getdents", "Access",  "Mkdir",    "Mknod",  "Chmod", "Chown",
    "Utimensat",  "Link",     "Symlink", "Readlink", "Statfs", "Xattr",
};

const struct record_type *const sddf_own_types[] = {
    &fact_type,  &note_type,  &tally_type,      &mark_type, &task_type,   &file_type,
    &frame_type, &stack_type, &call_total_type, &disk_type, &origin_type, &request_type,
    &part_type,  NULL,
};
