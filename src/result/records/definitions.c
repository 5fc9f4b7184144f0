#include "result/records/definitions.h"

/* clang-format off */
RECORD_TYPE(task,
    FIELD(task, id, ID, ""),
    FIELD(task, pid, UINT, ""),
    FIELD(task, tid, UINT, ""),
    FIELD(task, flags, UINT, ""),
    FIELD(task, process, TEXT, ""),
    FIELD(task, thread, TEXT, ""),
    FIELD(task, cgroup, TEXT, ""),
    FIELD(task, title, TEXT, ""),
    FIELD(task, container, TEXT, ""),
    FIELD(task, pod, TEXT, ""),
    FIELD(task, namespace, TEXT, ""));
RECORD_TYPE(file,
    FIELD(file, id, ID, ""),
    FIELD(file, path, TEXT, ""),
    FIELD(file, device, UINT, ""),
    FIELD(file, flags, UINT, ""),
    FIELD(file, inode, UINT, ""));
RECORD_TYPE(frame,
    FIELD(frame, id, ID, ""),
    FIELD(frame, function, TEXT, ""),
    FIELD(frame, module, TEXT, ""),
    FIELD(frame, address, UINT, ""),
    FIELD(frame, source, TEXT, ""),
    FIELD(frame, line, UINT, ""),
    FIELD(frame, inlined, UINT, ""),
    FIELD(frame, language, UINT, ""));
RECORD_TYPE(stack,
    FIELD(stack, id, ID, ""),
    FIELD(stack, frames, IDS, ""),
    FIELD(stack, end, UINT, ""));
RECORD_TYPE(source,
    FIELD(source, path, TEXT, ""),
    FIELD(source, line, UINT, ""),
    FIELD(source, text, TEXT, ""));
/* clang-format on */
