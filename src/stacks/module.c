#include "stacks/module.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "stacks/debugfile.h"
#include "stacks/debuginfo.h"
#include "stacks/demangle.h"
#include "stacks/golang.h"
#include "stacks/perfmap.h"

#define LARGE_DEBUG_BYTES (1 << 20)
#define RANK_SHIFT 32
#define MAX_FOLDED_NAMES 3

struct module {
    struct debug_files files;
    bool readable, is_large;
    Elf *elf; /* belongs to libdwfl, and has read all that is needed of the file */
    Dwfl_Module *reported;
    u64 bias;                 /* libdwfl's addresses less this are as linked */
    struct intervals symbols; /* values are a rank and an index */
    struct debuginfo *info;
    struct golang go;
    bool is_go;
    struct perfmap perfmap;
    ino_t perfmap_inode;
    bool perfmap_is_read;     /* in this batch */
    char *names[MAX_INLINED]; /* of the last search */
    struct pool problems;
    size_t problems_told;
};

PRINTF_LIKE(2, 3) static void add_problem(struct module *module, const char *format, ...)
{
    char text[2 * PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    pool__text(&module->problems, text);
}

const char *module__next_problem(struct binary *binary)
{
    struct module *module = binary->module;
    int unwind_error = binary->unwind_error;

    if (module && module->readable && unwind_error)
        add_problem(module, "%s %s, so stacks end at its frames", binary->path,
                    mapped_file__explain(unwind_error));
    return module && module->problems_told < pool__count(&module->problems)
               ? pool__get(&module->problems, module->problems_told++, NULL)
               : NULL;
}

/* Of several names for one function, callers know the public one: pread64, not __GI___pread64. */
static u64 rank_of(const char *name, const GElf_Sym *symbol)
{
    u64 underscores = MIN(strspn(name, "_"), 3), length = MIN(strcspn(name, "@"), 255);

    return (u64)(GELF_ST_BIND(symbol->st_info) != STB_LOCAL) << 10 | (3 - underscores) << 8 |
           (255 - length);
}

/* A symbol without a size could only lend its name to a neighbour, so it is left out. */
static void read_symbols(struct module *module)
{
    int count = dwfl_module_getsymtab(module->reported);

    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        GElf_Word section;
        const char *name =
            dwfl_module_getsym_info(module->reported, i, &symbol, &address, &section, NULL, NULL);

        if (!name || !name[0] || section == SHN_UNDEF ||
            (GELF_ST_TYPE(symbol.st_info) != STT_FUNC &&
             GELF_ST_TYPE(symbol.st_info) != STT_NOTYPE))
            continue;
        address -= module->bias;
        intervals__add(&module->symbols, address, address + symbol.st_size,
                       rank_of(name, &symbol) << RANK_SHIFT | (u32)i);
    }
    intervals__sort(&module->symbols);
}

static void explain_refusal(struct module *module)
{
    const struct debug_files *files = &module->files;

    add_problem(module, "%s %s, so frames of %s have no lines", files->refused,
                files->refusal == -ESTALE ? "belongs to another build"
                                          : mapped_file__explain(files->refusal),
                files->binary->path);
}

/* Returns NULL if there is none. */
static Dwarf *read_dwarf(struct module *module)
{
    const struct debug_files *files = &module->files;
    const char *path = files->binary->path, *dwz_name;
    const void *dwz_id;
    Dwarf_Addr bias;
    Dwarf *dwarf = dwfl_module_getdwarf(module->reported, &bias);

    module->is_large =
        dwarf && object__section_size(dwarf_getelf(dwarf), ".debug_info") >= LARGE_DEBUG_BYTES;
    if (files->refused[0]) {
        explain_refusal(module);
    } else if (!dwarf) {
        if (object__section_size(module->elf, ".debug_info") ||
            object__section_size(module->elf, ".zdebug_info"))
            add_problem(module,
                        "the debug information of %s is damaged or of an unknown kind, so its "
                        "frames have no lines",
                        path);
    } else if (!files->has_dwz_file &&
               dwelf_dwarf_gnu_debugaltlink(dwarf, &dwz_name, &dwz_id) > 0) {
        /* libdw would take any file of that name. */
        add_problem(module, "%s is missing, so frames of %s have no lines", dwz_name, path);
    } else if (object__section_size(dwarf_getelf(dwarf), ".debug_sup")) {
        add_problem(module,
                    "the debug information of %s has a supplementary file, which platio cannot "
                    "read, so its frames have no lines",
                    path);
    } else if (!(module->info = debuginfo__open(dwarf, path)) ||
               debuginfo__is_damaged(module->info)) {
        add_problem(
            module,
            "the debug information of %s could not all be read, so its frames may have no lines",
            path);
    }
    return dwarf;
}

