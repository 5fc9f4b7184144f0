/* What both the unwinder and the symbolizer need of an ELF file. */
#pragma once

#include <gelf.h>

#include "stacks/bytes.h"

/*
 * NULL unless it is 64-bit and for this machine. The file is read, never mapped: its owner may
 * truncate it at any time. Close it with elf_end.
 */
Elf *object__open(int fd);
/* A section's bytes, decompressed, and its address; no bytes if it is absent. */
struct bytes object__section(Elf *elf, const char *name, u64 *address);
/* The bytes from an address as linked to the end of its section; none if no section holds it. */
struct bytes object__bytes_at(Elf *elf, u64 address);
/* The size of a section as stored, without reading it. */
u64 object__section_size(Elf *elf, const char *name);
/* NULL if it has none. */
const char *object__section_name(Elf *elf, const GElf_Shdr *header);
/* NULL if it is absent. */
Elf_Scn *object__find_section(Elf *elf, const char *name);
bool object__is_zstd(Elf_Scn *section);
/* The plain bytes of such a section, which the caller frees; or NULL. */
void *object__decompress_zstd(Elf_Scn *section, size_t *size);
bool object__segment(Elf *elf, u32 type, GElf_Phdr *segment);
/* The first segment of code. */
bool object__code_segment(Elf *elf, GElf_Phdr *segment);
/* The address as linked of a symbol that it defines for others, or 0. */
u64 object__exported(Elf *elf, const char *name);
/* The loaded segment whose bytes in the file hold an address as linked. */
bool object__segment_at(Elf *elf, u64 address, GElf_Phdr *segment);
/* The address as linked of the code at an offset in the file. */
bool object__address_of(Elf *elf, u64 offset, u64 *address);

#define MAX_BUILD_ID 64
/* False if the build id is missing or absurd. */
bool object__hex_id(const void *id, ssize_t size, char hex[2 * MAX_BUILD_ID + 1]);
