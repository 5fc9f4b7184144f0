#include "platform/cpus.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "base/file.h"

#define LIST_BYTES (MAX_CPUS * 5) /* every CPU by itself */

static long parse_number(const char **at)
{
    char *end;

    if (!isdigit((u8)(*at)[0]))
        return -1;
    long number = strtol(*at, &end, 10);

    *at = end;
    return number < MAX_CPUS ? number : -1;
}

/* The kernel's form of a list, such as "0-3,8". */
int cpus__parse(const char *text, struct cpu_list *cpus)
{
    int err = 0;

    *cpus = (struct cpu_list){0};
    for (const char *at = text; *at && !err; at += *at == ',') {
        long first = parse_number(&at), last = first;

        if (*at == '-') {
            at++;
            last = parse_number(&at);
        }
        if (first < 0 || last < first || (cpus->count && first <= cpus->items[cpus->count - 1]))
            err = fail(-EINVAL, "'%s' is not a list of CPUs", text);
        for (long cpu = first; cpu <= last && !err; cpu++)
            err = vec_push(cpus, (int)cpu);
    }
    if (err)
        vec_free(cpus);
    return err;
}

int cpus__read(struct cpu_list *cpus, const char *path_format, ...)
{
    char path[PATH_MAX], text[LIST_BYTES];
    va_list args;

    *cpus = (struct cpu_list){0};
    va_start(args, path_format);
    vsnprintf(path, sizeof(path), path_format, args);
    va_end(args);
    int err = file__read_text(text, sizeof(text), "%s", path);

    return err ? err : cpus__parse(text, cpus);
}

int cpus__online(const char *sysfs, struct cpu_list *cpus)
{
    return cpus__read(cpus, "%s/devices/system/cpu/online", sysfs);
}

bool cpus__has(const struct cpu_list *cpus, int cpu)
{
    vec_each(member, cpus) {
        if (*member == cpu)
            return true;
    }
    return false;
}

int cpus__node(const char *sysfs, int cpu)
{
    struct cpu_list nodes, cpus;
    int found = -1;

    if (cpus__read(&nodes, "%s/devices/system/node/online", sysfs))
        return -1;
    vec_each(node, &nodes) {
        if (!cpus__read(&cpus, "%s/devices/system/node/node%d/cpulist", sysfs, *node) &&
            cpus__has(&cpus, cpu))
            found = *node;
        vec_free(&cpus);
    }
    vec_free(&nodes);
    return found;
}

int cpus__package(const char *sysfs, int cpu)
{
    s64 package;

    if (file__read_number(&package, "%s/devices/system/cpu/cpu%d/topology/physical_package_id",
                          sysfs, cpu))
        return -1;
    return (int)package;
}
