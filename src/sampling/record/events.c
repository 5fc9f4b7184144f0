#include "sampling/record/events.h"

#include <perfmon/pfmlib.h>
#include <stdio.h>
#include <string.h>

#include "base/pool.h"
#include "base/suggest.h"

/* pfm_perf_encode_arg_t, whose header brings a second perf_event_attr that clashes with Linux's. */
struct encoded_event {
    struct perf_event_attr *attr;
    char **full_name;
    size_t size;
    int index, cpu, flags, padding;
};

static int start_libpfm(void)
{
    int status = pfm_initialize();

    return status == PFM_SUCCESS ? 0 : fail(-ENOTSUP, "libpfm4: %s", pfm_strerror(status));
}

static int visit_masks(const pfm_event_info_t *event, struct event_name name,
                       event_name_visitor visit, void *context)
{
    char text[EVENT_NAME_BYTES];
    int err = 0;

    for (int i = 0; !err && i < event->nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof(mask)};

        if (pfm_get_event_attr_info(event->idx, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        snprintf(text, sizeof(text), "%s:%s", event->name, mask.name);
        name.name = text;
        name.description = mask.desc;
        err = visit(context, &name);
    }
    return err;
}

static int visit_pmu(const pfm_pmu_info_t *pmu, event_name_visitor visit, void *context)
{
    int err = 0;

    for (int index = pmu->first_event; !err && index != -1; index = pfm_get_event_next(index)) {
        pfm_event_info_t event = {.size = sizeof(event)};

        if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
            continue;
        struct event_name name = {pmu->name, event.name, event.desc};

        err = visit(context, &name);
        err = err ? err : visit_masks(&event, name, visit, context);
    }
    return err;
}

int events__list(event_name_visitor visit, void *context)
{
    int err = start_libpfm();

    for (int number = PFM_PMU_NONE; !err && number < PFM_PMU_MAX; number++) {
        pfm_pmu_info_t pmu = {.size = sizeof(pmu)};

        if (pfm_get_pmu_info(number, &pmu) == PFM_SUCCESS && pmu.is_present &&
            pmu.type != PFM_PMU_TYPE_UNCORE)
            err = visit_pmu(&pmu, visit, context);
    }
    return err;
}

struct search {
    struct suggestion near;
    struct pool names;
};

static int offer_name(void *context, const struct event_name *name)
{
    struct search *search = context;
    size_t known = pool__count(&search->names);
    const char *kept = pool__text(&search->names, name->name);

    if (pool__count(&search->names) > known)
        suggestion__offer(&search->near, kept);
    return 0;
}

static int refuse(const char *name, int status)
{
    const char *after_pmu = strstr(name, "::");
    struct search search = {.near.typed = after_pmu ? after_pmu + 2 : name};
    bool misspelt = status == PFM_ERR_NOTFOUND || status == PFM_ERR_ATTR || status == PFM_ERR_UMASK;

    if (misspelt)
        events__list(offer_name, &search);
    if (status == PFM_ERR_NOTFOUND)
        error__set("no event named '%s' on this CPU%s; 'platio events' lists them", name,
                   suggestion__text(&search.near));
    else
        error__set("event '%s': %s%s; 'platio events' lists the names", name, pfm_strerror(status),
                   suggestion__text(&search.near));
    pool__free(&search.names);
    return -EINVAL;
}

/* The cores' own names for the generic events count too. */
static enum measure measure_of(const struct perf_event_attr *attr, const char *name)
{
    static const struct {
        enum measure measure;
        u32 type;
        u64 config;
        const char *names[3];
    } known[] = {
        {MEASURE_TIME, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
        {MEASURE_TIME, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
        {MEASURE_CYCLES,
         PERF_TYPE_HARDWARE,
         PERF_COUNT_HW_CPU_CYCLES,
         {"UNHALTED_CORE_CYCLES", "CYCLES_NOT_IN_HALT", "CPU_CYCLES"}},
        {MEASURE_INSTRUCTIONS,
         PERF_TYPE_HARDWARE,
         PERF_COUNT_HW_INSTRUCTIONS,
         {"INSTRUCTION_RETIRED", "RETIRED_INSTRUCTIONS", "INST_RETIRED"}},
        {MEASURE_CACHE_MISSES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, {"LLC_MISSES"}},
    };

    for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
        if (attr->type == known[i].type && attr->config == known[i].config)
            return known[i].measure;
        for (size_t j = 0; j < ARRAY_SIZE(known[i].names) && known[i].names[j]; j++) {
            if (!strcmp(name, known[i].names[j]))
                return known[i].measure;
        }
    }
    return MEASURE_OTHER;
}

static int encode(const char *name, struct encoded_event *encoding)
{
    encoding->size = sizeof(*encoding);
    encoding->attr->size = sizeof(*encoding->attr);
    return pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT, encoding);
}

bool event__is_known(const char *name)
{
    return !start_libpfm() &&
           encode(name, &(struct encoded_event){&(struct perf_event_attr){0}}) == PFM_SUCCESS;
}

int event__encode(struct event *event, const char *name)
{
    struct encoded_event encoding = {&event->attr};
    pfm_event_info_t info = {.size = sizeof(info)};
    pfm_pmu_info_t pmu = {.size = sizeof(pmu)};
    int err = start_libpfm();

    if (err)
        return err;
    *event = (struct event){0};
    if (snprintf(event->name, sizeof(event->name), "%s", name) >= (int)sizeof(event->name))
        return fail(-EINVAL, "the name of the event '%.40s...' is too long", name);
    int status = encode(name, &encoding);

    if (status == PFM_SUCCESS)
        status = pfm_get_event_info(encoding.index, PFM_OS_NONE, &info);
    if (status == PFM_SUCCESS)
        status = pfm_get_pmu_info(info.pmu, &pmu);
    if (status != PFM_SUCCESS)
        return refuse(name, status);
    if (pmu.type == PFM_PMU_TYPE_UNCORE)
        return fail(-EINVAL,
                    "the event '%s' belongs to a whole socket, not to any code; "
                    "'platio collect io' records memory and PCIe traffic",
                    name);
    event->attr.size = sizeof(event->attr);
    event->measure = measure_of(&event->attr, info.name);
    return 0;
}

bool event__is_hardware(const struct event *event)
{
    return event->attr.type != PERF_TYPE_SOFTWARE && event->attr.type != PERF_TYPE_TRACEPOINT;
}
