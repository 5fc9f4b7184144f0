#include "cli/input.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/suggest.h"
#include "base/units.h"
#include "cli/names_file.h"
#include "cli/time_bounds.h"
#include "query/blame.h"
#include "result/format.h"

static struct query *query_of(void *settings)
{
    return &((struct input *)settings)->query;
}

static struct filter *filter_of(void *settings)
{
    return &query_of(settings)->filter;
}

static int add_path(void *settings, const char *value)
{
    return vec_push(&((struct input *)settings)->paths, value);
}

static struct terms *terms_of(void *settings)
{
    return &((struct input *)settings)->terms;
}

static int note_term(void *settings, const char *option, const char *value)
{
    if (!*value)
        return fail(-EINVAL, "the value is empty");
    return vec_push(&terms_of(settings)->options, (struct term_option){option, value});
}

static int add_name(void *settings, const char *value)
{
    return note_term(settings, "--name", value) ?: terms__add_name(terms_of(settings), value);
}

static int add_names(void *settings, const char *value)
{
    return note_term(settings, "--names", value) ?: names_file__read(value, terms_of(settings));
}

static int set_depth(void *settings, const char *value)
{
    s64 depth = 0;
    int err = units__parse_integer(value, 1, PATH_MAX, &depth);

    terms_of(settings)->depth = depth;
    return err ? err : note_term(settings, "--depth", value);
}

static int add_skip(void *settings, const char *value)
{
    return note_term(settings, "--skip", value) ?: vec_push(&terms_of(settings)->skip, value);
}

static int add_own(void *settings, const char *value)
{
    return note_term(settings, "--own", value) ?: vec_push(&terms_of(settings)->own, value);
}

/* clang-format off */
#define TERM_OPTIONS \
    {"name", 0, "GLOB=NAME", "show the files that match under one name; repeatable", add_name}, \
    {"names", 0, "FILE", "the same, with one GLOB=NAME a line", add_names}, \
    {"depth", 0, "N", "cut each directory to its first N levels", set_depth}, \
    {"skip", 0, "GLOB", "blame passes over these modules, source paths or functions", add_skip}, \
    {"own", 0, "GLOB", "blame prefers these modules, source paths or functions", add_own}
/* clang-format on */

const struct option_row result_options[] = {
    {"result-dir", 'r', "DIR",
     "the result to read (default: the highest-numbered one here); repeat it to read several "
     "hosts' results as one",
     add_path},
    {"input", 'i', "DIR", NULL, add_path}, /* uProf */
    TERM_OPTIONS,
    {0},
};

const struct option_row term_options[] = {TERM_OPTIONS, {0}};

/* A second value would silently replace the first, where the user may expect both. */
static int set_once(const char **text, const char *value)
{
    if (*text)
        return fail(-EINVAL, "it can be given only once");
    if (!*value)
        return fail(-EINVAL, "the value is empty");
    *text = value;
    return 0;
}

static int add_device(void *settings, const char *value)
{
    return vec_push(&filter_of(settings)->devices, value);
}

static int add_ops(void *settings, const char *value)
{
    return suggest__choices(&filter_of(settings)->ops, value, op_names, OP_COUNT);
}

static int add_causes(void *settings, const char *value)
{
    return suggest__choices(&filter_of(settings)->causes, value, cause_names, CAUSE_COUNT);
}

static int set_pid(void *settings, const char *value)
{
    s64 pid = 0;

    if (filter_of(settings)->pid)
        return fail(-EINVAL, "it can be given only once");
    int err = units__parse_integer(value, 1, INT32_MAX, &pid);

    filter_of(settings)->pid = pid;
    return err;
}

static int set_process(void *settings, const char *value)
{
    return set_once(&filter_of(settings)->process, value);
}

static int set_cgroup(void *settings, const char *value)
{
    return set_once(&filter_of(settings)->cgroup, value);
}

static int set_container(void *settings, const char *value)
{
    return set_once(&filter_of(settings)->containers.container, value);
}

