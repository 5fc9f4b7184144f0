#include "pcie/record/pmu.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"

static bool in_family(const char *name, const char *family, int base, int *number)
{
    size_t length = strlen(family);
    char *end;

    *number = 0;
    if (strncmp(name, family, length) != 0 || strlen(name) >= PMU_NAME_BYTES)
        return false;
    if (!name[length])
        return true;
    if (name[length] != '_' || !isxdigit((u8)name[length + 1]))
        return false;
    *number = (int)strtol(name + length + 1, &end, base);
    return !*end;
}

static int add_pmu(const char *sysfs, const char *name, int number, struct pmu_list *pmus)
{
    struct pmu pmu = {.number = number};
    s64 type;

    snprintf(pmu.name, sizeof(pmu.name), "%.*s", PMU_NAME_BYTES - 1, name);
    int err = file__read_number(&type, PMU_DIR "/type", sysfs, name);

    if (err)
        return err;
    pmu.type = type;
    err = cpus__read(&pmu.cpus, PMU_DIR "/cpumask", sysfs, name);
    if (!err)
        err = vec_push(pmus, pmu);
    if (err)
        vec_free(&pmu.cpus);
    return err;
}

static int by_number(const void *a, const void *b)
{
    return COMPARE(((const struct pmu *)a)->number, ((const struct pmu *)b)->number);
}

int pmus__list(const char *sysfs, const char *family, int base, struct pmu_list *pmus)
{
    char path[PATH_MAX];
    int err = 0, number;

    snprintf(path, sizeof(path), PMU_DIR, sysfs, "");
    DIR *dir = opendir(path);

    if (!dir)
        return errno == ENOENT ? 0 : fail_errno("cannot list %s", path);
    for (const struct dirent *entry; !err && (entry = readdir(dir));)
        if (in_family(entry->d_name, family, base, &number))
            err = add_pmu(sysfs, entry->d_name, number, pmus);
    closedir(dir);
    vec_sort(pmus, by_number);
    return err;
}

void pmus__free(struct pmu_list *pmus)
{
    vec_each(pmu, pmus)
        vec_free(&pmu->cpus);
    vec_free(pmus);
}

/* A format reads "config:0-7,32-37". The value fills its ranges from the lowest bit upward. */
static int place_bits(char *format, u64 value, u64 *config)
{
    static const char *const words[CONFIG_WORDS] = {"config", "config1", "config2"};
    const char *word_name = strsep(&format, ":");
    size_t word = 0;
    u64 mask = 0;

    while (word < CONFIG_WORDS && strcmp(word_name, words[word]) != 0)
        word++;
    if (word == CONFIG_WORDS || !format)
        return fail(-EPROTO, "its format is not understood");
    for (const char *range; (range = strsep(&format, ","));) {
        char *end;
        unsigned long low = strtoul(range, &end, 10);
        unsigned long high = *end == '-' ? strtoul(end + 1, &end, 10) : low;

        if (end == range || *end || low > high || high > 63)
            return fail(-EPROTO, "its format is not understood");
        mask |= (~0ULL >> (63 - high)) & (~0ULL << low);
    }
    for (; mask; mask &= mask - 1, value >>= 1)
        if (value & 1)
            config[word] |= mask & -mask;
    /* The kernel would drop the extra bits, and count something else. */
    return value ? fail(-ERANGE, "the value does not fit its bits") : 0;
}

int pmu__encode(const char *sysfs, const struct pmu *pmu, const char *terms, u64 *config)
{
    char copy[256], format[128], *rest = copy;

    snprintf(copy, sizeof(copy), "%s", terms);
    for (char *value; (value = strsep(&rest, ","));) {
        const char *field = strsep(&value, "=");
        int err =
            file__read_text(format, sizeof(format), PMU_DIR "/format/%s", sysfs, pmu->name, field);

        if (!err)
            err = place_bits(format, value ? strtoull(value, NULL, 0) : 1, config);
        if (err)
            return fail_within(-EPROTO, "cannot set '%s' of %s", field, pmu->name);
    }
    return 0;
}

int pmu__encode_named(const char *sysfs, const struct pmu *pmu, const char *name, u64 *config)
{
    char path[PATH_MAX], terms[256];
    const struct dirent *entry = NULL;

    snprintf(path, sizeof(path), PMU_DIR "/events", sysfs, pmu->name);
    DIR *dir = opendir(path);

    while (dir && (entry = readdir(dir)) && strcasecmp(entry->d_name, name) != 0)
        continue;
    int err = entry ? file__read_text(terms, sizeof(terms), "%s/%s", path, entry->d_name)
                    : fail(-ENOENT, "%s has no event %s", pmu->name, name);

    if (dir)
        closedir(dir);
    return err ? err : pmu__encode(sysfs, pmu, terms, config);
}
