#include "stacks/debuginfo.h"

#include <dwarf.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/pool.h"
#include "stacks/spans.h"

#define MAX_NESTING 64

struct unit {
    Dwarf_Die die;  /* has the line table */
    Dwarf_Die tree; /* has the functions: another unit only with split DWARF */
    bool indexed;
    struct spans functions; /* values are indexes in `dies` */
    VEC(Dwarf_Die) dies;
};

struct debuginfo {
    VEC(struct unit) units;
    struct spans by_address; /* clang writes no .debug_aranges, so the units' own ranges are used */
    struct pool paths;
};

/* Returns whether the entry has any code. What the linker discarded is left at address 0. */
static bool add_ranges(struct spans *spans, Dwarf_Die *die, u64 value)
{
    size_t before = spans->count;
    Dwarf_Addr base, start, end;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1)
            spans__add(spans, start, end, value);
    return spans->count > before;
}

struct debuginfo *debuginfo__open(Dwarf *dwarf)
{
    struct debuginfo *info = calloc(1, sizeof(*info));
    struct unit unit = {0};
    u8 type;

    for (Dwarf_CU *cu = NULL;
         info && !dwarf_get_units(dwarf, cu, &cu, NULL, &type, &unit.die, NULL);)
        if ((type == DW_UT_compile || type == DW_UT_skeleton) && !vec_push(&info->units, unit))
            add_ranges(&info->by_address, &unit.die, info->units.count - 1);
    if (info)
        spans__sort(&info->by_address);
    return info;
}

void debuginfo__close(struct debuginfo *info)
{
    if (!info)
        return;
    vec_each(unit, &info->units) {
        vec_free(&unit->functions);
        vec_free(&unit->dies);
    }
    vec_free(&info->units);
    vec_free(&info->by_address);
    pool__free(&info->paths);
    free(info);
}

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block;
}

static void index_functions(struct unit *unit)
{
    Dwarf_Die path[MAX_NESTING], split = {0};
    u8 type = 0;
    int depth = 0;

    dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
    unit->tree = type == DW_UT_skeleton && split.cu ? split : unit->die;
    unit->indexed = true;
    if (dwarf_child(&unit->tree, &path[0]))
        return;
    while (depth >= 0 && !vec_reserve(&unit->dies, unit->dies.count + 1)) {
        int tag = dwarf_tag(&path[depth]);

        if (tag == DW_TAG_subprogram &&
            add_ranges(&unit->functions, &path[depth], unit->dies.count))
            unit->dies.items[unit->dies.count++] = path[depth];
        if (may_hold_functions(tag) && depth + 1 < MAX_NESTING &&
            !dwarf_child(&path[depth], &path[depth + 1]))
            depth++;
        else
            while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]))
                depth--;
    }
    spans__sort(&unit->functions);
}

/* Moves to the block or inlined call within `scope` that holds the address. */
static bool enter_scope(Dwarf_Die *scope, u64 address)
{
    Dwarf_Die child;

    for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);

        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(&child, address) > 0) {
            *scope = child;
            return true;
        }
    }
    return false;
}

/* In C the linkage name is an assembler label, which says less than the name does. */
static const char *name_of(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));

    if (!name || (strncmp(name, "_Z", 2) != 0 && strncmp(name, "_R", 2) != 0))
        name = dwarf_diename(die);
    return name ? name : "";
}

static const char *full_path(struct debuginfo *info, struct unit *unit, const char *path)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
    char joined[PATH_MAX];

    if (!path || path[0] == '/' || !folder || folder[0] != '/')
        return path;
    snprintf(joined, sizeof(joined), "%s/%s", folder, path + (strncmp(path, "./", 2) ? 0 : 2));
    return pool__text(&info->paths, joined);
}

static void set_call_site(struct debuginfo *info, struct unit *unit, Dwarf_Die *call,
                          struct code_frame *caller)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;

    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) ||
        dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) ||
        dwarf_getsrcfiles(&unit->die, &files, NULL))
        return;
    caller->source = full_path(info, unit, dwarf_filesrc(files, file, NULL, NULL));
    caller->line = line;
}

static void add_functions(struct debuginfo *info, struct unit *unit, const struct span *function,
                          struct code_place *place)
{
    Dwarf_Die scope = unit->dies.items[function->value];
    struct code_frame inward[MAX_INLINED] = {{name_of(&scope)}};
    size_t count = 1;

    while (enter_scope(&scope, place->address)) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        /* Past the limit, each call replaces the last, so that the innermost is still right. */
        if (count < MAX_INLINED)
            set_call_site(info, unit, &scope, &inward[count++ - 1]);
        inward[count - 1].function = name_of(&scope);
    }
    place->frames[0].function = inward[count - 1].function;
    for (size_t i = 1; i < count; i++)
        place->frames[i] = inward[count - 1 - i];
    place->count = count;
    place->start = function->start;
    place->end = function->end;
}

void debuginfo__find(struct debuginfo *info, u64 address, struct code_place *place)
{
    const struct span *span = spans__find(&info->by_address, address);
    int number;

    if (!span)
        return;
    struct unit *unit = &info->units.items[span->value];
    Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);

    if (line && !dwarf_lineno(line, &number)) {
        place->frames[0].source = full_path(info, unit, dwarf_linesrc(line, NULL, NULL));
        place->frames[0].line = number;
    }
    if (!unit->indexed)
        index_functions(unit);
    if ((span = spans__find(&unit->functions, address)))
        add_functions(info, unit, span, place);
}
