/* A file is a checksum and entries. An entry is a stored_place, and then its frames. */
#include "stacks/saved_places.h"

#include <unistd.h>
#include <zlib.h>

#include "stacks/bytes.h"

/* It changes with the layout of a file, and with the names and lines that an address gets. */
#define CACHE_VERSION 2
#define MOST_BYTES (2 << 20)
#define MD5_BYTES 16

struct stored_place {
    u64 offset, address, start, end, count;
};

/* Then its function, source, name to check and checksum; each text with its NUL. */
struct stored_frame {
    u32 line, check_line, check_column;
    u32 function_bytes, source_bytes, name_bytes, md5_bytes; /* 0 for NULL */
};

static void take(struct bytes *bytes, void *into, size_t size)
{
    struct bytes taken = bytes__take(bytes, size);

    memset(into, 0, size);
    if (!bytes->bad)
        memcpy(into, taken.at, size);
}

static const char *take_text(struct bytes *bytes, u32 size)
{
    struct bytes text = bytes__take(bytes, size);

    bytes->bad |= size && !bytes->bad && text.at[size - 1];
    return size && !bytes->bad ? (const char *)text.at : NULL;
}

/* Returns its offset. */
static u64 take_place(struct bytes *bytes, struct code_place *place)
{
    struct stored_place head;

    take(bytes, &head, sizeof(head));
    bytes->bad |= !head.count || head.count > MAX_INLINED;
    place->address = head.address;
    place->start = head.start;
    place->end = head.end;
    for (place->count = 0; !bytes->bad && place->count < head.count; place->count++) {
        struct code_frame *frame = &place->frames[place->count];
        struct stored_frame stored;

        take(bytes, &stored, sizeof(stored));
        frame->function = take_text(bytes, stored.function_bytes) ?: "";
        frame->source = take_text(bytes, stored.source_bytes);
        frame->line = stored.line;
        frame->check = (struct source_check){NULL, take_text(bytes, stored.name_bytes),
                                             stored.check_line, stored.check_column};
        if (stored.md5_bytes)
            frame->check.md5 = bytes__take(bytes, MD5_BYTES).at;
    }
    return head.offset;
}

static u32 checksum(const struct buffer *entries)
{
    return crc32_z(0, (const u8 *)entries->bytes, entries->size);
}

static bool index_entry(struct saved_places *saved, u64 offset, size_t start)
{
    size_t *slot = idmap__put(&saved->starts, offset);

    if (slot)
        *slot = start;
    return slot;
}

static bool read_entries(struct saved_places *saved, FILE *file, u64 size)
{
    struct buffer *entries = &saved->entries;
    struct code_place place;
    u32 sum;

    if (size > 2 * MOST_BYTES || fread(&sum, sizeof(sum), 1, file) != 1 ||
        !buffer__grow(entries, size))
        return false;
    entries->size = fread(entries->bytes, 1, size, file);
    struct bytes bytes = bytes__of(entries->bytes, entries->size);

    bytes.bad = checksum(entries) != sum;
    while (!bytes.bad && bytes__left(&bytes)) {
        size_t start = entries->size - bytes__left(&bytes);

        if (!index_entry(saved, take_place(&bytes, &place), start))
            return false;
    }
    return !bytes.bad;
}

void saved_places__load(struct saved_places *saved, const struct cache_folder *cache,
                        struct mapped_file *binary)
{
    int fd = cache ? mapped_file__open(binary, PART_UNWIND) : -1;
    char name[NAME_MAX];
    u64 size;

    if (fd < 0)
        return;
    saved->starts = IDMAP(size_t);
    if (cache_folder__name(fd, &binary->status, CACHE_VERSION, name))
        saved->name = strdup(name);
    close(fd);
    FILE *file = saved->name ? cache_folder__read(cache, name, &size) : NULL;

    if (!file)
        return;
    if (!read_entries(saved, file, size)) {
        idmap__free(&saved->starts);
        saved->entries.size = 0;
    }
    fclose(file);
}

bool saved_places__find(const struct saved_places *saved, u64 offset, struct code_place *place)
{
    const size_t *start = saved->name ? idmap__find(&saved->starts, offset) : NULL;

    if (!start)
        return false;
    struct bytes bytes = bytes__of(saved->entries.bytes + *start, saved->entries.size - *start);

    take_place(&bytes, place);
    return true;
}

static u32 text_bytes(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

void saved_places__add(struct saved_places *saved, u64 offset, const struct code_place *place)
{
    struct buffer *entries = &saved->entries;
    size_t start = entries->size;

    /* What was found while memory ran out may lack a part. */
    if (!saved->name || start > MOST_BYTES || idmap__find(&saved->starts, offset) ||
        error__memory_failures())
        return;
    buffer__add(entries,
                (char *)&(struct stored_place){offset, place->address, place->start, place->end,
                                               place->count},
                sizeof(struct stored_place));
    for (const struct code_frame *frame = place->frames; frame < place->frames + place->count;
         frame++) {
        const struct source_check *check = &frame->check;
        struct stored_frame stored = {frame->line,
                                      check->line,
                                      check->column,
                                      text_bytes(frame->function),
                                      text_bytes(frame->source),
                                      text_bytes(check->name),
                                      check->md5 ? MD5_BYTES : 0};

        buffer__add(entries, (char *)&stored, sizeof(stored));
        buffer__add(entries, frame->function, stored.function_bytes);
        buffer__add(entries, frame->source ?: "", stored.source_bytes);
        buffer__add(entries, check->name ?: "", stored.name_bytes);
        buffer__add(entries, check->md5 ? (const char *)check->md5 : "", stored.md5_bytes);
    }
    saved->changed |= !entries->err && index_entry(saved, offset, start);
}

void saved_places__save(struct saved_places *saved, struct cache_folder *cache)
{
    if (saved->changed && !saved->entries.err)
        cache_folder__write(cache, saved->name, &(u32){checksum(&saved->entries)}, sizeof(u32),
                            saved->entries.bytes, saved->entries.size);
    saved->changed = false;
}

void saved_places__free(struct saved_places *saved)
{
    free(saved->name);
    buffer__free(&saved->entries);
    idmap__free(&saved->starts);
}
