#include "platform/memory.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

struct hierarchy {
    const char *mount, *limit, *usage, *reclaimable;
};

static const struct hierarchy version_1 = {"/memory", "memory.limit_in_bytes",
                                           "memory.usage_in_bytes", "\ntotal_inactive_file "};
static const struct hierarchy version_2 = {"", "memory.max", "memory.current", "\ninactive_file "};

/* The number after a label, or 0. */
static u64 read_labelled(const char *folder, const char *name, const char *label)
{
    char text[8192];
    const char *line =
        file__read_text(text, sizeof(text), "%s/%s", folder, name) ? NULL : strstr(text, label);

    return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

/* Any ancestor may hold the limit. In a container, only the last of these folders may exist. */
static u64 left_in(const char *sysfs, const struct hierarchy *hierarchy, char *cgroup)
{
    char folder[PATH_MAX];
    u64 least = ~0ULL;

    for (char *end = cgroup + strlen(cgroup); end; end = strrchr(cgroup, '/')) {
        s64 limit, usage;

        *end = '\0';
        snprintf(folder, sizeof(folder), "%s/fs/cgroup%s%s", sysfs, hierarchy->mount, cgroup);
        if (file__read_number(&limit, "%s/%s", folder, hierarchy->limit) ||
            file__read_number(&usage, "%s/%s", folder, hierarchy->usage))
            continue;
        s64 cache = (s64)read_labelled(folder, "memory.stat", hierarchy->reclaimable);
        s64 left = limit - MAX(usage - cache, 0);

        least = MIN(least, (u64)MAX(left, 0));
    }
    return least;
}

u64 memory__available(const char *sysfs)
{
    u64 least = read_labelled("/proc", "meminfo", "\nMemAvailable:") * 1024;
    char text[8192], *rest = text;

    if (!least)
        least = (u64)sysconf(_SC_AVPHYS_PAGES) * sysconf(_SC_PAGESIZE);
    if (file__read_text(text, sizeof(text), "/proc/self/cgroup"))
        return least;
    for (char *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");

        if (!line || (*controllers && !strstr(controllers, "memory")))
            continue;
        u64 left = left_in(sysfs, *controllers ? &version_1 : &version_2, line);

        least = MIN(least, left);
    }
    return least;
}
