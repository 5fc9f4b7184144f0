#include "query/definitions.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/pool.h"
#include "query/blame.h"
#include "query/terms.h"

/* Above what a recording can hold: 256 addresses, each with 48 inlined functions. */
#define MAX_STACK_DEPTH 16384

/* Each kind needs only those before it. */
enum kind {
    KIND_TASK,
    KIND_FILE,
    KIND_FRAME,
    KIND_STACK,
    KIND_ORIGIN,
    KIND_SOURCE,
    KIND_COUNT,
};

struct definition_table {
    struct idmap by_id;   /* const void * */
    struct pool contents; /* each distinct thing, without its id */
    VEC(void *) records;  /* the same with their first ids, for the kinds that are records */
    size_t chunks_read[MAX_HOSTS];
    bool current;
};

struct definitions {
    struct session *session;
    pthread_mutex_t lock; /* held while reading */
    int err;
    bool sampled;
    struct definition_table tables[KIND_COUNT];
    struct pool texts, lists;
    VEC(const struct frame_record *) frames; /* of the stack being resolved */
    struct blame blame;
    /* Kept to be resolved again, since what they name may arrive later. */
    struct idmap partial_stacks; /* struct stack_record */
};

struct named_file {
    struct file_record record; /* first, as only this is handed out */
    const char *name, *directory;
};

struct named_frame {
    struct frame_record record; /* first, as only this is handed out */
    char name[];                /* only if has_only_address */
};

static const struct frame_record missing_frame = {.function = "", .module = "", .source = ""};
static const struct origin unknown_origin;

static const void *find(const struct definitions *definitions, enum kind kind, u64 id)
{
    const void *const *slot = id ? idmap__find(&definitions->tables[kind].by_id, id) : NULL;

    return slot ? *slot : NULL;
}

static const void *keep(struct pool *pool, const void *bytes, size_t size)
{
    long number = pool__add(pool, bytes, size);

    return number < 0 ? NULL : pool__get(pool, number, NULL);
}

static int name_object(struct definition_table *table, u64 id, const void *object)
{
    const void **slot = object ? idmap__put(&table->by_id, id) : NULL;

    if (!slot)
        return fail_memory();
    *slot = object;
    return 0;
}

/* From malloc; NULL when out of memory. */
static struct named_file *name_file(struct definitions *definitions, const struct file_record *file)
{
    const struct terms *terms = session__terms(definitions->session);
    const char *name = terms__name(terms, file->path);
    const char *directory =
        keep(&definitions->texts, file->path, path__parent_length(file->path, terms->depth));
    struct named_file *named = NULL;

    if (name != file->path)
        name = pool__text(&definitions->texts, name);
    if (name && directory && (named = malloc(sizeof(*named))))
        *named = (struct named_file){*file, name, directory};
    return named;
}

const char *file__name(const struct file_record *file)
{
    return ((const struct named_file *)file)->name;
}

const char *file__directory(const struct file_record *file)
{
    return ((const struct named_file *)file)->directory;
}

static bool has_only_address(const struct frame_record *frame)
{
    return !*frame->function && *frame->module && frame->address;
}

/* From malloc; NULL when out of memory. */
static struct named_frame *name_frame(const struct frame_record *frame)
{
    char name[NAME_MAX + sizeof("+0xffffffffffffffff")];
    size_t size = has_only_address(frame) ? snprintf(name, sizeof(name), "%.*s+0x%llx", NAME_MAX,
                                                     basename(frame->module), frame->address) +
                                                1
                                          : 0;
    struct named_frame *named = malloc(sizeof(*named) + size);

    if (named) {
        named->record = *frame;
        memcpy(named->name, name, size);
    }
    return named;
}

const char *frame__name(const struct frame_record *frame)
{
    if (frame && *frame->function)
        return frame->function;
    if (!frame || !*frame->module)
        return "unknown";
    return has_only_address(frame) ? ((const struct named_frame *)frame)->name
                                   : basename(frame->module);
}

static void *copy_record(const void *record, size_t size)
{
    void *copy = malloc(size);

    return copy ? memcpy(copy, record, size) : NULL;
}

/*
 * Records are compared as bytes: the reader zeroes their padding, and their texts are pooled here.
 * A task or file belongs to its host, while the same code on two hosts is one frame.
 */
static int take_record(struct definitions *definitions, enum kind kind,
                       const struct record_type *type, const void *record)
{
    struct definition_table *table = &definitions->tables[kind];
    union {
        u64 id;
        struct task_record task;
        struct file_record file;
        struct frame_record frame;
    } copy;
    u64 id = *(const u64 *)record;

    memcpy(&copy, record, type->size);
    copy.id = kind == KIND_FRAME ? 0 : id__host(id);
    for (size_t i = 0; i < type->field_count; i++) {
        const char **text = (void *)((u8 *)&copy + type->fields[i].offset);

        if (type->fields[i].kind == FIELD_TEXT && !(*text = pool__text(&definitions->texts, *text)))
            return -ENOMEM;
    }
    if (vec_reserve(&table->records, table->records.count + 1))
        return -ENOMEM;
    long number = pool__add(&table->contents, &copy, type->size);

    if (number < 0)
        return (int)number;
    if ((size_t)number == table->records.count) {
        copy.id = id;
        table->records.items[table->records.count++] =
            kind == KIND_FILE    ? (void *)name_file(definitions, &copy.file)
            : kind == KIND_FRAME ? name_frame(&copy.frame)
                                 : copy_record(&copy, type->size);
    }
    return name_object(table, id, table->records.items[number]);
}

