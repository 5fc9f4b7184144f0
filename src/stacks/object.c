#include "stacks/object.h"

#include <stdio.h>

#include "stacks/unwind.h"

#define MAX_SECTION_BYTES (1ULL << 30)

Elf *object__open(int fd)
{
    GElf_Ehdr header;

    elf_version(EV_CURRENT);
    Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ, NULL);

    if (elf && gelf_getehdr(elf, &header) && header.e_ident[EI_CLASS] == ELFCLASS64 &&
        header.e_machine == (UNWIND_ARM64 ? EM_AARCH64 : EM_X86_64))
        return elf;
    elf_end(elf);
    return NULL;
}

static Elf_Scn *find_section(Elf *elf, const char *name, GElf_Shdr *header)
{
    size_t names;

    if (elf_getshdrstrndx(elf, &names))
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *found =
            gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;

        if (found && !strcmp(found, name) && header->sh_type != SHT_NOBITS)
            return section;
    }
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
