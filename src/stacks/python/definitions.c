#include "stacks/python/definitions.h"

#include "base/buffer.h"

/* An era outlasts any event that is in the ring when it begins. */
#define ERA_BYTES (4 * (size_t)STACK_RING_BYTES)
#define REPLACEMENT_CHARACTER 0xfffd
#define ESCAPED_BYTES 0xdc80 /* these 128 stand for the bytes of a path that were not UTF-8 */

#define EMPTY_ERA ((struct python_era){IDMAP(struct python_code), IDMAP(struct python_stack)})

void python_definitions__init(struct python_definitions *definitions, u64 *era)
{
    *definitions = (struct python_definitions){EMPTY_ERA, EMPTY_ERA, era};
}

static void free_era(struct python_era *era)
{
    struct python_code *code;
    struct python_stack *stack;

    idmap_each(code, &era->codes) {
        free(code->function);
        free(code->source);
        vec_free(&code->table);
    }
    idmap_each(stack, &era->stacks)
        free(stack->frames);
    idmap__free(&era->codes);
    idmap__free(&era->stacks);
}

void python_definitions__free(struct python_definitions *definitions)
{
    free_era(&definitions->present);
    free_era(&definitions->last);
}

static void add_character(struct buffer *text, u32 character)
{
    if (character - ESCAPED_BYTES < 0x80 || character - 1 < 0x7f) {
        buffer__add_char(text, (char)character);
        return;
    }
    if (!character || character - 0xd800 < 0x800 || character > 0x10ffff)
        character = REPLACEMENT_CHARACTER;
    int more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;

    buffer__add_char(text, (char)(0xff80U >> more | character >> 6 * more));
    while (more-- > 0)
        buffer__add_char(text, (char)(0x80 | (character >> 6 * more & 0x3f)));
}

/* As UTF-8; NULL when out of memory. One that did not fit into a part is unknown, which is "". */
static char *decode_text(const struct python_part *part, struct bytes characters)
{
    bool known = part->is_last && (part->width == 1 || part->width == 2 || part->width == 4);
    struct buffer text = {0};

    while (known && bytes__left(&characters) >= part->width)
        add_character(&text, bytes__unsigned(&characters, part->width));
    const char *whole = buffer__text(&text);
    char *copy = text.err ? NULL : strdup(whole);

    buffer__free(&text);
    return copy;
}

/* Several CPUs can send one code at once, so a part that is not the next is a repeat. */
static void add_part(struct python_code *code, const struct python_part *part, struct bytes data)
{
    if (part->kind == PYTHON_NAME && !code->function)
        code->function = decode_text(part, data);
    if (part->kind == PYTHON_FILE && !code->source)
        code->source = decode_text(part, data);
    if (part->kind == PYTHON_TABLE && part->offset == code->table.count && !code->has_whole_table &&
        part->offset < PYTHON_TABLE_PARTS * PYTHON_PART_BYTES &&
        !vec_append(&code->table, data.at, bytes__left(&data))) {
        code->has_table = true;
        code->has_whole_table = part->is_last;
    }
    code->first_line = part->first_line;
    code->first_traceable = part->first_traceable;
}

static void add_code(struct python_definitions *definitions, u64 key, struct bytes payload)
{
    struct bytes header = bytes__take(&payload, sizeof(struct python_part));
    struct python_part part;

    if (header.bad)
        return;
    memcpy(&part, header.at, sizeof(part));
    struct bytes data = bytes__take(&payload, part.size);
    struct python_code *code = data.bad ? NULL : idmap__put(&definitions->present.codes, key);
    struct python_code *earlier = idmap__find(&definitions->last.codes, key);

    if (!code)
        return;
    /* Its first parts may have come in the last era. */
    if (earlier) {
        *code = *earlier;
        idmap__remove(&definitions->last.codes, key);
    }
    add_part(code, &part, data);
}

static void add_stack(struct python_era *era, const struct stack_event *event, struct bytes payload)
{
    size_t count = MIN(bytes__left(&payload) / sizeof(struct python_frame), PYTHON_MAX_FRAMES);

    if (idmap__find(&era->stacks, event->id))
        return;
    struct python_frame *frames = calloc(count + 1, sizeof(*frames));
    struct python_stack *stack = frames ? idmap__put(&era->stacks, event->id) : NULL;

    if (!stack) {
        free(frames);
        return;
    }
    vec__copy(frames, payload.at, count * sizeof(*frames));
    *stack = (struct python_stack){frames, count, event->end};
}

void python_definitions__add(struct python_definitions *definitions,
                             const struct stack_event *event, struct bytes payload)
{
    if (event->kind != STACK_EVENT_PYTHON_CODE && event->kind != STACK_EVENT_PYTHON_STACK)
        return;
    if (definitions->present.bytes > ERA_BYTES) {
        free_era(&definitions->last);
        definitions->last = definitions->present;
        definitions->present = EMPTY_ERA;
        __atomic_fetch_add(definitions->era, 1, __ATOMIC_RELAXED);
    }
    definitions->present.bytes += sizeof(*event) + bytes__left(&payload);
    if (event->kind == STACK_EVENT_PYTHON_CODE)
        add_code(definitions, event->id, payload);
    else
        add_stack(&definitions->present, event, payload);
}

const struct python_code *python_definitions__code(const struct python_definitions *definitions,
                                                   u64 key)
{
    return idmap__find(&definitions->present.codes, key)
               ?: idmap__find(&definitions->last.codes, key);
}

const struct python_stack *python_definitions__stack(const struct python_definitions *definitions,
                                                     u64 key)
{
    return idmap__find(&definitions->present.stacks, key)
               ?: idmap__find(&definitions->last.stacks, key);
}

u32 python_code__line(const struct python_code *code, unsigned minor, s32 offset)
{
    struct python_lines lines = {bytes__of(code->table.items, code->table.count),
                                 code->has_whole_table, code->first_line};

    return python_lines__find(&lines, minor, offset);
}
