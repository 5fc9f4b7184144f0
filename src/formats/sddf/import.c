/* Makes a result of SDDF: platio's own, or another tool's trace with Pablo's I/O records. */
#include <math.h>
#include <string.h>
#include <zlib.h>

#include "base/log.h"
#include "base/units.h"
#include "formats/formats.h"
#include "formats/sddf/foreign.h"
#include "formats/sddf/parser.h"
#include "formats/sddf/schema.h"
#include "result/writer.h"

#define MAX_BOUND_FIELDS 64
#define MAX_OWN_RECORD_BYTES 512
#define MAX_SECONDS 2e9L
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)

/* What a descriptor's records become. */
struct field_map {
    u64 version;
    const struct record_type *type; /* call_type for a single call; NULL if they are skipped */
    enum call call;
    s16 sources[MAX_BOUND_FIELDS]; /* for each wanted field, its place in the descriptor, or -1 */
};

struct sddf_import {
    struct writer *writer;
    struct idmap bindings; /* by the number of the descriptor */
    struct foreign_trace foreign;
    bool begun, is_own, alone;
    u64 taken, skipped;
};

static s16 place_of(const struct sddf_descriptor *descriptor, const char *name)
{
    for (size_t i = 0; i < descriptor->fields.count; i++) {
        if (!strcmp(descriptor->fields.items[i].name, name))
            return (s16)i;
    }
    return -1;
}

static void bind_fields(struct field_map *binding, const struct sddf_descriptor *descriptor)
{
    const char *name = descriptor->name;
    size_t prefix = strlen(SDDF_OWN_PREFIX);

    *binding = (struct field_map){descriptor->version};
    for (const struct record_type *const *type = sddf_own_types; *type; type++) {
        if (strncmp(name, SDDF_OWN_PREFIX, prefix) != 0 ||
            strcmp(name + prefix, (*type)->name) != 0 || (*type)->field_count > MAX_BOUND_FIELDS ||
            (*type)->size > MAX_OWN_RECORD_BYTES)
            continue;
        binding->type = *type;
        for (size_t i = 0; i < (*type)->field_count; i++)
            binding->sources[i] = place_of(descriptor, (*type)->fields[i].name);
    }
    for (u32 call = 0; call < CALL_COUNT; call++) {
        if (strcmp(name, sddf_call_names[call]) != 0)
            continue;
        for (size_t i = 0; i < SDDF_CALL_FIELDS; i++)
            binding->sources[i] = place_of(descriptor, sddf_call_columns[i].name);
        binding->type = binding->sources[SDDF_SECONDS] < 0 ? NULL : &call_type;
        binding->call = call;
    }
}

static const struct sddf_value *value_of(const struct field_map *binding,
                                         const struct sddf_value *values, size_t field)
{
    static const struct sddf_value absent;

    return binding->sources[field] < 0 ? &absent : &values[binding->sources[field]];
}

static s64 integer_or(const struct sddf_value *value, s64 fallback)
{
    return value->count ? (s64)value->integers[0] : fallback;
}

static int to_ns(const struct sddf_value *value, s64 *ns)
{
    long double seconds = value->count ? value->reals[0] : 0;

    if (!(fabsl(seconds) < MAX_SECONDS))
        return fail(-ERANGE, "%Lg seconds is out of range", seconds);
    *ns = llroundl(seconds * NS_PER_S);
    return 0;
}

/* The top byte of an id belongs to the reader. */
static int check_ids(const u64 *ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (id__host(ids[i]))
            return fail(-ERANGE, "the id %lld is out of range", (s64)ids[i]);
    }
    return 0;
}

static int take_call(struct sddf_import *import, const struct field_map *binding,
                     const struct sddf_value *values)
{
    s64 numbers[SDDF_CALL_FIELDS], duration_ns = 0;
    struct call_record call = {.call = binding->call};
    int err = to_ns(value_of(binding, values, SDDF_SECONDS), &call.time_ns);

    err = err ? err : to_ns(value_of(binding, values, SDDF_DURATION), &duration_ns);
    if (!err && duration_ns < 0)
        err = fail(-ERANGE, "a call has a negative duration");
    for (size_t i = 0; i < SDDF_CALL_FIELDS; i++)
        numbers[i] = integer_or(value_of(binding, values, i), i == SDDF_OFFSET ? -1 : 0);
    call.duration_ns = duration_ns;
    call.offset = MAX(numbers[SDDF_OFFSET], 0);
    call.size = integer_or(value_of(binding, values, SDDF_SIZE), MAX(numbers[SDDF_BYTES], 0));
    call.result = integer_or(value_of(binding, values, SDDF_RESULT), numbers[SDDF_BYTES]);
    if (err)
        return err;
    if (!import->is_own) {
        s32 file = (s32)integer_or(value_of(binding, values, SDDF_FILE), -1);

        call.result = call.call == CALL_OPEN && file < 0 ? -1 : call.result;
        call.flags = (numbers[SDDF_OFFSET] >= 0 ? CALL_HAS_OFFSET : 0) |
                     (binding->sources[SDDF_DURATION] < 0 ? CALL_UNTIMED : 0);
        return foreign_trace__add(&import->foreign, &call, numbers[SDDF_PROCESSOR], file,
                                  value_of(binding, values, SDDF_FILE_NAME)->text);
    }
    call.syscall = numbers[SDDF_SYSCALL];
    call.flags = numbers[SDDF_FLAGS];
    call.task = numbers[SDDF_TASK];
    call.stack = numbers[SDDF_STACK];
    call.file = numbers[SDDF_FILE];
    call.new_file = numbers[SDDF_NEW_FILE];
    call.other_end_ns = numbers[SDDF_OTHER_END];
    call.filled_bytes = numbers[SDDF_FILLED];
    err = check_ids((u64[]){call.task, call.stack, call.file, call.new_file}, 4);
    return err ? err : writer__add(import->writer, &call_type, &call);
}

