#include "stacks/debugfile.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <unistd.h>
#include <zlib.h>

#include "base/build.h"
#include "base/log.h"
#include "stacks/object.h"

#define DEBUG_ROOT "/usr/lib/debug"

/* What proves a file to be the right one: the build id, or without one the checksum. */
struct search {
    struct debug_files *files;
    const void *build_id;
    ssize_t build_id_size;
    u32 checksum;
    int fd;
    char path[PATH_MAX];
};

static VEC(char *) added_folders;

int debugfile__add_folder(const char *path)
{
    char *folder = realpath(path, NULL);
    int err = folder ? vec_push(&added_folders, folder) : fail_errno("%s", path);

    if (err)
        free(folder);
    return err;
}

static bool has_checksum(int fd, u32 expected)
{
    u8 chunk[16384];
    uLong sum = 0;
    off_t at = 0;

    for (ssize_t size; (size = pread(fd, chunk, sizeof(chunk), at)) > 0; at += size)
        sum = crc32(sum, chunk, size);
    return sum == expected;
}

static int check_file(const struct search *search, int fd)
{
    Elf *elf = object__open(fd);
    const void *id = NULL;
    int err = elf ? 0 : -ENOEXEC;

    if (elf &&
        (search->build_id_size > 0 ? dwelf_elf_gnu_build_id(elf, &id) != search->build_id_size ||
                                         memcmp(id, search->build_id, search->build_id_size) != 0
                                   : !has_checksum(fd, search->checksum)))
        err = -ESTALE;
    elf_end(elf);
    return err;
}

/* libdwfl would keep the file mapped. Closes `fd`, and returns that of a copy or -errno. */
static int copy_file(int fd)
{
    struct elf_copy copy;
    int err = elf_copy__make(fd, ELF_COPY_ALL, ELF_COPY_ALL, &copy);

    if (err)
        return err;
    elf_copy__drop_variables(copy.fd);
    return elf_copy__decompress(copy.fd);
}

/* Takes `fd`, which may be -errno. */
static bool accept_file(struct search *search, int fd, const struct stat *status)
{
    struct debug_files *files = search->files;
    const struct stat *own = &files->binary->file.status;
    int err = fd;

    if (fd >= 0)
        err = status->st_ino == own->st_ino && status->st_size == own->st_size
                  ? -ENOENT
                  : check_file(search, fd);
    if (fd >= 0 && err)
        close(fd);
    if (!err && (err = search->fd = copy_file(fd)) >= 0)
        return true;
    if (err != -ENOENT && err != -ENOTDIR) {
        memcpy(files->refused, search->path, sizeof(files->refused));
        files->refusal = err;
    }
    return false;
}

static bool try_in_own_root(struct search *search)
{
    struct stat status = {0};

    return accept_file(search, open_regular_file(NULL, search->path, 0, &status), &status);
}

static bool try_in_other_root(struct search *search)
{
    const struct target_root *root = &search->files->binary->file.root;
    struct stat status = {0};
    bool found =
        root->identity &&
        accept_file(search, target_root__open_file(root, search->path, 0, &status), &status);

    search->files->from_other_root |= found;
    return found;
}

PRINTF_LIKE(2, 3) static bool try_file(struct search *search, const char *format, ...)
{
    const struct target_root *root = &search->files->binary->file.root;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(search->path, sizeof(search->path), format, arguments);
    va_end(arguments);
    if (root->is_own_directory)
        return try_in_own_root(search) || try_in_other_root(search);
    return try_in_other_root(search) || try_in_own_root(search);
}

static bool try_build_id(struct search *search, const char *root)
{
    char hex[2 * MAX_BUILD_ID + 1];

    return object__hex_id(search->build_id, search->build_id_size, hex) &&
           try_file(search, "%s/.build-id/%.2s/%s.debug", root, hex, hex + 2);
}

static bool try_link(struct search *search, const char *link)
{
    const char *path = search->files->binary->path, *slash = strrchr(path, '/');
    int folder = slash ? (int)(slash - path) : 0;

    if (!link || link[0] == '/')
        return link && try_file(search, "%s", link);
    return try_file(search, "%.*s/%s", folder, path, link) ||
           try_file(search, "%.*s/.debug/%s", folder, path, link) ||
           try_file(search, DEBUG_ROOT "%.*s/%s", folder, path, link);
}

