#include "stacks/elf_copy.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "stacks/intervals.h"
#include "stacks/object.h"
#include "stacks/target_root.h"

/* Reading more of the code than the kernel reads ahead would spare the program its own faults. */
#define LARGEST_CODE_SECTION (128 << 10)
#define LARGEST_PIPE (64 << 20)
#define UNPRIVILEGED_PIPE (1 << 20)
#define SECTION_ALIGNMENT 16

static bool starts_with(const char *name, const char *start)
{
    return name && !strncmp(name, start, strlen(start));
}

static bool is_large_code(const GElf_Shdr *header, const char *name)
{
    return header->sh_flags & SHF_ALLOC && header->sh_size > LARGEST_CODE_SECTION &&
           (header->sh_type == SHT_PROGBITS || header->sh_type == SHT_RELA) && name &&
           !starts_with(name, ".eh_frame");
}

/* Go keeps what it knows of inlined calls among its data. */
static bool is_large_go_code(const GElf_Shdr *header, const char *name)
{
    return header->sh_flags & SHF_EXECINSTR && is_large_code(header, name);
}

static bool is_debug(const GElf_Shdr *header UNUSED, const char *name)
{
    return starts_with(name, ".zdebug_") ||
           (starts_with(name, ".debug_") && !starts_with(name, ".debug_frame"));
}

/* Adds the sections of one kind to `holes`, and returns their size. */
static u64 leave_out(Elf *elf, bool (*is_of_kind)(const GElf_Shdr *, const char *),
                     struct intervals *holes)
{
    GElf_Shdr header;
    u64 bytes = 0;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
            is_of_kind(&header, object__section_name(elf, &header)) &&
            !intervals__add(holes, header.sh_offset, header.sh_offset + header.sh_size, 0))
            bytes += header.sh_size;
    }
    return bytes;
}

/* Sets `parts` to the ranges of the file that are to be copied. */
static int choose_parts(int fd, u64 size, u64 debug_limit, u64 limit, struct elf_copy *copy,
                        struct intervals *parts)
{
    Elf *elf = object__open(fd);
    struct intervals holes = {0};
    bool is_go = elf && object__find_section(elf, ".noptrdata");
    u64 at = 0,
        code = elf ? leave_out(elf, is_go ? is_large_go_code : is_large_code, &holes) : size;
    size_t code_holes = holes.count;
    u64 debug = elf ? leave_out(elf, is_debug, &holes) : 0;
    int err = intervals__add(parts, 0, elf ? 0 : MIN(size, SELFMAG), 0);

    copy->lacks_code = code;
    copy->lacks_debug = debug && (debug > debug_limit || size - MIN(size, code) > limit);
    if (!copy->lacks_debug)
        holes.count = code_holes;
    intervals__sort(&holes);
    vec_each(hole, &holes) {
        err = err ? err : intervals__add(parts, at, MIN(hole->start, size), 0);
        at = hole->reach;
    }
    if (elf && !err)
        err = intervals__add(parts, at, size, 0);
    vec_each(part, parts)
        copy->bytes += part->end - part->start;
    vec_free(&holes);
    elf_end(elf);
    return !err && copy->bytes > limit ? -EFBIG : err;
}

/* A place in a list of parts. */
struct position {
    size_t part;
    loff_t offset;
};

static void advance(struct position *at, const struct intervals *parts)
{
    if ((u64)at->offset == parts->items[at->part].end && ++at->part < parts->count)
        at->offset = (loff_t)parts->items[at->part].start;
}

/* Until the pipe is full or all is in it. */
static int fill_pipe(int pipe_fd, int fd, const struct intervals *parts, struct position *at)
{
    for (; at->part < parts->count; advance(at, parts)) {
        ssize_t moved = splice(fd, &at->offset, pipe_fd, NULL,
                               parts->items[at->part].end - at->offset, SPLICE_F_NONBLOCK);

        if (moved <= 0)
            return !moved ? -ETXTBSY : errno == EAGAIN ? 0 : -errno;
    }
    return 0;
}

static int empty_pipe(int pipe_fd, int fd, const struct intervals *parts, struct position *at,
                      struct position end)
{
    if (at->part == end.part && at->offset == end.offset)
        return -EAGAIN;
    for (; at->part < end.part || (at->part < parts->count && at->offset < end.offset);
         advance(at, parts)) {
        u64 last = at->part < end.part ? parts->items[at->part].end : (u64)end.offset;

        if (splice(pipe_fd, NULL, fd, &at->offset, last - at->offset, 0) <= 0)
            return error__negative(-errno);
    }
    return 0;
}

static bool is_unchanged(int fd, const struct stat *before)
{
    struct stat now;

    return !fstat(fd, &now) && now.st_size == before->st_size &&
           nanoseconds(now.st_mtim) == nanoseconds(before->st_mtim);
}

/*
 * A pipe takes the file's pages by reference, many times faster than they can be copied, and does
 * not keep their file system busy. So the file is closed, and `*fd` set to -1, before the copying.
 */
