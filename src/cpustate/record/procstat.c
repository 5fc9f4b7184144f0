#include "cpustate/record/procstat.h"

#include <ctype.h>
#include <string.h>

#include "platform/cpus.h"

/* `text` follows the "cpu" of a line. */
static int parse_cpu(struct procstat *stat, const char *text, s64 unit_ns)
{
    enum {
        NUMBER,
        USER,
        NICE,
        SYSTEM,
        IDLE,
        IOWAIT,
        FIELDS
    };
    u64 fields[FIELDS];

    for (int i = 0; i < FIELDS; i++) {
        char *end;

        fields[i] = strtoull(text, &end, 10);
        if (end == text)
            return fail(-EPROTO, "/proc/stat has a CPU line with too few numbers");
        text = end;
    }
    if (fields[NUMBER] >= MAX_CPUS)
        return fail(-EPROTO, "/proc/stat names CPU %llu", fields[NUMBER]);
    return vec_push(&stat->cpus, (struct procstat_cpu){fields[NUMBER], fields[IDLE] * unit_ns,
                                                       fields[IOWAIT] * unit_ns});
}

static void parse_count(const char *line, const char *name, s64 *count)
{
    if (!strncmp(line, name, strlen(name)))
        *count = strtoll(line + strlen(name), NULL, 10);
}

int procstat__parse(struct procstat *stat, const char *text, s64 unit_ns)
{
    stat->cpus.count = 0;
    stat->running = stat->blocked = 0;
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (!strncmp(line, "cpu", 3) && isdigit((u8)line[3])) {
            int err = parse_cpu(stat, line + 3, unit_ns);

            if (err)
                return err;
        }
        parse_count(line, "procs_running ", &stat->running);
        parse_count(line, "procs_blocked ", &stat->blocked);
    }
    return stat->cpus.count ? 0 : fail(-EPROTO, "/proc/stat lists no CPU");
}
