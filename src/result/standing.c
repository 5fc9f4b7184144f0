#include "result/standing.h"

#include "result/records/core.h"
#include "result/records/definitions.h"

/* Of one type. */
#define MOST_ROWS 4096

bool standing__wants(const struct record_type *type)
{
    for (size_t i = record_type__defines(type); i < type->field_count; i++) {
        enum field_kind kind = type->fields[i].kind;

        if (kind == FIELD_TIME || kind == FIELD_ID || kind == FIELD_IDS)
            return type == &note_type;
    }
    return type != &source_type;
}

bool standing__use(struct standing *standing, u64 id)
{
    bool *used = idmap__find(&standing->ids, id);

    if (used)
        *used = true;
    return used;
}

static struct batch *batch_of(struct standing *standing, const struct record_type *type)
{
    vec_each(batch, &standing->batches) {
        if (batch->type == type)
            return batch;
    }
    if (vec_push(&standing->batches, (struct batch){.type = type}))
        return NULL;
    return &standing->batches.items[standing->batches.count - 1];
}

/* Disks come and go. The newest quarter stays, and up to half that are older and still in use. */
static int make_room(struct standing *standing, struct batch *batch)
{
    struct batch kept = {.type = batch->type};
    int err = 0;

    for (u32 row = 0; !err && row < batch->rows; row++) {
        u64 id = batch__ids(batch, 0, row).items[0];
        const bool *used = idmap__find(&standing->ids, id);

        if (batch->rows - row <= MOST_ROWS / 4 || (used && *used && kept.rows < MOST_ROWS / 2))
            err = batch__copy_row(&kept, batch, row);
    }
    for (u32 row = 0; !err && row < batch->rows; row++)
        idmap__remove(&standing->ids, batch__ids(batch, 0, row).items[0]);
    for (u32 row = 0; !err && row < kept.rows; row++)
        err = idmap__put(&standing->ids, batch__ids(&kept, 0, row).items[0]) ? 0 : -ENOMEM;
    batch__free(err ? &kept : batch);
    if (!err)
        *batch = kept;
    return err;
}

static bool stands(const struct batch *batch, u32 row)
{
    struct note_record note;

    if (batch->type != &note_type)
        return true;
    batch__read(batch, row, &note);
    return note.level == NOTE_UNAVAILABLE;
}

int standing__take(struct standing *standing, const struct batch *batch, struct batch *rest)
{
    struct batch *kept = batch_of(standing, batch->type);
    bool defines = record_type__defines(batch->type);
    int err = kept ? 0 : -ENOMEM;

    for (u32 row = 0; !err && row < batch->rows; row++) {
        if (defines && kept->rows == MOST_ROWS)
            err = make_room(standing, kept);
        if (!err && defines && !idmap__put(&standing->ids, batch__ids(batch, 0, row).items[0]))
            err = -ENOMEM;
        if (!err)
            err = batch__copy_row(stands(batch, row) && kept->rows < MOST_ROWS ? kept : rest, batch,
                                  row);
    }
    return err;
}

void standing__free(struct standing *standing)
{
    vec_each(batch, &standing->batches)
        batch__free(batch);
    vec_free(&standing->batches);
    idmap__free(&standing->ids);
}
