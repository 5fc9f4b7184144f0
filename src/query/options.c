#include "query/options.h"

#include <stdio.h>
#include <string.h>

#include "query/terms.h"
#include "query/wall_clock.h"

static void write_text(FILE *out, const char *option, const char *value)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@%,=";

    if (!value)
        return;
    const char *quote = value[strspn(value, plain)] ? "'" : "";

    fprintf(out, " %s %s", option, quote);
    for (; *value; value++)
        fprintf(out, *value == '\'' ? "'\\''" : "%c", *value);
    fputs(quote, out);
}

static void write_choices(FILE *out, const char *before, u32 bits, const char *const *names)
{
    for (; bits; bits >>= 1, names++) {
        if (bits & 1) {
            fprintf(out, "%s%s", before, *names);
            before = ",";
        }
    }
}

static void write_number(FILE *out, const char *option, u64 value, u64 unset)
{
    if (value != unset)
        fprintf(out, " %s %llu", option, value);
}

/* Never rounded, so that the same rows pass. */
static void write_time(FILE *out, const char *option, s64 value, s64 unset)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    size_t unit = 0;

    if (value == unset)
        return;
    for (; unit + 1 < ARRAY_SIZE(units) && value % 1000 == 0; unit++)
        value /= 1000;
    fprintf(out, " %s %lld%s", option, value, units[unit]);
}

/* Only a clock time can name a moment before collection began. */
static void write_from(FILE *out, struct session *session, s64 from_ns)
{
    struct wall_clock clock = {0};
    s64 wall_ns;

    if (from_ns >= 0)
        write_time(out, "--from", from_ns, -1);
    else if (from_ns != INT64_MIN && !wall_clock__load(&clock, session) &&
             wall_clock__read_first(&clock, from_ns, &wall_ns))
        write_text(out, "--from", wall_time__format(&(struct wall_text){0}, wall_ns));
    wall_clock__free(&clock);
}

static void write_filter(FILE *out, struct session *session, const struct filter *filter)
{
    const struct filter all = FILTER_ALL;

    vec_each(device, &filter->devices)
        write_text(out, "--device", *device);
    write_choices(out, " --op ", filter->ops, op_names);
    write_choices(out, " --cause ", filter->causes, cause_names);
    write_number(out, "--pid", filter->pid, all.pid);
    write_text(out, "--process", filter->process);
    write_text(out, "--cgroup", filter->cgroup);
    write_text(out, "--container", filter->containers.container);
    write_text(out, "--pod", filter->containers.pod);
    write_text(out, "--namespace", filter->containers.namespace);
    write_text(out, "--file", filter->file_glob);
    write_text(out, "--function", filter->function);
    write_time(out, "--slower-than", filter->slower_than_ns, all.slower_than_ns);
    write_time(out, "--faster-than", filter->faster_than_ns, all.faster_than_ns);
    write_number(out, "--min-bytes", filter->min_bytes, all.min_bytes);
    write_number(out, "--max-bytes", filter->max_bytes, all.max_bytes);
    write_from(out, session, filter->from_ns);
    write_time(out, "--to", filter->to_ns, all.to_ns);
    if (filter->with_own)
        fputs(" --with-own", out);
}

char *query__options(const struct query *query)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    for (u32 host = 0; host < session__host_count(query->session); host++)
        write_text(out, "-r", session__path(query->session, host));
    write_filter(out, query->session, &query->filter);
    vec_each(given, &session__terms(query->session)->options)
        write_text(out, given->option, given->value);
    if (!fclose(out))
        return text;
    free(text);
    return NULL;
}
