/* A gzipped profile.proto, as pprof reads it. */
#include <zlib.h>

#include "formats/profile.h"
#include "formats/proto.h"
#include "query/interval.h"

#define GZIP_WINDOW (15 + 16)

/* clang-format off */
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
       PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD_TYPE, PROFILE_PERIOD,
       PROFILE_DEFAULT_TYPE = 14 };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum { MAPPING_ID = 1, MAPPING_LIMIT = 3, MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7,
       MAPPING_HAS_INLINE_FRAMES = 10 };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };
/* clang-format on */

/* Repeated fields may be interleaved, so each thing is defined in `out` when it is first used. */
struct pprof {
    struct buffer out;
    struct buffer sample, location; /* under way while other things are defined */
    struct pool strings, mappings, functions, locations;
    int err;
};

/* Counts from 1. */
static u64 id_of(struct pprof *pprof, struct pool *pool, const void *key, size_t size, bool *is_new)
{
    size_t known = pool__count(pool);
    long number = pool__add(pool, key, size);

    pprof->err = number < 0 ? -ENOMEM : pprof->err;
    *is_new = number >= 0 && (size_t)number == known;
    return number < 0 ? 1 : number + 1;
}

static u64 string_of(struct pprof *pprof, const char *text)
{
    bool is_new;
    u64 id = id_of(pprof, &pprof->strings, text, strlen(text), &is_new);

    if (is_new)
        proto__text(&pprof->out, PROFILE_STRING, text);
    return id - 1;
}

/* Each says that it is fully named, or pprof would look for the binary. */
static u64 mapping_of(struct pprof *pprof, const char *module)
{
    u64 file = string_of(pprof, module);
    bool is_new;
    u64 id = id_of(pprof, &pprof->mappings, &file, sizeof(file), &is_new);

    if (!is_new)
        return id;
    size_t start = proto__begin(&pprof->out, PROFILE_MAPPING);

    proto__number(&pprof->out, MAPPING_ID, id);
    proto__number(&pprof->out, MAPPING_LIMIT, INT64_MAX);
    proto__number(&pprof->out, MAPPING_FILE, file);
    for (u32 field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
        proto__number(&pprof->out, field, 1);
    proto__end(&pprof->out, start);
    return id;
}

static u64 function_of(struct pprof *pprof, const char *name, const char *source)
{
    u64 key[2] = {string_of(pprof, name)};
    bool is_new;

    key[1] = string_of(pprof, source);
    u64 id = id_of(pprof, &pprof->functions, key, sizeof(key), &is_new);

    if (!is_new)
        return id;
    size_t start = proto__begin(&pprof->out, PROFILE_FUNCTION);

    proto__number(&pprof->out, FUNCTION_ID, id);
    proto__number(&pprof->out, FUNCTION_NAME, key[0]);
    proto__number(&pprof->out, FUNCTION_FILE, key[1]);
    proto__end(&pprof->out, start);
    return id;
}

/* The frames are those of one address: inlined functions, and then the one that holds them. */
static u64 location_of(struct pprof *pprof, const struct frame_record *const *frames, size_t count)
{
    struct buffer *location = buffer__reset(&pprof->location);
    bool is_new;

    if (*frames[0]->module)
        proto__number(location, LOCATION_MAPPING, mapping_of(pprof, frames[0]->module));
    proto__number(location, LOCATION_ADDRESS, frames[0]->address);
    for (size_t i = 0; i < count; i++) {
        size_t start = proto__begin(location, LOCATION_LINE);

        proto__number(location, LINE_FUNCTION,
                      function_of(pprof, frame__name(frames[i]), frames[i]->source));
        proto__number(location, LINE_NUMBER, frames[i]->line);
        proto__end(location, start);
    }
    u64 id = id_of(pprof, &pprof->locations, buffer__text(location), location->size, &is_new);

    if (is_new) {
        size_t start = proto__begin(&pprof->out, PROFILE_LOCATION);

        proto__number(&pprof->out, LOCATION_ID, id);
        buffer__add(&pprof->out, buffer__text(location), location->size);
        proto__end(&pprof->out, start);
    }
    return id;
}

static void add_stack(struct pprof *pprof, const struct stack *stack)
{
    for (size_t first = 0, i = 0; stack && i < stack->depth; i++) {
        if (stack->frames[i]->inlined && i + 1 < stack->depth)
            continue;
        proto__varint(&pprof->sample, location_of(pprof, stack->frames + first, i + 1 - first));
        first = i + 1;
    }
}

static void add_label(struct pprof *pprof, const char *key, const char *text)
{
    size_t start = proto__begin(&pprof->sample, SAMPLE_LABEL);

    proto__number(&pprof->sample, LABEL_KEY, string_of(pprof, key));
    proto__number(&pprof->sample, LABEL_TEXT, string_of(pprof, text));
    proto__end(&pprof->sample, start);
}

static void add_labels(struct pprof *pprof, const struct weighted_stacks *stacks, size_t row)
{
    static const char *const columns[] = {"host", "pid",       "process", "container",
                                          "pod",  "namespace", "file",    "device",
                                          "op",   "cause",     "kind"};
    const struct frame_record *site = stack__site(weighted_stacks__stack(stacks, row, "stack"));

    for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
        struct cell cell = table__cell(&stacks->table, row, columns[i]);
        char number[24];

        if (cell.kind == CELL_NULL)
            continue;
        /* As text, since pprof would scale a pid like a quantity. */
        snprintf(number, sizeof(number), "%lld", cell.number);
        add_label(pprof, columns[i], cell.kind == CELL_TEXT ? cell.text : number);
    }
    if (site && *frame__language(site))
        add_label(pprof, "language", frame__language(site));
}

