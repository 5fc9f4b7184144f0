/*
 * Who has a file open for writing: the last clue to data whose dirtier was not seen. /proc is read
 * once, a little at each tick, and only after such data has gone out. No file is touched.
 */
#pragma once

#include <dirent.h>

#include "base/idmap.h"
#include "diskio/record/events.h"
#include "platform/processes.h"

struct writer;

struct open_file {
    u64 inode, mount;
    size_t process; /* its place in `processes` */
};

struct wanted_file {
    u64 id, inode;
    u32 device;
};

/* A zeroed one is ready. */
struct holders {
    VEC(struct wanted_file) wanted;
    struct process_list processes;
    VEC(struct open_file) open_files; /* by inode, once `listed` */
    size_t next_process;
    DIR *descriptors; /* of that process */
    s64 began_ns;
    bool listed, over;
};

/* Takes any origin. */
void holders__want(struct holders *holders, const struct origin_event *event);
/* Goes on for a moment, and writes a holder_record for each wanted file that it can. */
void holders__tick(struct holders *holders, struct writer *writer);
void holders__free(struct holders *holders);
