#include "stacks/table.h"

#include "stacks/cfi.h"
#include "stacks/golang.h"
#include "stacks/object.h"

#define MAX_ROWS (32 << 20)
#define ENTRY_CODE_BYTES 128

/* Each source of rules makes a layer, which fills the gaps that the earlier ones left. */
struct builder {
    struct rule_sink sink;
    struct unwind_table *table;
    Elf *elf;
    GElf_Phdr segment; /* the last one used */
    struct table_rows layer;
};

static int append_row(struct table_rows *rows, u32 offset, u32 rule)
{
    if (rows->count && rows->items[rows->count - 1].offset == offset)
        rows->count--;
    if (rows->count && rows->items[rows->count - 1].rule == rule)
        return 0;
    return rows->count < MAX_ROWS ? vec_push(rows, (struct unwind_row){offset, rule}) : -ENOMEM;
}

static int add_rule(struct rule_sink *sink, u64 start, u64 end, const struct unwind_rule *rule)
{
    struct builder *builder = (struct builder *)sink;
    GElf_Phdr *segment = &builder->segment;
    struct table_rows *layer = &builder->layer;

    if (start - segment->p_vaddr >= segment->p_filesz &&
        !object__segment_at(builder->elf, start, segment)) {
        segment->p_filesz = 0;
        return 0;
    }
    u64 first = start - segment->p_vaddr + segment->p_offset, last = first + (end - start);

    /* The linker leaves the descriptions of discarded functions behind, at address 0. */
    if (!start || first >= last || last > UINT32_MAX ||
        first < layer->items[layer->count - 1].offset)
        return 0;
    long number = pool__add(&builder->table->rules, rule, sizeof(*rule));

    if (number < 0 || append_row(layer, first, number))
        return -ENOMEM;
    return append_row(layer, last, NO_RULE);
}

static int merge_layer(struct table_rows *rows, const struct table_rows *layer)
{
    struct table_rows merged = {0};
    u32 above = NO_RULE, below = NO_RULE;

    for (size_t i = 0, j = 0; i < rows->count || j < layer->count;) {
        u64 next_above = i < rows->count ? rows->items[i].offset : UINT64_MAX;
        u64 next_below = j < layer->count ? layer->items[j].offset : UINT64_MAX;

        if (next_above <= next_below)
            above = rows->items[i++].rule;
        if (next_below <= next_above)
            below = layer->items[j++].rule;
        if (append_row(&merged, MIN(next_above, next_below), above != NO_RULE ? above : below)) {
            vec_free(&merged);
            return -ENOMEM;
        }
    }
    vec_free(rows);
    *rows = merged;
    return 0;
}

/* A binary without section headers still says where its .eh_frame begins. */
static struct bytes find_eh_frame(Elf *elf, u64 *address)
{
    struct bytes bytes = object__section(elf, ".eh_frame", address);
    GElf_Phdr segment;

    if (bytes__left(&bytes) || !object__segment(elf, PT_GNU_EH_FRAME, &segment))
        return bytes;
    Elf_Data *data = elf_getdata_rawchunk(elf, (s64)segment.p_offset, 12, ELF_T_BYTE);

    if (!data)
        return bytes;
    *address = cfi__start_in_header(bytes__of(data->d_buf, data->d_size), segment.p_vaddr);
    if (!object__segment_at(elf, *address, &segment))
        return bytes;
    u64 skipped = *address - segment.p_vaddr;

    data = elf_getdata_rawchunk(elf, (s64)(segment.p_offset + skipped), segment.p_filesz - skipped,
                                ELF_T_BYTE);
    return data ? bytes__of(data->d_buf, data->d_size) : bytes;
}

static int from_eh_frame(struct builder *builder)
{
    u64 address = 0;
    struct bytes bytes = find_eh_frame(builder->elf, &address);

    return cfi__compile(bytes, address, true, &builder->sink);
}

static int from_debug_frame(struct builder *builder)
{
    Elf_Scn *section = object__find_section(builder->elf, ".debug_frame");
    u64 address = 0;
    size_t size = 0;
    void *plain = object__is_zstd(section) ? object__decompress_zstd(section, &size) : NULL;
    int err = cfi__compile(plain ? bytes__of(plain, size)
                                 : object__section(builder->elf, ".debug_frame", &address),
                           0, false, &builder->sink);

    free(plain);
    return err;
}

