#include "stacks/golang.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2
#define FLAGS_AT_1_18 37
#define FLAGS_AT_1_20 41
#define PCDATA_INLINED 2
#define FUNCDATA_INLINED 3

/* Offsets in the runtime's struct _func. */
enum {
    FUNCTION_NAME = 4,
    FUNCTION_SP = 16,
    FUNCTION_FILE = 20,
    FUNCTION_LINE = 24,
    FUNCTION_PCDATA_COUNT = 28,
    FUNCTION_UNIT = 32,
};

struct function {
    u64 start, end;
    struct bytes fields;
};

/* Steps through a list of (change of value, length of code) pairs. */
struct values {
    struct bytes bytes;
    u64 start, end;
    u32 value;
};

static u32 word_at(struct bytes bytes, u64 offset)
{
    bytes = bytes__from(bytes, offset);
    return bytes__unsigned(&bytes, 4);
}

bool golang__open(struct golang *go, Elf *elf)
{
    u64 address = 0;
    struct bytes table = object__section(elf, ".gopclntab", &address);

    if (!bytes__left(&table))
        table = object__section(elf, ".data.rel.ro.gopclntab", &address);
    struct bytes header = table;
    u32 magic = bytes__unsigned(&header, 4);

    *go = (struct golang){.flags_at = magic == MAGIC_1_18 ? FLAGS_AT_1_18 : FLAGS_AT_1_20,
                          .address = address};
    go->quantum = bytes__unsigned(&header, 4) >> 16;
    go->count = bytes__unsigned(&header, 8);
    bytes__take(&header, 8);
    go->text = bytes__unsigned(&header, 8);
    go->names = bytes__from(table, bytes__unsigned(&header, 8));
    go->units = bytes__from(table, bytes__unsigned(&header, 8));
    go->files = bytes__from(table, bytes__unsigned(&header, 8));
    go->values = bytes__from(table, bytes__unsigned(&header, 8));
    go->functions = bytes__from(table, bytes__unsigned(&header, 8));
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || header.bad || !go->quantum ||
        go->count >= bytes__left(&go->functions) / 8)
        return false;
    /* Where the header leaves it out, Go's code starts .text, unless C code was linked in first. */
    if (!go->text && !object__section_size(elf, ".eh_frame"))
        object__section(elf, ".text", &go->text);
    return go->text;
}

static u64 pointer_at(struct bytes bytes, u64 index)
{
    bytes = bytes__from(bytes, index * sizeof(u64));
    return bytes__unsigned(&bytes, sizeof(u64));
}

/* The runtime's struct moduledata starts with the address of the table, and has that of the data.
 */
void golang__open_inlined(struct golang *go, Elf *elf)
{
    static const char *const holders[] = {".noptrdata", ".go.module"};
    const u64 text_word = 22, data_word = go->flags_at == FLAGS_AT_1_18 ? 38 : 40;
    u64 address;

    for (size_t i = 0; i < ARRAY_SIZE(holders); i++)
        for (struct bytes at = object__section(elf, holders[i], &address); bytes__left(&at);
             bytes__take(&at, sizeof(u64)))
            if (pointer_at(at, 0) == go->address && pointer_at(at, text_word) == go->text)
                go->function_data = object__bytes_at(elf, pointer_at(at, data_word));
}

static struct function function_at(const struct golang *go, u64 index)
{
    return (struct function){go->text + word_at(go->functions, index * 8),
                             go->text + word_at(go->functions, index * 8 + 8),
                             bytes__from(go->functions, word_at(go->functions, index * 8 + 4))};
}

static struct values values_of(const struct golang *go, const struct function *function, u32 field)
{
    u32 offset = word_at(function->fields, field);

    return (struct values){offset ? bytes__from(go->values, offset) : (struct bytes){0},
                           .end = function->start, .value = -1};
}

static bool next_value(const struct golang *go, const struct function *function,
                       struct values *values)
{
    u32 change = bytes__uleb(&values->bytes);

    if (!change && values->end != function->start)
        return false;
    values->value += -(change & 1) ^ change >> 1;
    values->start = values->end;
    values->end += (u64)(u32)bytes__uleb(&values->bytes) * go->quantum;
    return !values->bytes.bad && values->end > values->start && values->end <= function->end;
}

