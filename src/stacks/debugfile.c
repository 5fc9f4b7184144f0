#include "stacks/debugfile.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <unistd.h>
#include <zlib.h>

#include "stacks/object.h"

#define DEBUG_ROOT "/usr/lib/debug"

/* What proves a file to be the right one: the build id, or without one the checksum. */
struct search {
    const struct binary *binary;
    const void *build_id;
    ssize_t build_id_size;
    u32 checksum;
    int fd;
    char path[PATH_MAX];
};

static bool has_checksum(int fd, u32 expected)
{
    u8 chunk[16384];
    uLong sum = 0;
    off_t at = 0;

    for (ssize_t size; (size = pread(fd, chunk, sizeof(chunk), at)) > 0; at += size)
        sum = crc32(sum, chunk, size);
    return sum == expected;
}

static bool accept_file(struct search *search, int fd, const struct stat *status)
{
    Elf *elf = object__open(fd);
    const void *id = NULL;
    bool right = elf && (status->st_ino != search->binary->status.st_ino ||
                         status->st_dev != search->binary->status.st_dev);

    if (right && search->build_id_size > 0)
        right = dwelf_elf_gnu_build_id(elf, &id) == search->build_id_size &&
                !memcmp(id, search->build_id, search->build_id_size);
    else if (right)
        right = has_checksum(fd, search->checksum);
    elf_end(elf);
    if (right)
        search->fd = fd;
    else if (fd >= 0)
        close(fd);
    return right;
}

PRINTF_LIKE(2, 3) static bool try_file(struct search *search, const char *format, ...)
{
    struct stat status = {0};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(search->path, sizeof(search->path), format, arguments);
    va_end(arguments);
    return accept_file(search, binary__open_beside(search->binary, search->path, 0, &status),
                       &status) ||
           (search->binary->root_fd >= 0 &&
            accept_file(search, binary__open_regular(AT_FDCWD, search->path, 0, &status), &status));
}

static bool try_build_id(struct search *search)
{
    char hex[2 * MAX_BUILD_ID + 1];

    return object__hex_id(search->build_id, search->build_id_size, hex) &&
           try_file(search, DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex, hex + 2);
}

static bool try_link(struct search *search, const char *link)
{
    const char *path = search->binary->path, *slash = strrchr(path, '/');
    int folder = slash ? (int)(slash - path) : 0;

    if (!link || link[0] == '/')
        return link && try_file(search, "%s", link);
    return try_file(search, "%.*s/%s", folder, path, link) ||
           try_file(search, "%.*s/.debug/%s", folder, path, link) ||
           try_file(search, DEBUG_ROOT "%.*s/%s", folder, path, link);
}

/* libdwfl asks a second time, once it has DWARF, for the file that dwz made to be shared. */
static int find_debuginfo(Dwfl_Module *module, void **binary, const char *name, Dwarf_Addr base,
                          const char *file, const char *link, GElf_Word checksum, char **found)
{
    struct search search = {.binary = *binary, .checksum = checksum};
    const char *servers = secure_getenv("DEBUGINFOD_URLS"), *shared_name;
    Dwarf_Addr bias, address;

    dwfl_module_info(module, NULL, NULL, NULL, &bias, NULL, NULL, NULL);
    if (bias == (Dwarf_Addr)-1)
        search.build_id_size =
            dwfl_module_build_id(module, (const unsigned char **)&search.build_id, &address);
    else
        search.build_id_size = dwelf_dwarf_gnu_debugaltlink(dwfl_module_getdwarf(module, &bias),
                                                            &shared_name, &search.build_id);
    if (try_build_id(&search) || try_link(&search, link)) {
        *found = strdup(search.path);
        return search.fd;
    }
    if (!servers || !servers[0] || search.build_id_size <= 0)
        return -1;
    return dwfl_standard_find_debuginfo(module, binary, name, base, file, link, checksum, found);
}

static int find_elf(Dwfl_Module *module UNUSED, void **binary, const char *name UNUSED,
                    Dwarf_Addr base UNUSED, char **file UNUSED, Elf **elf)
{
    *elf = object__open(((const struct binary *)*binary)->fd);
    return -1;
}

Dwfl_Module *debugfile__report(struct binary *binary, Dwfl **dwfl)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = find_elf,
                                             .find_debuginfo = find_debuginfo};
    Elf *elf = object__open(binary->fd);
    GElf_Phdr first;
    bool loadable = elf && object__segment(elf, PT_LOAD, &first);
    void **context;

    elf_end(elf);
    if (!loadable || !(*dwfl = dwfl_begin(&callbacks)))
        return NULL;
    Dwfl_Module *module =
        dwfl_report_module(*dwfl, binary->path, first.p_vaddr & -first.p_align, INT64_MAX);

    if (!module || dwfl_report_end(*dwfl, NULL, NULL))
        return NULL;
    dwfl_module_info(module, &context, NULL, NULL, NULL, NULL, NULL, NULL);
    *context = binary;
    return module;
}
