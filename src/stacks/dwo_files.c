#include "stacks/dwo_files.h"

#include <dwarf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "platform/remote_mounts.h"
#include "stacks/object.h"
#include "stacks/regular_file.h"

static const char *string_of(Dwarf_Die *die, unsigned name)
{
    return dwarf_formstring(dwarf_attr(die, name, &(Dwarf_Attribute){0}));
}

static const char *name_of(Dwarf_Die *skeleton)
{
    return string_of(skeleton, DW_AT_dwo_name) ?: string_of(skeleton, DW_AT_GNU_dwo_name);
}

void dwo_files__path(struct dwarf_unit *unit, const char *binary, char path[PATH_MAX])
{
    const char *name = name_of(&unit->die);
    const char *folder = binary ?: string_of(&unit->die, DW_AT_comp_dir);

    if (!name || name[0] == '/' || !folder)
        snprintf(path, PATH_MAX, "%s", name ?: "");
    else if (binary)
        snprintf(path, PATH_MAX, "%.*s%s", (int)(basename(binary) - binary), binary, name);
    else
        snprintf(path, PATH_MAX, "%s/%s", folder, name);
}

/* The type of that file, or 0. */
static mode_t dwo_type(struct dwarf_unit *unit, const char *binary)
{
    char path[PATH_MAX];
    struct stat status;

    dwo_files__path(unit, binary, path);
    return stat_file(path, &status) ? 0 : status.st_mode & S_IFMT;
}

/* libdw looks beside the file that it has open, which is otherwise a copy in memory. */
static Dwarf *open_in_place(struct dwo_files *files)
{
    int fd = files->beside_elf ? -1 : open_regular_file_in_place(files->path, &(struct stat){0});

    if (fd < 0)
        return files->beside;
    if ((files->beside_elf = object__open(fd))) {
        files->beside = dwarf_begin_elf(files->beside_elf, DWARF_C_READ, NULL);
        elf_cntl(files->beside_elf, ELF_C_FDDONE);
    }
    close(fd);
    return files->beside;
}

static bool find_split_unit(Dwarf *dwarf, struct dwarf_unit *unit, Dwarf_Die *tree)
{
    Dwarf_Die skeleton, split = {0};
    uint64_t wanted, id;

    if (!dwarf_offdie(dwarf, dwarf_dieoffset(&unit->die), &skeleton) ||
        dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, NULL, &wanted, NULL, NULL) ||
        dwarf_cu_info(skeleton.cu, NULL, NULL, NULL, &split, &id, NULL, NULL) || !split.cu ||
        id != wanted)
        return false;
    *tree = split;
    return true;
}

static Dwarf *another_handle(struct dwo_files *files)
{
    if (!files->in_build_folder)
        files->in_build_folder = dwarf_begin_elf(dwarf_getelf(files->dwarf), DWARF_C_READ, NULL);
    return files->in_build_folder;
}

static bool is_remote(struct dwarf_unit *unit, const char *binary)
{
    char path[PATH_MAX];

    dwo_files__path(unit, binary, path);
    return remote_mounts__on_the_way(AT_FDCWD, 0, path);
}

/* libdw checks that the file is the unit's own, but would wait for ever at a pipe or a server. */
bool dwo_files__find(struct dwo_files *files, struct dwarf_unit *unit, Dwarf_Die *tree)
{
    bool is_copy = remote_mounts__on_the_way(AT_FDCWD, 0, files->path);

    if (is_remote(unit, NULL) || (!is_copy && is_remote(unit, files->path)))
        return false;
    mode_t built = dwo_type(unit, NULL);

    if (built && built != S_IFREG)
        return false;
    return (built && find_split_unit(another_handle(files), unit, tree)) ||
           (!is_copy && dwo_type(unit, files->path) == S_IFREG &&
            find_split_unit(open_in_place(files), unit, tree));
}

bool dwo_files__any_open(const struct dwo_files *files)
{
    return files->in_build_folder || files->beside_elf;
}

void dwo_files__close(struct dwo_files *files)
{
    dwarf_end(files->in_build_folder);
    dwarf_end(files->beside);
    elf_end(files->beside_elf);
    *files = (struct dwo_files){files->dwarf, files->path};
}
