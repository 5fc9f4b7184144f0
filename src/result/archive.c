#include "result/archive.h"

#include "result/records/block.h"
#include "result/records/definitions.h"

#define GENERATION_ROWS 24000
#define GENERATION_BYTES (3 << 20)

/* The definitions whose number grows with time. Each begins with its id. */
static const struct record_type *const types[ARCHIVE_SHELVES] = {
    &origin_type, &task_type, &file_type, &stack_type, &frame_type,
};

static struct generation new_generation(const struct record_type *type)
{
    return (struct generation){.records.type = type, .rows = IDMAP(u32)};
}

static void free_generation(struct generation *generation)
{
    batch__free(&generation->records);
    idmap__free(&generation->rows);
}

void archive__init(struct archive *archive)
{
    for (int i = 0; i < ARCHIVE_SHELVES; i++)
        archive->shelves[i] = (struct shelf){new_generation(types[i]), new_generation(types[i])};
}

void archive__free(struct archive *archive)
{
    for (int i = 0; i < ARCHIVE_SHELVES; i++) {
        free_generation(&archive->shelves[i].young);
        free_generation(&archive->shelves[i].old);
    }
}

int archive__shelf(const struct record_type *type)
{
    for (int i = 0; i < ARCHIVE_SHELVES; i++) {
        if (types[i] == type)
            return i;
    }
    return -1;
}

static int keep_row(struct generation *generation, const struct batch *from, u32 row)
{
    int err = batch__copy_row(&generation->records, from, row);
    u32 *place = err ? NULL : idmap__put(&generation->rows, batch__ids(from, 0, row).items[0]);

    if (!place)
        return fail_memory();
    *place = generation->records.rows - 1;
    return 0;
}

int archive__keep(struct archive *archive, const struct batch *batch)
{
    int err = 0;

    for (u32 row = 0; !err && row < batch->rows; row++)
        err = keep_row(&archive->shelves[archive__shelf(batch->type)].young, batch, row);
    return err;
}

int archive__recall(struct archive *archive, u64 id, struct batch out[ARCHIVE_SHELVES])
{
    for (int i = 0; i < ARCHIVE_SHELVES; i++) {
        struct shelf *shelf = &archive->shelves[i];
        const u32 *young = idmap__find(&shelf->young.rows, id);
        const u32 *row = young ? young : idmap__find(&shelf->old.rows, id);

        if (!row)
            continue;
        out[i].type = types[i];
        int err =
            batch__copy_row(&out[i], young ? &shelf->young.records : &shelf->old.records, *row);

        if (!err && !young)
            err = keep_row(&shelf->young, &shelf->old.records, *row);
        return err ? err : 1;
    }
    return 0;
}

bool archive__age(struct archive *archive)
{
    bool turned = false;

    for (int i = 0; i < ARCHIVE_SHELVES; i++) {
        struct shelf *shelf = &archive->shelves[i];
        const struct batch *young = &shelf->young.records;

        if (young->rows < GENERATION_ROWS && batch__bytes(young) < GENERATION_BYTES)
            continue;
        free_generation(&shelf->old);
        shelf->old = shelf->young;
        shelf->young = new_generation(types[i]);
        __atomic_fetch_add(&shelf->era, 1, __ATOMIC_RELAXED);
        turned = true;
    }
    return turned;
}