static int from_go_table(struct builder *builder)
{
    struct golang go;

    return golang__open(&go, builder->elf) ? golang__compile(&go, &builder->sink) : 0;
}

/* The dynamic loader's entry code has no description, and calls every library's constructors. */
static int from_entry_point(struct builder *builder)
{
    const struct table_rows *rows = &builder->table->rows;
    GElf_Ehdr header;
    GElf_Phdr segment;

    if (!gelf_getehdr(builder->elf, &header) ||
        !object__segment_at(builder->elf, header.e_entry, &segment) ||
        object__segment(builder->elf, PT_INTERP, &(GElf_Phdr){0}) ||
        unwind_rows__find(rows->items, rows->count,
                          header.e_entry - segment.p_vaddr + segment.p_offset) != NO_RULE)
        return 0;
    /* Some linkers give a library the start of its code as an entry point; the loader needs none.
     */
    if (object__section_size(builder->elf, ".gnu.version_r"))
        return 0;
    return add_rule(&builder->sink, header.e_entry, header.e_entry + ENTRY_CODE_BYTES,
                    &(struct unwind_rule){.kind = UNWIND_OUTERMOST});
}

/* arm64's vDSO does not describe its signal trampoline, and keeps frame records elsewhere. */
static int from_arm64_vdso(struct builder *builder)
{
    static const u32 trampoline[] = {0xd2801168 /* mov x8, #139 */, 0xd4000001 /* svc #0 */};
    const struct unwind_rule frames = UNWIND_FRAME_POINTER_RULE, signal = {.kind = UNWIND_SIGNAL};
    const u64 largest_vdso = 16384;
    u64 start = 0;

    if (!UNWIND_ARM64 || object__section_size(builder->elf, ".text") > largest_vdso)
        return 0;
    struct bytes text = object__section(builder->elf, ".text", &start);
    size_t size = bytes__left(&text);
    const u8 *found = size ? memmem(text.at, size, trampoline, sizeof(trampoline)) : NULL;

    if (!found)
        return 0;
    u64 at = start + (found - text.at);

    if (add_rule(&builder->sink, start, at - 4, &frames) ||
        add_rule(&builder->sink, at - 4, at + sizeof(trampoline), &signal))
        return -ENOMEM;
    return add_rule(&builder->sink, at + sizeof(trampoline), start + size, &frames);
}

/* V8's builtins have no description, and keep frame pointers. */
static int from_v8_builtins(struct builder *builder)
{
    GElf_Shdr text;

    if (!object__exported(builder->elf, "v8dbg_SmiTag") ||
        !gelf_getshdr(object__find_section(builder->elf, ".text"), &text))
        return 0;
    return add_rule(&builder->sink, text.sh_addr, text.sh_addr + text.sh_size,
                    &UNWIND_FRAME_POINTER_RULE);
}

static int add_layers(struct builder *builder)
{
    static int (*const sources[])(struct builder *) = {
        from_go_table,    from_eh_frame,   from_debug_frame,
        from_entry_point, from_arm64_vdso, from_v8_builtins,
    };

    for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
        builder->layer.count = 0;
        if (append_row(&builder->layer, 0, NO_RULE) || sources[i](builder) ||
            (builder->layer.count > 1 && merge_layer(&builder->table->rows, &builder->layer)))
            return -ENOMEM;
    }
    return 0;
}

int unwind_table__build(struct unwind_table *table, int fd)
{
    struct builder builder = {.sink = {add_rule}, .table = table, .elf = object__open(fd)};
    const struct unwind_rule none = {0};
    bool failed = pool__add(&table->rules, &none, sizeof(none)) != NO_RULE ||
                  append_row(&table->rows, 0, NO_RULE) || (builder.elf && add_layers(&builder));

    vec_free(&builder.layer);
    elf_end(builder.elf);
    return failed ? fail_memory() : 0;
}

void unwind_table__free(struct unwind_table *table)
{
    vec_free(&table->rows);
    pool__free(&table->rules);
}

u32 unwind_rows__find(const struct unwind_row *rows, size_t count, u64 offset)
{
    for (; count > 1; count -= count / 2)
        if (rows[count / 2].offset <= offset)
            rows += count / 2;
    return rows->rule;
}
