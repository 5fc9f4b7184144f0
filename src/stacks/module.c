#include "stacks/module.h"

#include <fcntl.h>
#include <unistd.h>

#include "stacks/debugfile.h"
#include "stacks/debuginfo.h"
#include "stacks/demangle.h"
#include "stacks/golang.h"
#include "stacks/perfmap.h"

#define MAX_CODE_BYTES (16 << 20)
#define RANK_SHIFT 32

struct module {
    Elf *elf; /* belongs to `dwfl` */
    Dwfl *dwfl;
    Dwfl_Module *reported;
    u64 bias;             /* libdwfl's addresses less this are as linked */
    struct spans symbols; /* values are a rank and an index */
    struct debuginfo *info;
    struct golang go;
    bool is_go;
    struct perfmap perfmap;
    int perfmap_fd;
    char *names[MAX_INLINED]; /* of the last search */
};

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
        spans__add(&module->symbols, address, address + symbol.st_size,
                   rank_of(name, &symbol) << RANK_SHIFT | (u32)i);
    }
    spans__sort(&module->symbols);
}

static void read_file(struct module *module, struct binary *binary)
{
    Dwarf_Addr bias = 0;

    module->reported = debugfile__report(binary, &module->dwfl);
    if (!module->reported || !(module->elf = dwfl_module_getelf(module->reported, &bias)))
        return;
    module->bias = bias;
    read_symbols(module);
    Dwarf *dwarf = dwfl_module_getdwarf(module->reported, &bias);

    module->info = dwarf ? debuginfo__open(dwarf) : NULL;
    module->is_go = golang__open(&module->go, module->elf);
}

static struct module *module_of(struct binary *binary)
{
    if (!binary->module && (binary->module = calloc(1, sizeof(struct module)))) {
        binary->module->perfmap_fd = -1;
        if (!binary->generated)
            read_file(binary->module, binary);
    }
    return binary->module;
}

void module__close(struct module *module)
{
    if (!module)
        return;
    for (size_t i = 0; i < MAX_INLINED; i++)
        free(module->names[i]);
    debuginfo__close(module->info);
    vec_free(&module->symbols);
    dwfl_end(module->dwfl);
    perfmap__free(&module->perfmap);
    if (module->perfmap_fd >= 0)
        close(module->perfmap_fd);
    free(module);
}

/* Anyone can write to /tmp, so only a map of the process's own user, or of root, is believed. */
static int open_perfmap(const struct binary *binary)
{
    struct stat status;
    char path[32];

    snprintf(path, sizeof(path), "/tmp/perf-%u.map", binary->inner_pid);
    int fd = binary__open_beside(binary, path, O_NOFOLLOW, &status);

    if (fd < 0 || status.st_uid == binary->status.st_uid || status.st_uid == 0)
        return fd;
    close(fd);
    return -1;
}

static void find_generated(struct binary *binary, u64 address, struct code_place *place)
{
    struct module *module = binary->module;

    if (module->perfmap_fd < 0 && (module->perfmap_fd = open_perfmap(binary)) < 0)
        return;
    perfmap__update(&module->perfmap, module->perfmap_fd);
    const char *name = perfmap__find(&module->perfmap, address);

    place->frames[0].function = name ? name : "";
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

    if (!golang__find(&module->go, address, &found))
        return;
    place->frames[0] = (struct code_frame){found.function, found.source, found.line};
    place->start = found.start;
    place->end = found.end;
}

void module__find_address(struct binary *binary, u64 address, struct code_place *place)
{
    struct module *module = binary->module;
    const struct span *symbol = spans__find(&module->symbols, address);

    clear_place(place, address);
    if (module->info)
        debuginfo__find(module->info, address, place);
    if (module->is_go && !place->frames[0].source)
        find_in_go_table(module, address, place);
    if (symbol) {
        GElf_Sym entry;
        GElf_Addr start;
        const char *name = dwfl_module_getsym_info(module->reported, (int)(u32)symbol->value,
                                                   &entry, &start, NULL, NULL, NULL);

        place->frames[place->count - 1].function = name ? name : "";
        place->start = symbol->start;
        place->end = symbol->end;
    }
    for (size_t i = 0; i < place->count; i++) {
        free(module->names[i]);
        module->names[i] = demangle(place->frames[i].function);
        place->frames[i].function = module->names[i] ? module->names[i] : "";
    }
}

bool module__find(struct binary *binary, u64 offset, struct code_place *place)
{
    u64 address;

    clear_place(place, offset);
    if ((!binary->generated && !binary__intact(binary)) || !module_of(binary))
        return false;
    if (binary->generated)
        find_generated(binary, offset, place);
    else if (binary->module->elf && object__address_of(binary->module->elf, offset, &address))
        module__find_address(binary, address, place);
    return true;
}

u8 *module__read_code(const struct binary *binary, u64 start, u64 end)
{
    GElf_Phdr segment;
    u64 size = end - start;

    if (!size || size > MAX_CODE_BYTES || !object__segment_at(binary->module->elf, start, &segment))
        return NULL;
    u8 *code = malloc(size);
    off_t offset = (off_t)(start - segment.p_vaddr + segment.p_offset);

    if (code && pread(binary->fd, code, size, offset) == (ssize_t)size)
        return code;
    free(code);
    return NULL;
}
