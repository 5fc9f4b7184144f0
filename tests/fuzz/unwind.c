/*
 * What a profiled program says about its own code. An input is an ELF file; or else a byte that
 * picks a section, and that section's contents.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "fuzz.h"
#include "stacks/golang.h"
#include "stacks/perfmap.h"

#define CODE_BYTES (1ULL << 31)
#define SEED_BYTES 4096

static const char section_names[][16] = {".eh_frame", ".debug_frame", ".gopclntab"};

/* A file with that one section, and a segment that says that all low addresses are code. */
static void write_wrapped(u8 choice, const u8 *contents, size_t size)
{
    struct wrapper {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
        Elf64_Shdr sections[3];
        char names[sizeof(section_names[0]) + 8];
    } elf = {
        .header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   ET_DYN,
                   UNWIND_ARM64 ? EM_AARCH64 : EM_X86_64,
                   EV_CURRENT,
                   .e_phoff = offsetof(struct wrapper, segment),
                   .e_shoff = offsetof(struct wrapper, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = 1,
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 3,
                   .e_shstrndx = 1},
        .segment = {PT_LOAD, PF_X, .p_filesz = CODE_BYTES, .p_memsz = CODE_BYTES},
        .sections[1] = {.sh_type = SHT_STRTAB,
                        .sh_offset = offsetof(struct wrapper, names),
                        .sh_size = sizeof(elf.names)},
        .sections[2] = {1, SHT_PROGBITS, .sh_addr = CODE_BYTES / 2, .sh_offset = sizeof(elf),
                        .sh_size = size},
    };
    fuzz_bytes file = {0};

    memcpy(elf.names + 1, section_names[choice % ARRAY_SIZE(section_names)],
           sizeof(section_names[0]));
    REQUIRE(!vec_append(&file, &elf, sizeof(elf)) && !vec_append(&file, contents, size));
    fuzz__write("binary", file.items, file.count);
    vec_free(&file);
}

static void check_table(const struct unwind_table *table, int fd)
{
    const struct table_rows *rows = &table->rows;
    Elf *elf = object__open(fd);
    struct golang_place place;
    struct golang go;
    bool is_go = elf && golang__open(&go, elf);

    REQUIRE(rows->count && !rows->items[0].offset);
    fuzz__refusals += rows->count == 1;
    vec_each(row, rows) {
        REQUIRE(row == rows->items || row->offset > row[-1].offset);
        REQUIRE(row->rule < pool__count(&table->rules));
        REQUIRE(unwind_rows__find(rows->items, rows->count, row->offset) == row->rule);
        const struct unwind_rule *rule = pool__get(&table->rules, row->rule, NULL);

        REQUIRE(rule->kind <= UNWIND_SIGNAL);
        if (is_go && row < rows->items + 64 && golang__find(&go, row->offset, &place))
            REQUIRE(strlen(place.function) < CODE_BYTES &&
                    row->offset - place.start < place.end - place.start);
    }
    elf_end(elf);
}

static void run_unwind(const u8 *bytes, size_t size)
{
    struct unwind_table table = {0};

    if (!size || bytes[0] == ELFMAG0)
        fuzz__write("binary", bytes, size);
    else
        write_wrapped(bytes[0], bytes + 1, size - 1);
    int fd = open(fuzz__path("binary"), O_RDONLY);

    REQUIRE(fd >= 0 && !unwind_table__build(&table, fd));
    check_table(&table, fd);
    unwind_table__free(&table);
    close(fd);
}

static void take_section(u8 choice, const void *contents, size_t size, seed_taker take)
{
    fuzz_bytes seed = {0};

    REQUIRE(!vec_push(&seed, choice) && !vec_append(&seed, contents, size));
    take(seed.items, seed.count);
    vec_free(&seed);
}

static void make_unwind_seeds(seed_taker take)
{
    /* A CIE, and an FDE for 0x1000 to 0x1040 that pushes a frame pointer. */
    static const u32 debug_frame[] = {16,     ~0U, 0x78010001, 0x08070c10, 0x0190,     28,        0,
                                      0x1000, 0,   0x40,       0,          0x86100e41, 0x060d4302};
    /* The header, a name, a unit, a file, three lists of values and one function. */
    static const u32 go_table[] = {
        0xfffffff1, 0x08010000, 1,          0,          1,  0, 0x1000, 0,    72,  0,
        76,         0,          80,         0,          84, 0, 100,    0,    'f', 0,
        'g',        0x10040200, 0x0200001c, 0x20140020, 0,  0, 12,     0x20, 0,   0,
        0,          0,          1,          7,          10, 0, 0,      0,    0};
    const Elf64_Ehdr *vdso = (const void *)getauxval(AT_SYSINFO_EHDR);
    int fd = open("/proc/self/exe", O_RDONLY);
    Elf *elf = object__open(fd);
    u64 address;

    REQUIRE(elf);
    struct bytes eh_frame = object__section(elf, ".eh_frame", &address);

    take_section(0, eh_frame.at, MIN(bytes__left(&eh_frame), SEED_BYTES), take);
    take_section(1, debug_frame, sizeof(debug_frame), take);
    take_section(2, go_table, sizeof(go_table), take);
    if (vdso)
        take((const u8 *)vdso, vdso->e_shoff + (size_t)vdso->e_shnum * vdso->e_shentsize);
    elf_end(elf);
    close(fd);
}

/* The file is read as it grows, in two steps. */
static void run_perfmap(const u8 *bytes, size_t size)
{
    struct perfmap map = {0};

    for (int half = 1; half <= 2; half++) {
        fuzz__write("perf.map", bytes, size * half / 2);
        int fd = open(fuzz__path("perf.map"), O_RDONLY);

        perfmap__update(&map, fd);
        close(fd);
    }
    fuzz__refusals += !map.symbols.count;
    vec_each(span, &map.symbols) {
        const char *first = perfmap__find(&map, span->start);

        REQUIRE(first && *first && !strchr(first, '\n') && perfmap__find(&map, span->end - 1));
        char *function, *source;

        REQUIRE(!perfmap__split(first, &function, &source) && *function);
        free(function);
        free(source);
    }
    perfmap__free(&map);
}

const struct fuzz_target unwind_target = {"unwind", run_unwind, make_unwind_seeds};
const struct fuzz_target perfmap_target = {"perfmap", run_perfmap};