static struct unwind_rule frame_rule(u8 flags, u32 size)
{
    if (flags & FLAG_TOP_FRAME)
        return (struct unwind_rule){.kind = UNWIND_OUTERMOST};
    /* It switches stacks. The unused field keeps a later layer from filling this as a gap. */
    if (flags & FLAG_WRITES_SP || size > INT32_MAX - 8)
        return (struct unwind_rule){.kind = UNWIND_NONE, .extra = 1};
    if (UNWIND_ARM64)
        return (struct unwind_rule){
            .kind = UNWIND_FROM_SP, .cfa = (s32)size, .return_at = -(s32)size};
    return (struct unwind_rule){.kind = UNWIND_FROM_SP, .cfa = (s32)size + 8, .return_at = -8};
}

int golang__compile(const struct golang *go, struct rule_sink *sink)
{
    /* Functions share lists, so a crafted table could ask for work far beyond its size. */
    u64 budget = 16 * (bytes__left(&go->values) + bytes__left(&go->functions));

    for (u64 i = 0; i < go->count; i++) {
        struct function function = function_at(go, i);
        struct values sizes = values_of(go, &function, FUNCTION_SP);
        u8 flags = word_at(function.fields, go->flags_at - 1) >> 8;

        for (; budget && next_value(go, &function, &sizes); budget--) {
            struct unwind_rule rule = frame_rule(flags, sizes.value);

            if (sink->add(sink, sizes.start, sizes.end, &rule))
                return -ENOMEM;
        }
    }
    return 0;
}

static bool value_at(const struct golang *go, const struct function *function, u32 field,
                     u64 address, u32 *value)
{
    for (struct values values = values_of(go, function, field);
         next_value(go, function, &values);) {
        *value = values.value;
        if (address < values.end)
            return true;
    }
    return false;
}

/* Names the function that was inlined at an address, if any. False if it cannot be found. */
static bool find_inlined(const struct golang *go, const struct function *function, u64 address,
                         struct golang_place *place)
{
    /* The size of the runtime's struct inlinedCall, which changed in 1.20, and two of its offsets.
     */
    const bool old = go->flags_at == FLAGS_AT_1_18;
    const u32 size = old ? 20 : 16, name_at = old ? 12 : 4, call_at = old ? 16 : 8;
    /* The flags, a spare byte and the number of data end the fields. Lists and data follow. */
    u32 lists_at = go->flags_at + 3, data_count = word_at(function->fields, lists_at - 4) >> 24;
    u64 lists = word_at(function->fields, FUNCTION_PCDATA_COUNT);
    u32 index;

    if (lists <= PCDATA_INLINED ||
        !value_at(go, function, lists_at + 4 * PCDATA_INLINED, address, &index) || (s32)index < 0)
        return true;
    u64 tree = word_at(function->fields, lists_at + 4 * (lists + FUNCDATA_INLINED));
    struct bytes rest = bytes__from(go->function_data, tree + (u64)index * size);
    struct bytes entry = bytes__take(&rest, size);
    u32 name = word_at(entry, name_at);
    const char *text = bytes__text(bytes__from(go->names, name));

    if (data_count <= FUNCDATA_INLINED || entry.bad || !text || (name && text[-1]) ||
        word_at(entry, call_at) >= function->end - function->start)
        return false;
    place->function = text;
    place->call = function->start + word_at(entry, call_at);
    return true;
}

bool golang__find(const struct golang *go, u64 address, struct golang_place *place)
{
    u64 first = 0;
    u32 file = 0;

    for (u64 count = go->count; count > 1; count -= count / 2)
        if (function_at(go, first + count / 2).start <= address)
            first += count / 2;
    struct function function = function_at(go, first);

    if (!go->count || address < function.start || address >= function.end)
        return false;
    *place = (struct golang_place){
        bytes__text(bytes__from(go->names, word_at(function.fields, FUNCTION_NAME))),
        .start = function.start, .end = function.end};
    if (find_inlined(go, &function, address, place) &&
        value_at(go, &function, FUNCTION_FILE, address, &file) &&
        value_at(go, &function, FUNCTION_LINE, address, &place->line)) {
        u64 slot = (u64)word_at(function.fields, FUNCTION_UNIT) + file;

        place->source = bytes__text(bytes__from(go->files, word_at(go->units, slot * 4)));
    }
    return place->function;
}