/* With its DWARF if that can be had, and else with its symbols. */
static int open_file(struct module *module, struct binary *binary, bool *has_dwarf)
{
    int fd = mapped_file__open(&binary->file, PART_DEBUG);
    int err = fd < 0 ? fd : elf_copy__decompress(fd);

    if ((*has_dwarf = err >= 0))
        return err;
    fd = mapped_file__open(&binary->file, PART_UNWIND);
    add_problem(module, "%s %s, so its frames have no %s", binary->path, mapped_file__explain(err),
                fd < 0 ? "names" : "lines");
    return fd;
}

static void read_file(struct module *module, struct binary *binary)
{
    Dwarf_Addr bias = 0;
    bool has_dwarf;
    int fd = open_file(module, binary, &has_dwarf);

    if (fd < 0)
        return;
    module->files = (struct debug_files){binary, fd};
    module->reported = debugfile__report(&module->files);
    if (module->reported && (module->elf = dwfl_module_getelf(module->reported, &bias))) {
        module->bias = bias;
        read_symbols(module);
        debugfile__end_reading(&module->files, has_dwarf ? read_dwarf(module) : NULL);
        module->is_go = golang__open(&module->go, module->elf);
        if (module->is_go && !module->info)
            golang__open_inlined(&module->go, module->elf);
        elf_cntl(module->elf, ELF_C_FDDONE);
    } else if (errno == ENOMEM) {
        error__set_memory();
    }
    if (!(module->readable = mapped_file__read_intact(&binary->file, fd)))
        add_problem(module, "%s %s, so its frames have no names", binary->path,
                    mapped_file__explain(-ETXTBSY));
    close(fd);
}

static struct module *module_of(struct binary *binary)
{
    if (!binary->module && (binary->module = calloc(1, sizeof(struct module))) &&
        !binary->generated)
        read_file(binary->module, binary);
    if (!binary->module)
        error__set_memory();
    return binary->module;
}

void module__read(struct binary *binary)
{
    module_of(binary);
}

bool module__is_large(const struct module *module)
{
    return module->is_large;
}

bool module__may_be_cached(const struct module *module)
{
    return !pool__count(&module->problems) && !module->files.from_other_root;
}

void module__end_batch(struct binary *binary)
{
    if (!binary->module)
        return;
    binary->module->perfmap_is_read = false;
    if (binary->module->info)
        debuginfo__close_dwo_files(binary->module->info);
}

void module__close(struct module *module)
{
    if (!module)
        return;
    for (size_t i = 0; i < MAX_INLINED; i++)
        free(module->names[i]);
    debuginfo__close(module->info);
    vec_free(&module->symbols);
    debugfile__end_reading(&module->files, NULL);
    dwfl_end(module->files.dwfl);
    perfmap__free(&module->perfmap);
    pool__free(&module->problems);
    free(module);
}

/* Anyone can write to /tmp, and an earlier process of the same pid may have left its map there. */
static const char *why_not_believed(const struct binary *binary, const struct stat *status)
{
    if (status->st_uid != binary->generator.uid && status->st_uid != 0)
        return "belongs to another user";
    if (nanoseconds(status->st_mtim) < binary->generator.born_ns - CLOCK_SLACK_NS)
        return "is older than its process";
    return NULL;
}

static void read_perfmap(struct module *module, const struct binary *binary)
{
    struct stat status;
    char path[32];

    module->perfmap_is_read = true;
    snprintf(path, sizeof(path), "/tmp/perf-%u.map", binary->generator.inner_pid);
    int fd = target_root__open_file(&binary->file.root, path, O_NOFOLLOW, &status);
    const char *problem = fd >= 0         ? why_not_believed(binary, &status)
                          : fd != -ENOENT ? mapped_file__explain(fd)
                                          : NULL;

    if (problem) {
        add_problem(module, "%s %s, so it gives generated code no names", path, problem);
    } else if (fd >= 0) {
        if (status.st_ino != module->perfmap_inode ||
            (u64)status.st_size < module->perfmap.bytes_read)
            module->perfmap.bytes_read = 0;
        module->perfmap_inode = status.st_ino;
        perfmap__update(&module->perfmap, fd);
    }
    if (fd >= 0)
        close(fd);
}

static void clear_place(struct code_place *place, u64 address)
{
    place->address = address;
    place->start = place->end = 0;
    place->count = 1;
    place->frames[0] = (struct code_frame){""};
}