static int copy_parts(int *fd, const struct stat *status, const struct intervals *parts,
                      const struct elf_copy *copy)
{
    struct position read = {0, parts->count ? (loff_t)parts->items[0].start : 0}, written = read;
    u64 room = copy->bytes + 2 * (parts->count + 1) * sysconf(_SC_PAGESIZE);
    int ends[2], err = 0;

    if (pipe2(ends, O_CLOEXEC))
        return -errno;
    if (fcntl(ends[1], F_SETPIPE_SZ, (int)MIN(room, LARGEST_PIPE)) < 0)
        fcntl(ends[1], F_SETPIPE_SZ, UNPRIVILEGED_PIPE);
    while (!err && read.part < parts->count) {
        err = fill_pipe(ends[1], *fd, parts, &read);
        if (!err && read.part == parts->count) {
            err = is_unchanged(*fd, status) ? 0 : -ETXTBSY;
            close(*fd);
            *fd = -1;
        }
        err = err ? err : empty_pipe(ends[0], copy->fd, parts, &written, read);
    }
    close(ends[0]);
    close(ends[1]);
    return err;
}

int elf_copy__make(int fd, u64 debug_limit, u64 limit, struct elf_copy *copy)
{
    struct intervals parts = {0};
    struct stat status;

    *copy = (struct elf_copy){.fd = -1};
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    int err = fstat(fd, &status)
                  ? -errno
                  : choose_parts(fd, status.st_size, debug_limit, limit, copy, &parts);

    if (!err && ((copy->fd = memfd_create("platio-symbols", MFD_CLOEXEC)) < 0 ||
                 ftruncate(copy->fd, status.st_size)))
        err = -errno;
    err = err ? err : copy_parts(&fd, &status, &parts, copy);
    vec_free(&parts);
    if (fd >= 0)
        close(fd);
    if (err && copy->fd >= 0)
        close(copy->fd);
    if (err)
        *copy = (struct elf_copy){.fd = -1};
    return err;
}

static int put_header(int fd, const GElf_Ehdr *file, Elf_Scn *section, const GElf_Shdr *header)
{
    if (lseek(fd, (off_t)(file->e_shoff + elf_ndxscn(section) * sizeof(*header)), SEEK_SET) < 0)
        return -errno;
    return file__write_all(fd, header, sizeof(*header));
}

/* Puts the plain section at the end of the file, and points its header there. */
static int append_plain(int fd, Elf *elf, Elf_Scn *section)
{
    GElf_Ehdr file;
    GElf_Shdr header;
    size_t size;
    void *plain = object__decompress_zstd(section, &size);
    off_t end = (lseek(fd, 0, SEEK_END) + SECTION_ALIGNMENT - 1) & -SECTION_ALIGNMENT;
    int err = plain && gelf_getehdr(elf, &file) && gelf_getshdr(section, &header) ? 0 : -EBADMSG;

    if (!err)
        err = lseek(fd, end, SEEK_SET) < 0 ? -errno : file__write_all(fd, plain, size);
    free(plain);
    if (err)
        return err;
    header.sh_flags &= ~(u64)SHF_COMPRESSED;
    header.sh_offset = end;
    header.sh_size = size;
    return put_header(fd, &file, section, &header);
}

void elf_copy__drop_variables(int copy_fd)
{
    static const char *const names[] = {".debug_loclists", ".debug_loc", ".debug_macro",
                                        ".debug_macinfo"};
    Elf *elf = object__open(copy_fd);
    GElf_Ehdr file;
    bool usable = elf && gelf_getehdr(elf, &file) && file.e_shentsize == sizeof(GElf_Shdr);

    for (size_t i = 0; usable && i < ARRAY_SIZE(names); i++) {
        Elf_Scn *section = object__find_section(elf, names[i]);
        GElf_Shdr header;

        if (!section || !gelf_getshdr(section, &header) || header.sh_type != SHT_PROGBITS)
            continue;
        header.sh_type = SHT_NOBITS;
        header.sh_flags &= ~(u64)SHF_COMPRESSED;
        if (!put_header(copy_fd, &file, section, &header))
            (void)fallocate(copy_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                            (off_t)header.sh_offset, (off_t)header.sh_size);
    }
    elf_end(elf);
}

int elf_copy__decompress(int fd)
{
    Elf *elf = object__open(fd);
    struct elf_copy copy = {.fd = fd};
    int err = 0;

    for (Elf_Scn *section = NULL; elf && !err && (section = elf_nextscn(elf, section));) {
        if (!object__is_zstd(section))
            continue;
        if (copy.fd == fd) {
            int second = fcntl(fd, F_DUPFD_CLOEXEC, 0);

            err = second < 0 ? -errno : elf_copy__make(second, ELF_COPY_ALL, ELF_COPY_ALL, &copy);
        }
        err = err ? err : append_plain(copy.fd, elf, section);
    }
    elf_end(elf);
    if (copy.fd != fd && copy.fd >= 0 && err)
        close(copy.fd);
    if (copy.fd != fd || err)
        close(fd);
    return err ? err : copy.fd;
}
