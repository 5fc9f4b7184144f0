#include "stacks/debuginfo.h"

#include <dwarf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "stacks/dwarf_unit.h"
#include "stacks/dwo_files.h"
#include "stacks/object.h"

/* The rows of one stretch of code. They are decoded again when an address first lies in it. */
struct sequence {
    size_t unit;
    struct bytes opcodes;
    struct line_rows rows;
};

struct debuginfo {
    struct dwo_files dwo_files;
    struct intervals code; /* the executable sections */
    VEC(struct dwarf_unit) units;
    VEC(struct sequence) sequences;
    struct intervals by_address; /* values are indexes in `sequences` */
    struct pool paths;
    /* The last function whose lines were asked for, and whether it has a twin. */
    const struct interval *compared;
    bool compared_has_twin;
    bool damaged;
    char missing_dwo[PATH_MAX];
};

static void find_code(struct debuginfo *info, Elf *elf)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR && header.sh_addr)
            intervals__add(&info->code, header.sh_addr, header.sh_addr + header.sh_size, 0);
    intervals__sort(&info->code);
}

/* The linker leaves the lines of code that it dropped, at an address that holds no code. */
static int add_sequences(struct debuginfo *info, size_t index, struct line_rows *rows)
{
    const struct line_program *program = &info->units.items[index].lines;
    int err = 0;

    for (struct bytes opcodes = program->opcodes; !err && bytes__left(&opcodes);) {
        struct sequence sequence = {index, opcodes};

        err = line_program__read_sequence(program, &opcodes, rows);
        if (err || !rows->count || !intervals__find(&info->code, rows->items[0].address))
            continue;
        err = vec_push(&info->sequences, sequence);
        err = err ? err
                  : intervals__add(&info->by_address, rows->items[0].address,
                                   rows->items[rows->count - 1].address, info->sequences.count - 1);
    }
    return err;
}

static void add_units(struct debuginfo *info, struct bytes lines)
{
    struct line_rows rows = {0};
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    Dwarf_Die die;
    int status;
    u8 type;

    for (Dwarf_CU *cu = NULL;
         !(status = dwarf_get_units(info->dwo_files.dwarf, cu, &cu, NULL, &type, &die, NULL));) {
        struct dwarf_unit unit = {die, type == DW_UT_skeleton, .paths = &info->paths};

        if ((type != DW_UT_compile && type != DW_UT_skeleton) ||
            dwarf_formudata(dwarf_attr(&die, DW_AT_stmt_list, &attribute), &offset))
            continue;
        info->damaged |= !line_program__open(&unit.lines, bytes__from(lines, offset)) ||
                         vec_push(&info->units, unit) ||
                         add_sequences(info, info->units.count - 1, &rows);
    }
    info->damaged |= status < 0 || !info->units.count;
    vec_free(&rows);
}

struct debuginfo *debuginfo__open(Dwarf *dwarf, const char *path)
{
    struct debuginfo *info = calloc(1, sizeof(*info));
    Elf *elf = dwarf_getelf(dwarf);
    u64 address;

    if (!info)
        return NULL;
    info->dwo_files = (struct dwo_files){dwarf, path};
    find_code(info, elf);
    add_units(info, object__section(elf,
                                    object__section_size(elf, ".zdebug_line") ? ".zdebug_line"
                                                                              : ".debug_line",
                                    &address));
    intervals__sort(&info->by_address);
    return info;
}

void debuginfo__close_dwo_files(struct debuginfo *info)
{
    if (!dwo_files__any_open(&info->dwo_files))
        return;
    info->compared = NULL;
    vec_each(unit, &info->units)
        if (unit->is_skeleton)
            dwarf_unit__clear(unit);
    dwo_files__close(&info->dwo_files);
}

void debuginfo__close(struct debuginfo *info)
{
    if (!info)
        return;
    debuginfo__close_dwo_files(info);
    vec_each(unit, &info->units)
        dwarf_unit__clear(unit);
    vec_each(sequence, &info->sequences)
        vec_free(&sequence->rows);
    vec_free(&info->units);
    vec_free(&info->sequences);
    vec_free(&info->by_address);
    vec_free(&info->code);
    pool__free(&info->paths);
    free(info);
}

bool debuginfo__is_damaged(const struct debuginfo *info)
{
    return info->damaged;
}

const char *debuginfo__missing_dwo(const struct debuginfo *info)
{
    return info->missing_dwo;
}

/* Without its .dwo file a skeleton may still describe its inlined calls, as clang's can. */
static void index_unit(struct debuginfo *info, struct dwarf_unit *unit)
{
    Dwarf_Die tree = unit->die;

    if (unit->indexed)
        return;
    if (unit->is_skeleton)
        dwo_files__find(&info->dwo_files, unit, &tree);
    dwarf_unit__index(unit, &tree, &info->code);
}

/* gold leaves a dropped function at its offset in its section, where another may lie. */
static const struct interval *find_function(const struct dwarf_unit *unit, u64 address,
                                            const struct aliases *aliases)
{
    const struct interval *first = intervals__find(&unit->functions, address);

    if (!first || !intervals__find_next(&unit->functions, first, address))
        return first;
    for (const struct interval *interval = first; interval;
         interval = intervals__find_next(&unit->functions, interval, address))
        if (aliases->count && interval->start == aliases->start)
            return interval;
    return NULL;
}

