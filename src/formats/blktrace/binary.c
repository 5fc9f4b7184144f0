/* Reads the files that blktrace writes: records of version 7 or 8, in either byte order. */
#include <endian.h>
#include <stdint.h>
#include <string.h>

#include "formats/blktrace/blktrace.h"

#define LONG_RECORD 64 /* version 8 */
#define CGROUP_ID_SIZE 8

struct layout {
    bool swapped;
    size_t size;
};

static u64 number_at(const u8 *bytes, size_t size, bool swapped)
{
    bool big = (__BYTE_ORDER == __BIG_ENDIAN) != swapped;
    u64 number = 0;

    for (size_t i = 0; i < size; i++)
        number = number << 8 | bytes[big ? i : size - 1 - i];
    return number;
}

static bool has_magic(const u8 *bytes, bool swapped)
{
    return (number_at(bytes, 4, swapped) & ~0xffU) == BLK_MAGIC;
}

bool blk_binary__recognise(const u8 *head, size_t size)
{
    return size >= 4 && (has_magic(head, false) || has_magic(head, true));
}

static struct blk_record decode(const u8 *bytes, struct layout layout)
{
    bool swapped = layout.swapped, is_long = layout.size == LONG_RECORD;

    return (struct blk_record){
        .magic = number_at(bytes, 4, swapped),
        .sequence = number_at(bytes + 4, 4, swapped),
        .time_ns = number_at(bytes + 8, 8, swapped),
        .sector = number_at(bytes + 16, 8, swapped),
        .bytes = number_at(bytes + 24, 4, swapped),
        .action = is_long ? number_at(bytes + 32, 8, swapped) : number_at(bytes + 28, 4, swapped),
        .pid = number_at(bytes + (is_long ? 28 : 32), 4, swapped),
        .device = number_at(bytes + (is_long ? 40 : 36), 4, swapped),
        .cpu = number_at(bytes + (is_long ? 44 : 40), 4, swapped),
        .error = number_at(bytes + (is_long ? 48 : 44), 2, swapped),
        .payload_size = number_at(bytes + (is_long ? 50 : 46), 2, swapped),
    };
}

static bool leads_to_record(FILE *stream, const u8 *first, struct layout layout)
{
    u8 magic[4];

    return !fseek(stream, (long)(layout.size + decode(first, layout).payload_size), SEEK_SET) &&
           fread(magic, sizeof(magic), 1, stream) && has_magic(magic, layout.swapped);
}

/* Some versions of blkparse dump long records under the old magic number. */
static int find_layout(FILE *stream, struct layout *layout)
{
    u8 first[LONG_RECORD] = {0};
    size_t size = fread(first, 1, sizeof(first), stream);

    *layout = (struct layout){!has_magic(first, false), sizeof(struct blk_record)};
    if (size && !blk_binary__recognise(first, size))
        return fail(-EINVAL, "it does not begin with a blktrace record");
    u32 version = number_at(first, 4, layout->swapped) & 0xff;

    if (size && version != 7 && version != 8)
        return fail(-EINVAL, "its records are of version %u; platio reads 7 and 8", version);
    if (version == 8 ||
        (!leads_to_record(stream, first, *layout) &&
         leads_to_record(stream, first, (struct layout){layout->swapped, LONG_RECORD})))
        layout->size = LONG_RECORD;
    rewind(stream);
    return 0;
}

static int take_note(struct blk_trace *trace, const struct blk_record *record, const u8 *payload,
                     size_t size, bool swapped)
{
    if ((record->action & 0xff) == BLK_NOTE_WALL_CLOCK && size == 8) {
        u64 wall_ns =
            number_at(payload, 4, swapped) * NS_PER_S + number_at(payload + 4, 4, swapped);

        trace->wall_offset_ns = (s64)(wall_ns - record->time_ns);
    } else if ((record->action & 0xff) == BLK_NOTE_PROCESS) {
        long task = blk_trace__task(trace, record->pid, NULL);

        if (task < 0)
            return (int)task;
        if (!*trace->tasks.items[task].name)
            memcpy(trace->tasks.items[task].name, payload, MIN(size, BLK_NAME_SIZE - 1));
    }
    return 0;
}

static int take_record(struct blk_trace *trace, const struct blk_record *record, const u8 *payload,
                       bool swapped)
{
    size_t skip = record->action & BLK_HAS_CGROUP ? MIN(record->payload_size, CGROUP_ID_SIZE) : 0;
    size_t size = record->payload_size - skip;

    if (record->action >> BLK_CATEGORY_SHIFT & BLK_IS_NOTE)
        return take_note(trace, record, payload + skip, size, swapped);
    /* Payloads other than notes are big-endian. */
    u32 from = size >= 4 ? number_at(payload + skip, 4, __BYTE_ORDER != __BIG_ENDIAN) : 0;

    return blk_trace__count(trace, record) ?: blk_trace__add(trace, record, NULL, from);
}

int blk_binary__read(struct blk_trace *trace, FILE *stream)
{
    u8 bytes[LONG_RECORD], *payload = malloc(UINT16_MAX);
    struct layout layout;
    int err = payload ? find_layout(stream, &layout) : fail_memory();
    size_t size;

    for (u64 offset = 0; !err && (size = fread(bytes, 1, layout.size, stream));) {
        struct blk_record record =
            size == layout.size ? decode(bytes, layout) : (struct blk_record){0};

        if (size >= 4 && !has_magic(bytes, layout.swapped)) {
            err = fail(-EINVAL, "no record begins here, so the file is damaged");
        } else if (size < layout.size ||
                   fread(payload, 1, record.payload_size, stream) < record.payload_size) {
            trace->cut_files++;
            break;
        } else {
            err = take_record(trace, &record, payload, layout.swapped);
        }
        if (err)
            error__prefix("byte %llu", offset);
        offset += layout.size + record.payload_size;
    }
    free(payload);
    return !err && ferror(stream) ? fail_errno("cannot read it") : err;
}
