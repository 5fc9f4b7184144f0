#include "formats/sddf/foreign.h"

#include <stdio.h>

#include "result/records/core.h"
#include "result/records/definitions.h"
#include "result/writer.h"

#define MAX_HELD_TOTALS 16384
#define MAX_NAMED (1 << 20) /* processors, and also open files */

struct foreign_file {
    u64 id;
    struct call_stream stream;
};

static void *named(struct idmap *map, size_t size, u64 key, const char *what)
{
    map->value_size = size;
    if (map->count >= MAX_NAMED && !idmap__find(map, key)) {
        error__set("more than %d %s", MAX_NAMED, what);
        return NULL;
    }
    return idmap__put(map, key);
}

/* Pablo numbers processors from 0, where a pid of 0 would be unknown. */
static int set_task(struct foreign_trace *trace, struct call_record *call, u32 processor)
{
    u64 *id = named(&trace->tasks, sizeof(*id), processor, "processors");
    char name[32];

    if (!id)
        return -ENOMEM;
    if (!*id) {
        *id = writer__new_id(trace->writer);
        snprintf(name, sizeof(name), "processor %u", processor);
        writer__add(
            trace->writer, &task_type,
            &(struct task_record){*id, processor + 1, processor + 1, TASK_TARGET, name, name});
    }
    call->task = *id;
    return 0;
}

static u64 define_file(struct foreign_trace *trace, const char *path)
{
    struct file_record file = {.id = writer__new_id(trace->writer), .path = path};

    writer__add(trace->writer, &file_type, &file);
    return file.id;
}

static int set_file(struct foreign_trace *trace, struct call_record *call, u32 processor,
                    s32 number, const char *name)
{
    char unnamed[32];

    if (number < 0) {
        call->file = name ? define_file(trace, name) : 0;
        return 0;
    }
    struct foreign_file *file =
        named(&trace->files, sizeof(*file), (u64)processor << 32 | (u32)number, "files");

    if (!file)
        return -ENOMEM;
    if (name || !file->id) {
        snprintf(unnamed, sizeof(unnamed), "[file %d]", number);
        *file = (struct foreign_file){define_file(trace, name ? name : unnamed)};
    }
    call->file = file->id;
    if (call->flags & CALL_HAS_OFFSET && call__bytes(call))
        call->flags |= call_stream__advance(&file->stream, call->offset, call__bytes(call));
    return 0;
}

int foreign_trace__add(struct foreign_trace *trace, struct call_record *call, u32 processor,
                       s32 file, const char *name)
{
    int err = set_task(trace, call, processor);

    err = err ? err : set_file(trace, call, processor, file, name);
    if (!err && trace->totals.counts.count >= MAX_HELD_TOTALS)
        err = call_totals__write(&trace->totals, trace->writer);
    trace->end_ns = MAX(trace->end_ns, call->time_ns + (s64)call->duration_ns);
    err = err ? err : call_totals__add(&trace->totals, call, call__region_shift(call->offset + 1));
    return err ? err : writer__add(trace->writer, &call_type, call);
}

int foreign_trace__finish(struct foreign_trace *trace)
{
    record__text_fact(trace->writer, CALLS_FACT, "trace");
    writer__add(trace->writer, &mark_type,
                &(struct mark_record){trace->end_ns, MARK_END, "the imported trace ends"});
    return call_totals__write(&trace->totals, trace->writer);
}

void foreign_trace__free(struct foreign_trace *trace)
{
    idmap__free(&trace->tasks);
    idmap__free(&trace->files);
    call_totals__free(&trace->totals);
}