/* Sets the line of an address or, with `opening`, the first of several rows at it. */
static void find_line(struct debuginfo *info, const struct interval *interval, u64 address,
                      bool opening, struct code_frame *frame)
{
    struct sequence *sequence = &info->sequences.items[interval->value];
    struct dwarf_unit *unit = &info->units.items[sequence->unit];
    struct bytes opcodes = sequence->opcodes;

    *frame = (struct code_frame){""};
    if (!sequence->rows.count &&
        line_program__read_sequence(&unit->lines, &opcodes, &sequence->rows)) {
        vec_free(&sequence->rows);
        return;
    }
    const struct line_row *row = line_rows__find(&sequence->rows, address);

    while (opening && row > sequence->rows.items && row[-1].address == row->address)
        row--;
    dwarf_unit__set_line(unit, row->file, row->line, frame);
}

/* Units may spell the way to one header differently. */
static bool lines_agree(struct debuginfo *info, const struct interval *a, const struct interval *b,
                        u64 address, bool opening)
{
    struct code_frame one, other;

    find_line(info, a, address, opening, &one);
    find_line(info, b, address, opening, &other);
    return one.line == other.line &&
           !strcmp(basename(one.source ?: ""), basename(other.source ?: ""));
}

/*
 * The sequence that holds an address, or NULL. Copies of an inline function have several that
 * agree, and the linker kept the first. Functions that it folded have several that do not.
 */
static const struct interval *find_sequence(struct debuginfo *info, u64 address,
                                            const struct aliases *aliases, bool *folded)
{
    const struct interval *found = intervals__find(&info->by_address, address);

    for (const struct interval *next = found;
         next && !*folded && (next = intervals__find_next(&info->by_address, next, address));
         found = next ?: found)
        *folded =
            !lines_agree(info, found, next, address, false) ||
            !lines_agree(info, found, next, aliases->count ? aliases->start : found->start, true);
    return found;
}

static bool has_twin_in(struct debuginfo *info, struct dwarf_unit *unit, Dwarf_Die *function,
                        const struct aliases *aliases)
{
    index_unit(info, unit);
    for (size_t i = 0; i < aliases->count; i++)
        if (dwarf_unit__has_twin(unit, function, aliases->names[i]))
            return true;
    return false;
}

/* With LTO, code has units of its own, and the twin may be declared in any of the others. */
static bool has_twin(struct debuginfo *info, struct dwarf_unit *unit, Dwarf_Die *function,
                     const struct aliases *aliases)
{
    const char *name = dwarf_diename(&unit->die);

    if (aliases->count < 2)
        return false;
    if (!name || strcmp(name, "<artificial>") != 0)
        return has_twin_in(info, unit, function, aliases);
    vec_each(other, &info->units)
        if (has_twin_in(info, other, function, aliases))
            return true;
    return false;
}

/* gold keeps no symbol of a static function that it folds, but does describe it. */
static void name_folded(struct debuginfo *info, u64 address, struct aliases *aliases)
{
    struct aliases described = {aliases->start};
    const struct dwarf_unit *last = NULL;

    for (const struct interval *interval = intervals__find(&info->by_address, address); interval;
         interval = intervals__find_next(&info->by_address, interval, address)) {
        struct dwarf_unit *unit = &info->units.items[info->sequences.items[interval->value].unit];

        index_unit(info, unit);
        for (const struct interval *function = intervals__find(&unit->functions, address);
             unit != last && function && described.count < MAX_ALIASES;
             function = intervals__find_next(&unit->functions, function, address))
            described.names[described.count++] = dwarf_unit__name(unit, function);
        last = unit;
    }
    if (described.count > aliases->count)
        *aliases = described;
}

enum debuginfo_result debuginfo__find(struct debuginfo *info, struct aliases *aliases,
                                      struct code_place *place)
{
    bool folded = false;
    const struct interval *sequence = find_sequence(info, place->address, aliases, &folded);

    if (folded)
        name_folded(info, place->address, aliases);
    if (!sequence || folded)
        return folded ? DEBUGINFO_FOLDED : DEBUGINFO_OK;
    struct dwarf_unit *unit = &info->units.items[info->sequences.items[sequence->value].unit];

    index_unit(info, unit);
    const struct interval *function = find_function(unit, place->address, aliases);

    /* The line may be that of an inlined call, and would stand under its caller's name. */
    if (!function && unit->is_skeleton) {
        dwo_files__path(unit, NULL, info->missing_dwo);
        return dwo_files__find(&info->dwo_files, unit, &(Dwarf_Die){0}) ? DEBUGINFO_OK
                                                                        : DEBUGINFO_NO_DWO;
    }
    if (function && has_twin(info, unit, &unit->dies.items[function->value], aliases))
        return DEBUGINFO_FOLDED;
    find_line(info, sequence, place->address, false, &place->frames[0]);
    if (function)
        dwarf_unit__add_functions(unit, function, place);
    return DEBUGINFO_OK;
}

void debuginfo__find_lines(struct debuginfo *info, const struct aliases *aliases, u64 address,
                           struct code_lines *lines)
{
    bool folded = false;
    const struct interval *sequence = find_sequence(info, address, aliases, &folded);

    if (!sequence || folded)
        return;
    struct dwarf_unit *unit = &info->units.items[info->sequences.items[sequence->value].unit];

    index_unit(info, unit);
    const struct interval *function = find_function(unit, address, aliases);

    if (function && function != info->compared)
        info->compared_has_twin = has_twin(info, unit, &unit->dies.items[function->value], aliases);
    info->compared = function;
    if (function ? info->compared_has_twin : unit->is_skeleton)
        return;
    find_line(info, sequence, address, false, &lines->inner);
    lines->outer = lines->inner;
    if (function)
        dwarf_unit__set_outer_line(unit, function, address, &lines->outer);
}