/* A file of the binary's own name is a copy from before it was stripped. */
static bool try_added_folders(struct search *search, const char *link, bool for_dwz)
{
    const char *name = basename(search->files->binary->path);

    vec_each(folder, &added_folders) {
        if (try_build_id(search, *folder) ||
            (link && try_file(search, "%s/%s", *folder, basename(link))) ||
            (!for_dwz && (try_file(search, "%s/%s.debug", *folder, name) ||
                          try_file(search, "%s/%s", *folder, name))))
            return true;
    }
    return false;
}

static bool can_ask_servers(void)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;

    if (build__is_standalone() && !atomic_flag_test_and_set(&warned))
        log__warn("DEBUGINFOD_URLS is ignored: the standalone platio cannot load libdebuginfod. "
                  "Give debug files with --search-dir");
    return !build__is_standalone();
}

/* libdwfl asks a second time, once it has DWARF, for the file that dwz made to be shared. */
static int find_debuginfo(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                          const char *file, const char *link, GElf_Word checksum, char **found)
{
    struct search search = {.files = *context, .checksum = checksum, .fd = -1};
    const char *servers = secure_getenv("DEBUGINFOD_URLS"), *shared_name;
    Dwarf_Addr bias, address;

    dwfl_module_info(module, NULL, NULL, NULL, &bias, NULL, NULL, NULL);
    bool for_dwz = bias != (Dwarf_Addr)-1;

    if (for_dwz)
        search.build_id_size = dwelf_dwarf_gnu_debugaltlink(dwfl_module_getdwarf(module, &bias),
                                                            &shared_name, &search.build_id);
    else
        search.build_id_size =
            dwfl_module_build_id(module, (const unsigned char **)&search.build_id, &address);
    if (try_build_id(&search, DEBUG_ROOT) || try_link(&search, link) ||
        try_added_folders(&search, link, for_dwz)) {
        *found = strdup(search.path);
    } else if (servers && servers[0] && search.build_id_size > 0 && can_ask_servers()) {
        int fd =
            dwfl_standard_find_debuginfo(module, context, name, base, file, link, checksum, found);

        snprintf(search.path, sizeof(search.path), "the file from debuginfod");
        accept_file(&search, fd < 0 ? -ENOENT : fd, &(struct stat){0});
    }
    search.files->has_dwz_file = for_dwz && search.fd >= 0;
    if (search.fd >= 0)
        search.files->refused[0] = 0;
    if (search.fd >= 0 && !for_dwz && !search.files->copy_fd)
        search.files->copy_fd = MAX(fcntl(search.fd, F_DUPFD_CLOEXEC, 3), 0);
    return MAX(search.fd, -1);
}

static int find_elf(Dwfl_Module *module UNUSED, void **context, const char *name UNUSED,
                    Dwarf_Addr base UNUSED, char **file UNUSED, Elf **elf)
{
    *elf = object__open(((const struct debug_files *)*context)->fd);
    return -1;
}

Dwfl_Module *debugfile__report(struct debug_files *files)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = find_elf,
                                             .find_debuginfo = find_debuginfo};
    Elf *elf = object__open(files->fd);
    GElf_Phdr first;
    bool loadable = elf && object__segment(elf, PT_LOAD, &first);
    void **context;

    elf_end(elf);
    if (!loadable || !(files->dwfl = dwfl_begin(&callbacks)))
        return NULL;
    Dwfl_Module *module = dwfl_report_module(files->dwfl, files->binary->path,
                                             first.p_vaddr & -first.p_align, INT64_MAX);

    if (!module || dwfl_report_end(files->dwfl, NULL, NULL))
        return NULL;
    dwfl_module_info(module, &context, NULL, NULL, NULL, NULL, NULL, NULL);
    *context = files;
    return module;
}

static bool is_unpacked(Dwarf *dwarf, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = name && !strncmp(name, ".debug_", strlen(".debug_"))
                           ? object__find_section(dwarf_getelf(dwarf), name)
                           : NULL;

    return section && gelf_getshdr(section, &header) && !(header.sh_flags & SHF_COMPRESSED);
}

/* The copy is in memory, and nearly all of a distribution's file is such sections. */
void debugfile__end_reading(struct debug_files *files, Dwarf *dwarf)
{
    Elf *elf = files->copy_fd && dwarf ? object__open(files->copy_fd) : NULL;
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_COMPRESSED &&
            is_unpacked(dwarf, object__section_name(elf, &header)))
            (void)fallocate(files->copy_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                            (off_t)header.sh_offset, (off_t)header.sh_size);
    }
    elf_end(elf);
    if (files->copy_fd)
        close(files->copy_fd);
    files->copy_fd = 0;
}