static void add_sample(struct pprof *pprof, const struct weighted_stacks *stacks, size_t row)
{
    struct buffer *sample = buffer__reset(&pprof->sample);
    struct stack_gap gap = weighted_stacks__gap(stacks, row);
    const struct frame_record missing = {.function = gap.text, .module = "", .source = ""};
    size_t start = proto__begin(sample, SAMPLE_VALUES);
    u64 any = 0;

    for (size_t weight = 0; weight < stacks->weight_count; weight++) {
        any |= weighted_stacks__value(stacks, row, weight);
        proto__varint(sample, weighted_stacks__value(stacks, row, weight));
    }
    proto__end(sample, start);
    if (!any)
        return;
    start = proto__begin(sample, SAMPLE_LOCATIONS);
    add_stack(pprof, weighted_stacks__stack(stacks, row, "kernel_stack"));
    add_stack(pprof, weighted_stacks__stack(stacks, row, "stack"));
    if (*gap.text)
        proto__varint(sample, location_of(pprof, (const struct frame_record *[]){&missing}, 1));
    proto__end(sample, start);
    add_labels(pprof, stacks, row);

    start = proto__begin(&pprof->out, PROFILE_SAMPLE);
    buffer__add(&pprof->out, buffer__text(sample), sample->size);
    proto__end(&pprof->out, start);
}

static void add_type(struct pprof *pprof, u32 field, const struct weight *weight)
{
    u64 name = string_of(pprof, weight->name), unit = string_of(pprof, weight->unit);
    size_t start = proto__begin(&pprof->out, field);

    proto__number(&pprof->out, TYPE_NAME, name);
    proto__number(&pprof->out, TYPE_UNIT, unit);
    proto__end(&pprof->out, start);
}

static void add_header(struct pprof *pprof, const struct weighted_stacks *stacks,
                       const struct export_job *job)
{
    const struct interval *interval = job->interval;
    struct buffer *out = &pprof->out;
    s64 start_ns, wall_ns;

    string_of(pprof, "");
    for (size_t i = 0; i < stacks->weight_count; i++)
        add_type(pprof, PROFILE_SAMPLE_TYPE, &stacks->weights[i]);
    proto__number(out, PROFILE_DEFAULT_TYPE,
                  string_of(pprof, stacks->weights[stacks->chosen].name));
    reader__start(session__reader(job->query.session, 0), &start_ns, &wall_ns);
    proto__number(out, PROFILE_TIME, interval ? interval->from_wall_ns : wall_ns);
    proto__number(out, PROFILE_DURATION,
                  interval ? interval->to_ns - interval->from_ns
                           : session__duration(job->query.session));
    /* Continuous profilers name a kind of profile by this too. */
    if (interval) {
        add_type(pprof, PROFILE_PERIOD_TYPE, &(struct weight){"requests", .unit = "count"});
        proto__number(out, PROFILE_PERIOD, 1);
    }
    /* pprof takes the first mapping for the program. */
    const struct frame_record *site = stack__site(weighted_stacks__stack(stacks, 0, "stack"));

    if (site && *site->module)
        mapping_of(pprof, site->module);
}

static int write_gzipped(const struct buffer *plain, FILE *stream)
{
    z_stream zip = {.next_in = (Bytef *)plain->bytes, .avail_in = plain->size};
    u8 block[16384];
    int status = Z_OK, err = 0;

    if (plain->size > INT32_MAX)
        return fail(-EFBIG, "the profile is larger than a protocol buffer can be; use a filter");
    if (deflateInit2(&zip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY))
        return fail_memory();
    while (!err && status == Z_OK) {
        zip.next_out = block;
        zip.avail_out = sizeof(block);
        status = deflate(&zip, Z_FINISH);
        size_t size = sizeof(block) - zip.avail_out;

        if (fwrite(block, 1, size, stream) != size)
            err = fail_errno("cannot write the profile");
    }
    deflateEnd(&zip);
    return err || status == Z_STREAM_END ? err : fail(-EIO, "cannot compress the profile");
}

static int export_pprof(const struct export_job *job)
{
    struct weighted_stacks stacks;
    struct pprof pprof = {0};
    int err = weighted_stacks__load(&stacks, job);

    if (!err)
        add_header(&pprof, &stacks, job);
    for (size_t row = 0; !err && row < stacks.table.row_count; row++)
        add_sample(&pprof, &stacks, row);
    if (!err && (pprof.err || pprof.out.err || pprof.sample.err || pprof.location.err))
        err = fail_memory();
    err = err ? err : write_gzipped(&pprof.out, job->stream);
    buffer__free(&pprof.out);
    buffer__free(&pprof.sample);
    buffer__free(&pprof.location);
    pool__free(&pprof.strings);
    pool__free(&pprof.mappings);
    pool__free(&pprof.functions);
    pool__free(&pprof.locations);
    weighted_stacks__free(&stacks);
    return err;
}

const struct exporter pprof_exporter = {
    .name = "pprof",
    .help = "stacks with lines and labels, for pprof and continuous profilers",
    .binary = true,
    .takes = TAKES_METRIC,
    .run = export_pprof,
};
