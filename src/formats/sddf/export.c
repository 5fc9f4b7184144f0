/* `export sddf`. Definitions are numbered from 1, and each is written before its first use. */
#include "base/idmap.h"
#include "correlate/calls/call_join.h"
#include "formats/exporting.h"
#include "formats/sddf/printer.h"

struct sddf_export {
    struct session *session;
    struct sddf_printer printer;
    struct idmap ids; /* by the address of the session's object */
    VEC(u64) frames, parts;
};

/* Sets `*id`, and returns true if the object has yet to be defined. */
static bool is_new(struct sddf_export *export, const void *object, u64 *id)
{
    u64 *known = object ? idmap__put(&export->ids, (uintptr_t)object) : NULL;
    bool fresh = known && !*known;

    if (object && !known)
        export->printer.err = fail_memory();
    if (fresh)
        *known = export->ids.count;
    *id = known ? *known : 0;
    return fresh;
}

/* For the types whose definitions begin with their id, and refer to nothing else. */
static u64 define(struct sddf_export *export, const struct record_type *type, const void *record)
{
    union {
        u64 id;
        struct task_record task;
        struct file_record file;
        struct frame_record frame;
        struct disk_record disk;
    } copy;
    u64 id;

    if (is_new(export, record, &id)) {
        memcpy(&copy, record, type->size);
        copy.id = id;
        sddf_printer__record(&export->printer, type, &copy);
    }
    return id;
}

static u64 define_stack(struct sddf_export *export, const struct stack *stack)
{
    u64 id;

    if (!is_new(export, stack, &id))
        return id;
    if (vec_reserve(&export->frames, stack->depth + 1)) {
        export->printer.err = -ENOMEM;
        return 0;
    }
    for (size_t i = 0; i < stack->depth; i++)
        export->frames.items[i] = define(export, &frame_type, stack->frames[i]);
    sddf_printer__record(
        &export->printer, &stack_type,
        &(struct stack_record){id, {export->frames.items, stack->depth}, stack->end});
    return id;
}

static u64 define_origin(struct sddf_export *export, u64 stored_id)
{
    const struct origin *origin = session__origin(export->session, stored_id);
    struct origin_record record = {.cause = origin->cause,
                                   .basis = origin->basis,
                                   .atime = origin->atime,
                                   .sampling = origin->sampling};

    if (is_new(export, origin, &record.id)) {
        record.task = define(export, &task_type, origin->task);
        record.stack = define_stack(export, origin->stack);
        record.kernel_stack = define_stack(export, origin->kernel_stack);
        record.file = define(export, &file_type, origin->file);
        sddf_printer__record(&export->printer, &origin_type, &record);
    }
    return record.id;
}

static int write_total(void *context, const struct group_member *member,
                       const struct call_total_record *total)
{
    struct call_total_record copy = *total;
    struct sddf_export *export = context;

    copy.task = define(export, &task_type, member->task);
    copy.stack = define_stack(export, member->stack);
    copy.file = define(export, &file_type, member->file);
    return sddf_printer__record(&export->printer, &call_total_type, &copy);
}

static int write_call(struct sddf_export *export, const struct listed_call *listed)
{
    struct group_member member = call__member(export->session, &listed->record, listed->host);
    struct call_record copy = listed->record;

    copy.call = member.call;
    copy.task = define(export, &task_type, member.task);
    copy.stack = define_stack(export, member.stack);
    copy.file = define(export, &file_type, member.file);
    copy.new_file = define(export, &file_type, session__file(export->session, copy.new_file));
    return sddf_printer__call(&export->printer, &copy, member.task ? member.task->pid : 0,
                              member.file ? member.file->path : "");
}

static int write_calls(struct sddf_export *export, const struct filter *filter)
{
    call_list calls = {0};
    int err = calls__list(export->session, filter, 0, &calls);

    vec_each(call, &calls)
        err = err ? err : write_call(export, call);
    vec_free(&calls);
    return err ? err : calls__each_total(export->session, filter, write_total, export);
}

static int write_request(void *context, const struct request *request)
{
    struct request_record copy = *request->record;
    struct sddf_export *export = context;

    if (vec_reserve(&export->parts, copy.part_origins.count + 1))
        return -ENOMEM;
    for (size_t i = 0; i < copy.part_origins.count; i++)
        export->parts.items[i] = define_origin(export, copy.part_origins.items[i]);
    copy.part_origins.items = export->parts.items;
    copy.disk = define(export, &disk_type, request->disk);
    copy.submitter = define(export, &task_type, session__task(export->session, copy.submitter));
    copy.origin = define_origin(export, copy.origin);
    return sddf_printer__record(&export->printer, &request_type, &copy);
}

struct record_copy {
    struct sddf_printer *printer;
    const struct record_type *type;
};

/* Pauses and the end are one host's, so those of the others are left out. */
static int copy_record(void *context, const void *record, u32 host)
{
    const struct record_copy *copy = context;

    if (host && copy->type == &mark_type)
        return 0;
    return sddf_printer__record(copy->printer, copy->type, record);
}

/* What a reader needs in order to judge the records: their start, their kind and their gaps. */
static int write_context(struct sddf_export *export)
{
    static const char *const facts[] = {"hostname", "devices", "block_tracing"};
    static const struct record_type *const types[] = {&note_type, &tally_type, &mark_type,
                                                      &part_type};
    struct session *session = export->session;
    enum call_detail detail = calls__detail(session);
    s64 start_ns, start_wall_ns;

    reader__start(session__reader(session, 0), &start_ns, &start_wall_ns);
    int err = sddf_printer__record(
        &export->printer, &fact_type,
        &(struct fact_record){.name = SDDF_START_FACT,
                              .number = start_wall_ns - session__zero(session, 0)});

    if (!err && detail != CALL_DETAIL_NONE)
        err = sddf_printer__record(
            &export->printer, &fact_type,
            &(struct fact_record){CALLS_FACT, detail == CALL_DETAIL_TRACE ? "trace" : "summary"});
    for (size_t i = 0; !err && i < ARRAY_SIZE(facts); i++) {
        const struct fact_record *fact = session__fact(session, 0, facts[i]);

        err = fact ? sddf_printer__record(&export->printer, &fact_type, fact) : 0;
    }
    for (size_t i = 0; !err && i < ARRAY_SIZE(types); i++)
        err = session__scan(session, types[i], copy_record,
                            &(struct record_copy){&export->printer, types[i]});
    return err;
}

static int run(const struct export_job *job)
{
    const char *ending = job->path ? strrchr(job->path, '.') : NULL;
    struct sddf_export export = {job->query.session, .ids = IDMAP(u64)};
    const struct filter *filter = &job->query.filter;
    int err = sddf_printer__open(&export.printer, job->stream, ending && !strcmp(ending, ".gz"));

    err = err ? err : write_context(&export);
    /* No call has a device, an operation or a cause. */
    if (!err && !(filter__kinds(filter) & (FILTER_DEVICE | FILTER_REQUEST)))
        err = write_calls(&export, filter);
    err = err ? err : requests__by_time(export.session, filter, write_request, &export);
    idmap__free(&export.ids);
    vec_free(&export.frames);
    vec_free(&export.parts);
    return sddf_printer__close(&export.printer, MIN(err, 0)) ?: export_job__warn_of_losses(job);
}

const struct exporter sddf_exporter = {
    .name = "sddf",
    .help = "calls and requests in Pablo's ASCII SDDF; compressed if FILE ends in .gz",
    .run = run,
};