static void find_in_go_table(const struct module *module, u64 address, struct code_place *place)
{
    struct golang_place found;

    for (size_t count = 0; count < MAX_INLINED && golang__find(&module->go, address, &found);
         address = found.call) {
        place->frames[count] = (struct code_frame){found.function, found.source, found.line};
        place->count = ++count;
        place->start = found.start;
        place->end = found.end;
    }
}

/* The best name comes first. */
static void find_aliases(const struct module *module, const struct interval *symbol, u64 address,
                         struct aliases *aliases)
{
    GElf_Sym entry;
    GElf_Addr start;

    aliases->start = symbol ? symbol->start : 0;
    aliases->count = 0;
    for (; symbol && symbol->start == aliases->start && aliases->count < MAX_ALIASES;
         symbol = intervals__find_next(&module->symbols, symbol, address))
        aliases->names[aliases->count++] =
            dwfl_module_getsym_info(module->reported, (int)(u32)symbol->value, &entry, &start, NULL,
                                    NULL, NULL)
                ?: "";
}

/* "one or other", which the caller frees. */
static char *join_names(const struct aliases *aliases)
{
    struct pool names = {0};
    char *joined = NULL;
    size_t size;
    FILE *text = open_memstream(&joined, &size);

    for (size_t i = 0; text && i < aliases->count; i++) {
        char *name = demangle(aliases->names[i]);
        size_t known = pool__count(&names);

        if (name && known <= MAX_FOLDED_NAMES &&
            pool__add(&names, name, strlen(name)) == (long)known)
            fprintf(text, "%s%s", known ? " or " : "", known < MAX_FOLDED_NAMES ? name : "others");
        free(name);
    }
    if (text)
        fclose(text);
    pool__free(&names);
    return joined;
}

static void find_address(struct binary *binary, u64 address, struct code_place *place)
{
    struct module *module = binary->module;
    const struct interval *symbol = intervals__find(&module->symbols, address);
    struct aliases aliases;

    clear_place(place, address);
    find_aliases(module, symbol, address, &aliases);
    enum debuginfo_result result =
        module->info ? debuginfo__find(module->info, &aliases, place) : DEBUGINFO_OK;

    if (result == DEBUGINFO_FOLDED)
        add_problem(module,
                    "identical functions of %s were folded into one, so their frames have no lines",
                    binary->path);
    if (result == DEBUGINFO_NO_DWO)
        add_problem(
            module,
            "%s is missing, unreadable, remote or another build's, so some frames of %s have no "
            "lines",
            debuginfo__missing_dwo(module->info), binary->path);
    if (module->is_go && !place->frames[0].source)
        find_in_go_table(module, address, place);
    if (symbol) {
        place->frames[place->count - 1].function = aliases.names[0];
        place->start = symbol->start;
        place->end = symbol->end;
    }
    for (size_t i = 0; i < place->count; i++) {
        free(module->names[i]);
        module->names[i] =
            result == DEBUGINFO_FOLDED ? join_names(&aliases) : demangle(place->frames[i].function);
        if (!module->names[i])
            error__set_memory();
        place->frames[i].function = module->names[i] ? module->names[i] : "";
    }
}

bool module__find(struct binary *binary, u64 offset, struct code_place *place)
{
    struct module *module = module_of(binary);
    u64 address;

    clear_place(place, offset);
    if (!module || !module->readable)
        return false;
    if (module->elf && object__address_of(module->elf, offset, &address))
        find_address(binary, address, place);
    return true;
}

void module__find_lines(struct binary *binary, u64 address, struct code_lines *lines)
{
    struct module *module = binary->module;
    struct code_place place;
    struct aliases aliases;

    *lines = (struct code_lines){0};
    if (module->info) {
        find_aliases(module, intervals__find(&module->symbols, address), address, &aliases);
        debuginfo__find_lines(module->info, &aliases, address, lines);
    }
    if (module->is_go && !lines->inner.source) {
        clear_place(&place, address);
        find_in_go_table(module, address, &place);
        *lines = (struct code_lines){place.frames[0], place.frames[place.count - 1]};
    }
}

size_t module__count_generated(struct binary *binary)
{
    struct module *module = module_of(binary);

    if (module && !module->perfmap_is_read)
        read_perfmap(module, binary);
    return module ? module->perfmap.symbols.count : 0;
}

void module__find_generated(struct binary *binary, u64 address, struct code_place *place)
{
    clear_place(place, address);
    if (!module__count_generated(binary))
        return;
    struct module *module = binary->module;
    const char *name = perfmap__find(&module->perfmap, address);

    if (!name)
        return;
    free(module->names[0]);
    free(module->names[1]);
    if (perfmap__split(name, &module->names[0], &module->names[1]))
        error__set_memory();
    else
        place->frames[0] = (struct code_frame){module->names[0], module->names[1]};
}