static int set_field(void *to, const struct field *field, const struct sddf_value *value)
{
    u64 integer = integer_or(value, 0);

    if (field->kind == FIELD_TEXT)
        *(const char **)to = value->text;
    else if (field->kind > FIELD_TEXT)
        *(struct list *)to = (struct list){value->integers, value->count};
    else if (field->kind == FIELD_REAL)
        *(double *)to = value->count ? (double)value->reals[0] : 0;
    else /* both architectures are little-endian */
        memcpy(to, &integer, field->size);
    if (field->kind == FIELD_ID || field->kind == FIELD_IDS)
        return check_ids(value->integers, value->count);
    return 0;
}

/* Times in the file count from 0, so the monotonic clock starts there. */
static int begin(struct sddf_import *import, const struct fact_record *first)
{
    import->begun = true;
    import->is_own = first && first->name && !strcmp(first->name, SDDF_START_FACT);
    return writer__begin(import->writer, 0, import->is_own ? first->number : 0);
}

static int take_own(struct sddf_import *import, const struct field_map *binding,
                    const struct sddf_value *values)
{
    const struct record_type *type = binding->type;
    union {
        struct fact_record fact;
        char bytes[MAX_OWN_RECORD_BYTES];
    } record;
    int err = 0;

    memset(&record, 0, type->size);
    for (size_t i = 0; !err && i < type->field_count; i++)
        err = set_field(record.bytes + type->fields[i].offset, &type->fields[i],
                        value_of(binding, values, i));
    if (!err && !import->begun)
        err = begin(import, type == &fact_type ? &record.fact : NULL);
    if (!err && !import->alone)
        err = fail(-EINVAL, "platio's own SDDF makes one result for each file; import them one at "
                            "a time, and read them together with several -r");
    if (!err && !import->is_own)
        err = fail(-EINVAL, "platio's own records must begin with the fact " SDDF_START_FACT);
    return err ? err : writer__add(import->writer, type, &record);
}

static int take_record(void *context, const struct sddf_descriptor *descriptor,
                       const struct sddf_value *values)
{
    struct sddf_import *import = context;
    struct field_map *binding = idmap__put(&import->bindings, descriptor->number);

    if (!binding)
        return fail_memory();
    if (binding->version != descriptor->version)
        bind_fields(binding, descriptor);
    if (!binding->type) {
        import->skipped++;
        return 0;
    }
    import->taken++;
    if (binding->type != &call_type)
        return take_own(import, binding, values);
    int err = import->begun ? 0 : begin(import, NULL);

    return err ? err : take_call(import, binding, values);
}

static int read_file(struct sddf_import *import, const char *path)
{
    size_t descriptors;

    import->taken = import->skipped = 0;
    int err = sddf__parse(path, take_record, import, &descriptors);

    idmap__free(&import->bindings);
    if (err)
        return err;
    log__info("%s: %s descriptors, %s records", path, units__count(descriptors).text,
              units__count(import->taken + import->skipped).text);
    if (import->skipped)
        log__warn("%s: left out %s records that are neither platio's nor Pablo's I/O records", path,
                  units__count(import->skipped).text);
    return 0;
}

static int run(const struct import_job *job)
{
    struct sddf_import import = {
        job->writer, IDMAP(struct field_map), {job->writer}, .alone = job->path_count == 1};
    int err = 0;

    for (size_t i = 0; !err && i < job->path_count; i++)
        err = read_file(&import, job->paths[i]);
    if (!err && !import.begun)
        err = begin(&import, NULL);
    if (!err && !import.is_own)
        err = foreign_trace__finish(&import.foreign);
    foreign_trace__free(&import.foreign);
    return err;
}

/* Binary SDDF is recognised too, so that it gets its own error. */
static bool recognise(const u8 *head, size_t size)
{
    u8 plain[5] = {0};
    z_stream stream = {
        .next_in = (u8 *)head, .avail_in = size, .next_out = plain, .avail_out = sizeof(plain)};

    memcpy(plain, head, MIN(size, sizeof(plain)));
    if (plain[0] == 0x1f && inflateInit2(&stream, GZIP_WINDOW_BITS) == Z_OK) {
        inflate(&stream, Z_SYNC_FLUSH);
        inflateEnd(&stream);
    }
    return !memcmp(plain, SDDF_MAGIC, sizeof(plain)) || !memcmp(plain, "SDDFB", sizeof(plain));
}

const struct importer sddf_importer = {
    .name = "SDDF",
    .help = "Pablo's ASCII SDDF, plain or gzipped",
    .makes_result = true,
    .recognise = recognise,
    .run = run,
};
