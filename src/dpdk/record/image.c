#include "dpdk/record/image.h"

#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platform/processes.h"

#define COMPARED_BYTES 32
#define LARGEST_LIBC_TEXT (64 << 20)

static int address_to_offset(Elf *elf, u64 address, u64 *offset)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz) {
            *offset = address - segment.p_vaddr + segment.p_offset;
            return 0;
        }
    }
    return -ENOENT;
}

static int find_function(Elf *elf, const char *name, u64 *offset)
{
    GElf_Shdr header;
    GElf_Sym symbol;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
            continue;
        Elf_Data *symbols = elf_getdata(section, NULL);

        for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
            const char *found = elf_strptr(elf, header.sh_link, symbol.st_name);

            if (symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && found &&
                strcmp(found, name) == 0)
                return address_to_offset(elf, symbol.st_value, offset);
        }
    }
    return -ENOENT;
}

int elf__function_offset(int fd, const char *name, u64 *offset)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    int err = elf && gelf_getclass(elf) == ELFCLASS64 ? find_function(elf, name, offset) : -ENOENT;

    elf_end(elf);
    return err;
}

static int add_mapping(void *context, const struct process_mapping *listed)
{
    struct image *image = context;
    struct image_mapping mapping = {listed->start, listed->end, listed->offset, listed->executable,
                                    strdup(listed->path)};

    if (mapping.path && !vec_push(&image->mappings, mapping))
        return 0;
    free(mapping.path);
    return fail_memory();
}

int image__open(struct image *image, pid_t pid)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/mem", pid);
    *image = (struct image){pid, open(path, O_RDWR | O_CLOEXEC)};
    if (image->memory_fd < 0)
        return fail_errno("cannot open its memory, which takes root or CAP_SYS_PTRACE");
    return processes__read_maps(pid, add_mapping, image);
}

void image__close(struct image *image)
{
    if (image->pid && image->memory_fd >= 0)
        close(image->memory_fd);
    vec_each(mapping, &image->mappings)
        free(mapping->path);
    vec_free(&image->mappings);
}

static int open_regular(const char *path)
{
    struct stat status;

    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

/* map_files also reaches a file that was replaced since, but only root may use it. */
static int open_mapped_file(const struct image *image, const struct image_mapping *mapping)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "/proc/%d/map_files/%llx-%llx", image->pid, mapping->start,
             mapping->end);
    int fd = open_regular(path);

    snprintf(path, sizeof(path), "/proc/%d/root%s", image->pid, mapping->path);
    return fd >= 0 ? fd : open_regular(path);
}

/* The code in memory must equal the file's, or the address would lead into something else. */
static u64 function_in(const struct image *image, const struct image_mapping *mapping,
                       const char *name)
{
    int fd = mapping->executable && *mapping->path == '/' ? open_mapped_file(image, mapping) : -1;
    u8 in_file[COMPARED_BYTES], in_memory[COMPARED_BYTES];
    u64 offset = 0;

    if (fd < 0)
        return 0;
    bool found = !elf__function_offset(fd, name, &offset) &&
                 offset - mapping->offset < mapping->end - mapping->start;
    u64 address = mapping->start + offset - mapping->offset;

    found = found && pread(fd, in_file, COMPARED_BYTES, (off_t)offset) == COMPARED_BYTES &&
            pread(image->memory_fd, in_memory, COMPARED_BYTES, (off_t)address) == COMPARED_BYTES &&
            memcmp(in_file, in_memory, COMPARED_BYTES) == 0;
    close(fd);
    return found ? address : 0;
}

bool image__exports(const struct image *image, const char *function)
{
    vec_each(mapping, &image->mappings)
        if (function_in(image, mapping, function))
            return true;
    return false;
}

/* Before glibc 2.34, threads and dlsym had libraries of their own. */
static bool is_libc(const struct image_mapping *mapping)
{
    static const char *const names[] = {"/libc.so", "/libc-2.", "/libpthread", "/libdl"};
    const char *name = strrchr(mapping->path, '/');

    for (size_t i = 0; name && i < ARRAY_SIZE(names); i++)
        if (strncmp(name, names[i], strlen(names[i])) == 0)
            return true;
    return false;
}

u64 image__libc_function(const struct image *image, const char *name)
{
    vec_each(mapping, &image->mappings) {
        u64 address = is_libc(mapping) ? function_in(image, mapping, name) : 0;

        if (address)
            return address;
    }
    return 0;
}

u64 image__find_code(const struct image *image, const void *code, size_t size)
{
    u64 address = 0;

    vec_each(mapping, &image->mappings) {
        if (address || !mapping->executable ||
            !(is_libc(mapping) || strcmp(mapping->path, "[vdso]") == 0))
            continue;
        size_t length = MIN(mapping->end - mapping->start, LARGEST_LIBC_TEXT);
        u8 *text = malloc(length);
        ssize_t got = text ? pread(image->memory_fd, text, length, (off_t)mapping->start) : 0;
        const u8 *found = got > 0 ? memmem(text, got, code, size) : NULL;

        if (found)
            address = mapping->start + (found - text);
        free(text);
    }
    return address;
}

bool image__holds(const struct image *image, u64 start, u64 end)
{
    vec_each(mapping, &image->mappings)
        if (start >= mapping->start && start <= end && end <= mapping->end)
            return true;
    return false;
}

int image__write(const struct image *image, u64 address, const void *bytes, size_t size)
{
    if (pwrite(image->memory_fd, bytes, size, (off_t)address) != (ssize_t)size)
        return fail_errno("cannot write to its memory");
    return 0;
}
