#include "stacks/dwarf_unit.h"

#include <dwarf.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "stacks/demangle.h"

#define MAX_NESTING 64

struct unit_file {
    const char *path;
    const u8 *md5;
};

/* In C the linkage name is an assembler label, which says less than the name does. */
static const char *name_of(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));

    if (!name || (strncmp(name, "_Z", 2) != 0 && strncmp(name, "_R", 2) != 0))
        name = dwarf_diename(die);
    return name ? name : "";
}

const char *dwarf_unit__name(const struct dwarf_unit *unit, const struct interval *function)
{
    return name_of(&unit->dies.items[function->value]);
}

static u32 number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;

    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) ? 0 : value;
}

static u64 hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

static void add_function(struct dwarf_unit *unit, Dwarf_Die *die, const struct intervals *code)
{
    size_t before = unit->functions.count;
    Dwarf_Addr base, start, end;
    ptrdiff_t at = 0;
    bool has_ranges = false;

    /* What the linker dropped is left at address 0, or near it. */
    for (; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0; has_ranges = true)
        if (intervals__find(code, start))
            intervals__add(&unit->functions, start, end, unit->dies.count);
    if (unit->functions.count > before)
        unit->dies.items[unit->dies.count++] = *die;
    if (has_ranges || dwarf_hasattr(die, DW_AT_declaration))
        return;
    u32 *line = idmap__put(&unit->codeless, hash_text(name_of(die)));

    if (line)
        *line = number_of(die, DW_AT_decl_line);
}

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_union_type || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block;
}

void dwarf_unit__index(struct dwarf_unit *unit, Dwarf_Die *tree, const struct intervals *code)
{
    Dwarf_Die path[MAX_NESTING];
    int depth = 0;

    unit->indexed = true;
    unit->codeless = IDMAP(u32);
    if (dwarf_child(tree, &path[0]))
        return;
    while (depth >= 0 && !vec_reserve(&unit->dies, unit->dies.count + 1)) {
        int tag = dwarf_tag(&path[depth]);

        if (tag == DW_TAG_subprogram)
            add_function(unit, &path[depth], code);
        if (may_hold_functions(tag) && depth + 1 < MAX_NESTING &&
            !dwarf_child(&path[depth], &path[depth + 1]))
            depth++;
        else
            while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]))
                depth--;
    }
    intervals__sort(&unit->functions);
}

void dwarf_unit__clear(struct dwarf_unit *unit)
{
    vec_free(&unit->functions);
    vec_free(&unit->dies);
    idmap__free(&unit->codeless);
    idmap__free(&unit->files);
    vec_free(&unit->outer_calls);
    unit->outer_calls_of = NULL;
    unit->indexed = false;
}

static const char *file_name(Dwarf_Die *unit_die, u64 file)
{
    Dwarf_Files *files;

    return dwarf_getsrcfiles(unit_die, &files, NULL) ? NULL
                                                     : dwarf_filesrc(files, file, NULL, NULL);
}

static const char *full_path(struct dwarf_unit *unit, const char *path)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
    char joined[PATH_MAX];

    if (!path || path[0] == '/' || !folder || folder[0] != '/')
        return path;
    snprintf(joined, sizeof(joined), "%s/%s", folder, path + (strncmp(path, "./", 2) ? 0 : 2));
    return pool__text(unit->paths, joined);
}

void dwarf_unit__set_line(struct dwarf_unit *unit, u64 file, u32 line, struct code_frame *frame)
{
    unit->files.value_size = sizeof(struct unit_file);
    struct unit_file unkept = {0}, *known = idmap__put(&unit->files, file) ?: &unkept;

    if (!known->path)
        *known = (struct unit_file){full_path(unit, file_name(&unit->die, file)),
                                    line_program__md5(&unit->lines, file)};
    frame->source = known->path;
    frame->line = frame->source ? line : 0;
    frame->check.md5 = known->md5;
}