/* Returns the number of frames whose definitions are missing, or -errno. */
static long resolve_stack(struct definitions *definitions, const struct stack_record *record)
{
    struct definition_table *table = &definitions->tables[KIND_STACK];
    size_t depth = MIN(record->frames.count, MAX_STACK_DEPTH);
    struct stack stack;
    long missing = 0;

    if (vec_reserve(&definitions->frames, depth))
        return -ENOMEM;
    for (size_t i = 0; i < depth; i++) {
        const struct frame_record *frame = find(definitions, KIND_FRAME, record->frames.items[i]);

        definitions->frames.items[i] = frame ? frame : &missing_frame;
        missing += !frame;
    }
    memset(&stack, 0, sizeof(stack));
    stack.frames = keep(&definitions->lists, definitions->frames.items, depth * sizeof(void *));
    stack.depth = depth;
    stack.end = missing || record->end > STACK_UNKNOWN_RUNTIME ? STACK_UNKNOWN_CODE : record->end;
    if (depth < record->frames.count)
        stack.end = STACK_TOO_DEEP;
    if (!stack.frames || blame__choose(&definitions->blame, &stack))
        return -ENOMEM;
    int err = name_object(table, record->id, keep(&table->contents, &stack, sizeof(stack)));

    return err ? err : missing;
}

static int take_stack(struct definitions *definitions, const struct stack_record *record)
{
    long missing = resolve_stack(definitions, record);

    if (missing <= 0) {
        idmap__remove(&definitions->partial_stacks, record->id);
        return (int)missing;
    }
    const u64 *ids =
        keep(&definitions->lists, record->frames.items, record->frames.count * sizeof(u64));
    struct stack_record *copy = ids ? idmap__put(&definitions->partial_stacks, record->id) : NULL;

    if (!copy)
        return -ENOMEM;
    *copy = *record;
    copy->frames.items = ids;
    return 0;
}

static int resolve_origin(struct definitions *definitions, const struct origin_record *record)
{
    struct definition_table *table = &definitions->tables[KIND_ORIGIN];
    struct origin origin = {
        .task = find(definitions, KIND_TASK, record->task),
        .stack = find(definitions, KIND_STACK, record->stack),
        .kernel_stack = find(definitions, KIND_STACK, record->kernel_stack),
        .file = find(definitions, KIND_FILE, record->file),
        .cause = record->cause < CAUSE_COUNT ? record->cause : CAUSE_UNKNOWN,
        .basis = record->basis < BASIS_COUNT ? record->basis : BASIS_UNKNOWN,
        .atime = record->atime != 0,
        .sampling = record->sampling,
    };
    bool known = origin.task || origin.stack || origin.kernel_stack || origin.file ||
                 origin.cause || origin.basis;

    /* A stack that was taken but has not been written yet is not one of those that were left out.
     */
    if (record->stack && !origin.stack)
        origin.sampling = 0;
    definitions->sampled |= origin.sampling != 0;
    return name_object(table, record->id,
                       known ? keep(&table->contents, &origin, sizeof(origin)) : &unknown_origin);
}

/* A source line's id is its path's number in the table's pool, plus 1, and then its line. */
static u64 source_id(long path_number, u32 line)
{
    return (u64)(path_number + 1) << 32 | line;
}

static int take_source(struct definitions *definitions, const struct source_record *record)
{
    struct definition_table *table = &definitions->tables[KIND_SOURCE];
    long path = pool__add(&table->contents, record->path, strlen(record->path));

    if (path < 0)
        return (int)path;
    return name_object(table, source_id(path, record->line),
                       pool__text(&definitions->texts, record->text));
}

static const struct record_type *const types[KIND_COUNT] = {
    &task_type, &file_type, &frame_type, &stack_type, &origin_type, &source_type,
};

static int take(struct definitions *definitions, enum kind kind, const void *record)
{
    switch (kind) {
    case KIND_STACK:
        return take_stack(definitions, record);
    case KIND_ORIGIN:
        return resolve_origin(definitions, record);
    case KIND_SOURCE:
        return take_source(definitions, record);
    default:
        return take_record(definitions, kind, types[kind], record);
    }
}

static int read_new_chunks(struct definitions *definitions, enum kind kind, u32 host,
                           struct cursor *cursor)
{
    struct reader *reader = session__reader(definitions->session, host);
    size_t *chunk = &definitions->tables[kind].chunks_read[host];
    int err = 0;

