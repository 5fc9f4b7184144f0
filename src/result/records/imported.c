#include "result/records/imported.h"

/* clang-format off */
RECORD_TYPE(imported,
    FIELD(imported, since_start_ns, DELTA, "ns"),
    FIELD(imported, duration_ns, UINT, "ns"),
    FIELD(imported, kind, UINT, ""),
    FIELD(imported, name, TEXT, ""),
    FIELD(imported, source, TEXT, ""),
    FIELD(imported, pid, UINT, ""),
    FIELD(imported, tid, UINT, ""),
    FIELD(imported, value, REAL, ""),
    FIELD(imported, increase, REAL, ""));
RECORD_TYPE(import,
    FIELD(import, source, TEXT, ""),
    FIELD(import, digest, UINT, ""));
/* clang-format on */

const char *const imported_kind_names[IMPORTED_KIND_COUNT] = {"interval", "total", "instant"};
