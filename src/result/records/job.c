#include "result/records/job.h"

RECORD_TYPE(rank_process, FIELD(rank_process, time_ns, TIME, "ns"),
            FIELD(rank_process, rank, UINT, ""), FIELD(rank_process, pid, UINT, ""));

RECORD_TYPE(rank_exit, FIELD(rank_exit, time_ns, TIME, "ns"), FIELD(rank_exit, rank, UINT, ""),
            FIELD(rank_exit, status, INT, ""));