/* Names a frame that has its line. */
static void set_function(struct dwarf_unit *unit, Dwarf_Die *die, struct code_frame *frame)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file;
    Dwarf_Die owner = unit->die;

    frame->function = name_of(die);
    if (!frame->source || dwarf_hasattr_integrate(die, DW_AT_artificial) ||
        dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &file))
        return;
    /* After LTO or dwz the declaration is in another unit, which has its own list of files. */
    if (!unit->is_skeleton &&
        !dwarf_cu_die(attribute.cu, &owner, NULL, NULL, NULL, NULL, NULL, NULL))
        return;
    const char *declared_in = full_path(unit, file_name(&owner, file));

    if (!declared_in || strcmp(declared_in, frame->source) != 0)
        return;
    frame->check.name = dwarf_diename(die);
    frame->check.line = number_of(die, DW_AT_decl_line);
    frame->check.column = number_of(die, DW_AT_decl_column);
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

static void set_call_site(struct dwarf_unit *unit, Dwarf_Die *call, struct code_frame *caller)
{
    *caller = (struct code_frame){""};
    if (dwarf_hasattr(call, DW_AT_call_file))
        dwarf_unit__set_line(unit, number_of(call, DW_AT_call_file),
                             number_of(call, DW_AT_call_line), caller);
}

void dwarf_unit__add_functions(struct dwarf_unit *unit, const struct interval *function,
                               struct code_place *place)
{
    Dwarf_Die scope = unit->dies.items[function->value], inward[MAX_INLINED] = {scope};
    Dwarf_Die last_call = scope;
    size_t count = 1;

    while (enter_scope(&scope, place->address)) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        /* Past the limit, each call replaces the last, so that the innermost is still right. */
        if (count < MAX_INLINED) {
            last_call = scope;
            count++;
        }
        inward[count - 1] = scope;
    }
    for (size_t i = 0; i < count; i++) {
        if (i)
            set_call_site(unit, i == 1 ? &last_call : &inward[count - i], &place->frames[i]);
        set_function(unit, &inward[count - 1 - i], &place->frames[i]);
    }
    place->count = count;
    place->start = function->start;
    place->end = function->end;
}

static void add_outer_calls(struct dwarf_unit *unit, Dwarf_Die *scope, int depth)
{
    Dwarf_Addr base, start, end;
    Dwarf_Die child;

    for (int last = dwarf_child(scope, &child); !last; last = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);

        if (tag == DW_TAG_lexical_block && depth < MAX_NESTING)
            add_outer_calls(unit, &child, depth + 1);
        if (tag != DW_TAG_inlined_subroutine)
            continue;
        u64 site =
            dwarf_hasattr(&child, DW_AT_call_file)
                ? (u64)number_of(&child, DW_AT_call_file) << 32 | number_of(&child, DW_AT_call_line)
                : 0;

        for (ptrdiff_t at = 0; (at = dwarf_ranges(&child, at, &base, &start, &end)) > 0;)
            intervals__add(&unit->outer_calls, start, end, site);
    }
}

void dwarf_unit__set_outer_line(struct dwarf_unit *unit, const struct interval *function,
                                u64 address, struct code_frame *frame)
{
    if (unit->outer_calls_of != function) {
        unit->outer_calls_of = function;
        unit->outer_calls.count = 0;
        add_outer_calls(unit, &unit->dies.items[function->value], 0);
        intervals__sort(&unit->outer_calls);
    }
    const struct interval *call = intervals__find(&unit->outer_calls, address);

    if (call)
        *frame = (struct code_frame){""};
    if (call && call->value)
        dwarf_unit__set_line(unit, call->value >> 32, (u32)call->value, frame);
}

static bool is_elsewhere(const struct dwarf_unit *unit, const char *name, Dwarf_Die *function)
{
    const u32 *line = idmap__find(&unit->codeless, hash_text(name));

    return line && *line != number_of(function, DW_AT_decl_line);
}

bool dwarf_unit__has_twin(const struct dwarf_unit *unit, Dwarf_Die *function, const char *symbol)
{
    char *linked = strndup(symbol, demangle__plain_length(symbol)), *name = demangle(symbol);
    const char *own = dwarf_diename(function);
    bool found = false;

    if (!linked)
        error__set_memory();
    if (linked && name && own && strcmp(linked, name_of(function)) != 0) {
        /* A C++ function that only this unit can call goes by its last name alone. */
        const char *last = strrchr(name, ':') ? strrchr(name, ':') + 1 : name;

        found = is_elsewhere(unit, linked, function) ||
                (strcmp(last, own) != 0 && is_elsewhere(unit, last, function));
    }
    free(linked);
    free(name);
    return found;
}