static int set_pod(void *settings, const char *value)
{
    return set_once(&filter_of(settings)->containers.pod, value);
}

static int set_namespace(void *settings, const char *value)
{
    return set_once(&filter_of(settings)->containers.namespace, value);
}

static int set_file(void *settings, const char *value)
{
    return set_once(&filter_of(settings)->file_glob, value);
}

static int set_function(void *settings, const char *value)
{
    return set_once(&filter_of(settings)->function, value);
}

static int check_ranges(const struct filter *filter)
{
    if (filter->slower_than_ns >= filter->faster_than_ns)
        return fail(-EINVAL, "--faster-than must be longer than --slower-than");
    if (filter->min_bytes > filter->max_bytes)
        return fail(-EINVAL, "--max-bytes must be at least --min-bytes");
    if (filter->from_ns >= filter->to_ns)
        return fail(-EINVAL, "--to (%s) must be later than --from (%s)",
                    units__duration(filter->to_ns).text, units__duration(filter->from_ns).text);
    return 0;
}

static int set_slower_than(void *settings, const char *value)
{
    int err = units__parse_duration(value, 0, &filter_of(settings)->slower_than_ns);

    return err ? err : check_ranges(filter_of(settings));
}

static int set_faster_than(void *settings, const char *value)
{
    int err = units__parse_duration(value, 0, &filter_of(settings)->faster_than_ns);

    return err ? err : check_ranges(filter_of(settings));
}

static int set_min_bytes(void *settings, const char *value)
{
    int err = units__parse_size(value, &filter_of(settings)->min_bytes);

    return err ? err : check_ranges(filter_of(settings));
}

static int set_max_bytes(void *settings, const char *value)
{
    int err = units__parse_size(value, &filter_of(settings)->max_bytes);

    return err ? err : check_ranges(filter_of(settings));
}

/* Until it is placed, a bound stands at `widest`, which already makes it a time filter. */
static void set_bound(const char *value, s64 *time_ns, const char **unplaced, s64 widest)
{
    *unplaced = units__parse_duration(value, NS_PER_S, time_ns) ? value : NULL;
    if (*unplaced)
        *time_ns = widest;
}

static int set_from(void *settings, const char *value)
{
    struct input *input = settings;

    set_bound(value, &input->query.filter.from_ns, &input->from, INT64_MIN + 1);
    return check_ranges(&input->query.filter);
}

static int set_to(void *settings, const char *value)
{
    struct input *input = settings;

    set_bound(value, &input->query.filter.to_ns, &input->to, INT64_MAX - 1);
    return check_ranges(&input->query.filter);
}

static int set_with_own(void *settings, const char *value UNUSED)
{
    filter_of(settings)->with_own = true;
    return 0;
}

const struct option_row filter_options[] = {
    {"device", 0, "DEV", "only this device and what lies beneath it; repeatable", add_device},
    {"op", 0, "OPS", "only these of read, write, discard, flush, metadata, other", add_ops},
    {"cause", 0, "CAUSES",
     "only these of direct, cache-miss, readahead, fault, writeback, sync, journal, metadata, "
     "swap, unknown",
     add_causes},
    {"pid", 0, "PID", "only this process", set_pid},
    {"process", 0, "NAME", "only processes of this name", set_process},
    {"cgroup", 0, "CGROUP", "only this cgroup and those inside it", set_cgroup},
    {"container", 0, "GLOB", "only containers of this name, or with this id", set_container},
    {"pod", 0, "GLOB", "only Kubernetes pods of this name, such as 'web-*'", set_pod},
    {"namespace", 0, "GLOB", "only pods in this namespace", set_namespace},
    {"file", 0, "GLOB", "only files that match, such as '*.db'", set_file},
    {"function", 0, "NAME", "only stacks that hold this function", set_function},
    {"slower-than", 0, "TIME", "only what took at least this long, such as 5ms", set_slower_than},
    {"faster-than", 0, "TIME", "only what took less than this", set_faster_than},
    {"min-bytes", 0, "SIZE", "only requests of at least this size, such as 64k", set_min_bytes},
    {"max-bytes", 0, "SIZE", "only requests of at most this size", set_max_bytes},
    {"from", 0, "WHEN",
     "start at a time, such as 2s, 13:44:00 or ISO 8601, or at the mark with this text", set_from},
    {"to", 0, "WHEN", "end at a time or a mark", set_to},
    {"with-own", 0, NULL, "include platio's own I/O", set_with_own},
    {0},
};