    /* What an origin names may have arrived or changed since. */
    if (kind == KIND_ORIGIN)
        *chunk = 0;
    for (; !err && *chunk < reader__chunk_count(reader); ++*chunk) {
        const void *records = NULL;

        if (strcmp(reader__chunk(reader, *chunk).type, types[kind]->name) != 0)
            continue;
        long rows = reader__decode(reader, *chunk, types[kind], cursor, &records);

        err = (int)MIN(rows, 0);
        for (long row = 0; !err && row < rows; row++)
            err = take(definitions, kind, (const u8 *)records + row * types[kind]->size);
    }
    return err;
}

static int resolve_partial_stacks(struct definitions *definitions)
{
    const struct stack_record *record;

    idmap_each(record, &definitions->partial_stacks) {
        long status = resolve_stack(definitions, record);

        if (status < 0)
            return (int)status;
    }
    return 0;
}

static void read_kind(struct definitions *definitions, enum kind kind)
{
    if (definitions->tables[kind].current)
        return;
    struct cursor *cursor = cursor__new();
    int err = cursor ? 0 : -ENOMEM;

    for (u32 host = 0; !err && host < session__host_count(definitions->session); host++)
        err = read_new_chunks(definitions, kind, host, cursor);
    cursor__free(cursor);
    if (!err && kind == KIND_STACK)
        err = resolve_partial_stacks(definitions);
    if (err)
        __atomic_store_n(&definitions->err, err, __ATOMIC_RELAXED);
    __atomic_store_n(&definitions->tables[kind].current, true, __ATOMIC_RELEASE);
}

static struct definitions *load(const struct session *session, enum kind kind)
{
    struct definitions *definitions = session__definitions(session);

    if (__atomic_load_n(&definitions->tables[kind].current, __ATOMIC_ACQUIRE))
        return definitions;
    pthread_mutex_lock(&definitions->lock);
    enum kind first = kind == KIND_ORIGIN ? KIND_TASK : kind == KIND_STACK ? KIND_FRAME : kind;

    for (enum kind needed = first; needed <= kind; needed++)
        read_kind(definitions, needed);
    pthread_mutex_unlock(&definitions->lock);
    return definitions;
}

static const void *look_up(const struct session *session, enum kind kind, u64 id)
{
    return id ? find(load(session, kind), kind, id) : NULL;
}

const struct task_record *session__task(const struct session *session, u64 id)
{
    return look_up(session, KIND_TASK, id);
}

const struct file_record *session__file(const struct session *session, u64 id)
{
    return look_up(session, KIND_FILE, id);
}

const struct frame_record *session__frame(const struct session *session, u64 id)
{
    return look_up(session, KIND_FRAME, id);
}

const struct stack *session__stack(const struct session *session, u64 id)
{
    return look_up(session, KIND_STACK, id);
}

const struct origin *session__origin(const struct session *session, u64 id)
{
    const struct origin *origin = look_up(session, KIND_ORIGIN, id);

    return origin ? origin : &unknown_origin;
}

bool session__has_sampled_stacks(const struct session *session)
{
    return load(session, KIND_ORIGIN)->sampled;
}

const char *session__source_line(struct session *session, const char *path, u32 line)
{
    const struct definitions *definitions = load(session, KIND_SOURCE);
    long number =
        path ? pool__find(&definitions->tables[KIND_SOURCE].contents, path, strlen(path)) : -1;

    return number < 0 ? NULL : find(definitions, KIND_SOURCE, source_id(number, line));
}

struct definitions *definitions__new(struct session *session)
{
    struct definitions *definitions = calloc(1, sizeof(*definitions));

    if (!definitions)
        return NULL;
    definitions->session = session;
    pthread_mutex_init(&definitions->lock, NULL);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        definitions->tables[kind].by_id = IDMAP(const void *);
    definitions->partial_stacks = IDMAP(struct stack_record);
    return definitions;
}

void definitions__free(struct definitions *definitions)
{
    if (!definitions)
        return;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        struct definition_table *table = &definitions->tables[kind];

        vec_each(record, &table->records)
            free(*record);
        vec_free(&table->records);
        pool__free(&table->contents);
        idmap__free(&table->by_id);
    }
    pool__free(&definitions->texts);
    pool__free(&definitions->lists);
    vec_free(&definitions->frames);
    idmap__free(&definitions->partial_stacks);
    blame__free(&definitions->blame);
    pthread_mutex_destroy(&definitions->lock);
    free(definitions);
}

void definitions__expire(struct definitions *definitions)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        definitions->tables[kind].current = false;
}

int definitions__status(struct definitions *definitions)
{
    int err = __atomic_load_n(&definitions->err, __ATOMIC_RELAXED);

    return err ? fail(err, "cannot read the result's definitions: %s", strerror(-err)) : 0;
}
