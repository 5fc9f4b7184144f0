#include "stacks/object.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "base/error.h"
#include "stacks/unwind.h"

#define MAX_SECTION_BYTES (1ULL << 30)
#define MAX_DEBUG_SECTION_BYTES (1ULL << 32)
#define COMPRESSED_WITH_ZSTD 2 /* ELFCOMPRESS_ZSTD */

Elf *object__open(int fd)
{
    GElf_Ehdr header;

    elf_version(EV_CURRENT);
    errno = 0;
    Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);

    if (elf && gelf_getehdr(elf, &header) && header.e_ident[EI_CLASS] == ELFCLASS64 &&
        header.e_machine == (UNWIND_ARM64 ? EM_AARCH64 : EM_X86_64))
        return elf;
    if (errno == ENOMEM)
        error__set_memory();
    elf_end(elf);
    return NULL;
}

const char *object__section_name(Elf *elf, const GElf_Shdr *header)
{
    size_t names;

    return elf_getshdrstrndx(elf, &names) ? NULL : elf_strptr(elf, names, header->sh_name);
}

static Elf_Scn *find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *found =
            gelf_getshdr(section, header) ? object__section_name(elf, header) : NULL;

        if (found && !strcmp(found, name) && header->sh_type != SHT_NOBITS)
            return section;
    }
    return NULL;
}

Elf_Scn *object__find_section(Elf *elf, const char *name)
{
    return find_section(elf, name, &(GElf_Shdr){0});
}

bool object__is_zstd(Elf_Scn *section)
{
    GElf_Shdr header;
    GElf_Chdr packed;

    return gelf_getshdr(section, &header) && header.sh_flags & SHF_COMPRESSED &&
           gelf_getchdr(section, &packed) && packed.ch_type == COMPRESSED_WITH_ZSTD;
}

void *object__decompress_zstd(Elf_Scn *section, size_t *size)
{
    GElf_Chdr packed;
    Elf_Data *data = gelf_getchdr(section, &packed) ? elf_getdata(section, NULL) : NULL;
    void *plain =
        data && packed.ch_size <= MAX_DEBUG_SECTION_BYTES ? malloc(packed.ch_size + 1) : NULL;

    if (plain && ZSTD_decompress(plain, packed.ch_size, (const u8 *)data->d_buf + sizeof(packed),
                                 data->d_size - sizeof(packed)) == packed.ch_size) {
        *size = packed.ch_size;
        return plain;
    }
    free(plain);
    return NULL;
}

struct bytes object__section(Elf *elf, const char *name, u64 *address)
{
    GElf_Shdr header;
    GElf_Chdr packed;
    Elf_Scn *section = find_section(elf, name, &header);

    if (!section || header.sh_size > MAX_SECTION_BYTES)
        return (struct bytes){0};
    if (header.sh_flags & SHF_COMPRESSED &&
        (!gelf_getchdr(section, &packed) || packed.ch_size > MAX_SECTION_BYTES ||
         elf_compress(section, 0, 0) < 0))
        return (struct bytes){0};
    Elf_Data *data = elf_getdata(section, NULL);

    *address = header.sh_addr;
    return data && data->d_buf ? bytes__of(data->d_buf, data->d_size) : (struct bytes){0};
}

struct bytes object__bytes_at(Elf *elf, u64 address)
{
    GElf_Shdr header;
    Elf_Data *data;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_ALLOC &&
            address - header.sh_addr < header.sh_size && header.sh_size <= MAX_SECTION_BYTES &&
            (data = elf_getdata(section, NULL)) && data->d_buf)
            return bytes__from(bytes__of(data->d_buf, data->d_size), address - header.sh_addr);
    return (struct bytes){0};
}

u64 object__section_size(Elf *elf, const char *name)
{
    GElf_Shdr header;

    return find_section(elf, name, &header) ? header.sh_size : 0;
}

bool object__segment(Elf *elf, u32 type, GElf_Phdr *segment)
{
    for (int i = 0; gelf_getphdr(elf, i, segment); i++)
        if (segment->p_type == type)
            return true;
    return false;
}

bool object__segment_at(Elf *elf, u64 address, GElf_Phdr *segment)
{
    for (int i = 0; gelf_getphdr(elf, i, segment); i++)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return true;
    return false;
}

bool object__address_of(Elf *elf, u64 offset, u64 *address)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz) {
            *address = offset - segment.p_offset + segment.p_vaddr;
            return true;
        }
    }
    return false;
}

bool object__hex_id(const void *id, ssize_t size, char hex[2 * MAX_BUILD_ID + 1])
{
    if (size < 2 || size > MAX_BUILD_ID)
        return false;
    for (ssize_t i = 0; i < size; i++)
        snprintf(hex + 2 * i, 3, "%02x", ((const u8 *)id)[i]);
    return true;
}

bool object__code_segment(Elf *elf, GElf_Phdr *segment)
{
    for (int i = 0; gelf_getphdr(elf, i, segment); i++)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            return true;
    return false;
}

u64 object__exported(Elf *elf, const char *name)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    /* A program that is linked statically has only the full table. */
    Elf_Scn *table = find_section(elf, ".dynsym", &header) ?: find_section(elf, ".symtab", &header);
    Elf_Data *names = table ? elf_getdata(elf_getscn(elf, header.sh_link), NULL) : NULL;
    size_t size = strlen(name) + 1;

    if (!names || !names->d_buf || !memmem(names->d_buf, names->d_size, name, size))
        return 0;
    Elf_Data *symbols = elf_getdata(table, NULL);

    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_name <= names->d_size - size &&
            !memcmp((const char *)names->d_buf + symbol.st_name, name, size))
            return symbol.st_value;
    return 0;
}