static int set_columns(void *settings, const char *value)
{
    query_of(settings)->only_columns = true;
    return set_once(&query_of(settings)->columns, value);
}

static int set_group_by(void *settings, const char *value)
{
    return set_once(&query_of(settings)->group_by, value);
}

static int set_sort(void *settings, const char *value)
{
    return set_once(&query_of(settings)->sort, value);
}

static int set_limit(void *settings, const char *value)
{
    s64 limit = 0;
    int err = units__parse_integer(value, 0, INT64_MAX, &limit);

    query_of(settings)->limit = limit;
    query_of(settings)->has_limit = true;
    return err;
}

int input__set_interval(void *settings, const char *value)
{
    int err = units__parse_duration(value, 0, &query_of(settings)->interval_ns);

    return !err && !query_of(settings)->interval_ns ? fail(-EINVAL, "it cannot be 0") : err;
}

const struct option_row query_options[] = {
    {"columns", 0, "COLUMNS", "show A,B; or the usual ones and +A,B; or all", set_columns},
    {"group-by", 0, "COLUMNS", "one row for each value of A,B, with totals", set_group_by},
    {"sort", 0, "COLUMNS",
     "order by A,B: quantities descend, unless written +A; -A reverses others", set_sort},
    {"limit", 0, "N", "the first N rows; 0 for all", set_limit},
    {"interval", 0, "TIME", "the step of the timeline, such as 100ms", input__set_interval},
    {0},
};

int input__place(struct input *input)
{
    struct query *query = &input->query;
    struct filter *filter = &query->filter;
    int err = 0;

    for (u32 host = 0; host < session__host_count(query->session); host++) {
        if (!reader__is_public(session__reader(query->session, host)))
            output__keep_private();
    }
    filter->kept_from_ns = session__begin(query->session);
    if (input->from)
        err =
            time_bound__place(query->session, input->from, BOUND_FROM, INT64_MIN, &filter->from_ns);
    if (!err && input->to)
        err =
            time_bound__place(query->session, input->to, BOUND_TO, filter->from_ns, &filter->to_ns);
    if (!err)
        err = check_ranges(filter);
    return err ? err : filter__check(filter, query->session);
}

int input__open(struct input *input)
{
    const struct terms *terms = &input->terms;

    blame__set_globs(terms->skip.items, terms->skip.count, terms->own.items, terms->own.count);
    int err = session__open(input->paths.items, input->paths.count, &input->query.session);

    if (err)
        return err;
    session__set_terms(input->query.session, terms);
    return input__place(input);
}

int input__check_output(const struct input *input, const char *path)
{
    const struct session *session = input->query.session;
    const char *ending = path ? strrchr(path, '.') : NULL;
    char folder_path[PATH_MAX];
    struct stat folder;

    if (!session || !ending || strcmp(ending, SEGMENT_SUFFIX) != 0)
        return 0;
    snprintf(folder_path, sizeof(folder_path), "%.*s.", (int)(basename(path) - path), path);
    long host = stat(folder_path, &folder) ? -1 : session__host_at(session, &folder);

    if (host < 0)
        return 0;
    return fail(-EINVAL,
                "cannot write %s: the " SEGMENT_SUFFIX
                " files of %s are the result that is being read",
                path, session__path(session, host));
}

int input__open_output(const struct input *input, struct output *output, const char *path)
{
    return input__check_output(input, path) ?: output__open(output, path);
}

void input__close(struct input *input)
{
    session__close(input->query.session);
    terms__free(&input->terms);
    vec_free(&input->paths);
    vec_free(&input->query.filter.devices);
    *input = INPUT_INIT;
}
