#include "sampling/record/cores.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"

/* A core's PMU lists its CPUs in `cpus`; any other has `cpumask`, or nothing. */
static int read_pmu(struct cores *cores, const char *folder, const char *name)
{
    struct core_pmu pmu = {0};
    s64 type;

    if (cpus__read(&pmu.cpus, "%s/%s/cpus", folder, name))
        return 0;
    bool usable = pmu.cpus.count && !file__read_number(&type, "%s/%s/type", folder, name);

    pmu.type = usable ? type : 0;
    int err = usable ? vec_push(&cores->pmus, pmu) : 0;

    if (err || !usable)
        vec_free(&pmu.cpus);
    return err;
}

int cores__read(struct cores *cores, const char *sysfs)
{
    char folder[PATH_MAX];

    *cores = (struct cores){0};
    snprintf(folder, sizeof(folder), "%s/bus/event_source/devices", sysfs);
    int err = cpus__online(sysfs, &cores->online);
    DIR *pmus = opendir(folder);

    if (!pmus)
        return err;
    for (struct dirent *entry; !err && (entry = readdir(pmus));)
        err = read_pmu(cores, folder, entry->d_name);
    closedir(pmus);
    return err;
}

void cores__free(struct cores *cores)
{
    vec_each(pmu, &cores->pmus)
        vec_free(&pmu->cpus);
    vec_free(&cores->pmus);
    vec_free(&cores->online);
}

bool cores__fit(const struct cores *cores, int cpu, struct perf_event_attr *attr)
{
    bool generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;

    if (!cores__are_hybrid(cores))
        return true;
    vec_each(pmu, &cores->pmus) {
        if (pmu->type == attr->type)
            return cpus__has(&pmu->cpus, cpu);
        if (generic && cpus__has(&pmu->cpus, cpu))
            attr->config |= (u64)pmu->type << PERF_PMU_TYPE_SHIFT;
    }
    return true;
}
