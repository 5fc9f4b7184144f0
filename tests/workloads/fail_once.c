/*
 * A library to preload into platio, which makes one allocation or one write fail.
 *
 *   FAIL_LOG=FILE     gets a line for each new stack that allocates or writes: "alloc" or "write",
 *                     then the return addresses that lie in the program, as offsets. If there is
 *                     something to fail, it gets only the file whose code made the call that failed
 *   FAIL_ALLOC=OFFSET the first allocation with this return address on its stack fails
 *   FAIL_WRITE=OFFSET likewise for a write to a file, which stores half of its bytes first
 *   FAIL_NTH_WRITE=N  the Nth write to a file does
 */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CALLER __builtin_return_address(0)
#define MAX_FRAMES 24
#define SEEN_SLOTS (1 << 20)

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's names for its own allocator */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

static uintptr_t program_start, program_end;
static unsigned long alloc_site, write_site, nth_write;
static const char *log_path;
static atomic_ulong writes;
static atomic_bool ready, failed, seen[SEEN_SLOTS];
static __attribute__((tls_model("initial-exec"))) _Thread_local bool inside;

static void log_line(const char *line, size_t length)
{
    int fd = open(log_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);

    syscall(SYS_write, fd, line, length);
    close(fd);
}

static bool fail_now(void *caller)
{
    Dl_info code = {.dli_fname = ""};

    if (atomic_exchange(&failed, true))
        return false;
    dladdr(caller, &code);
    log_line(code.dli_fname, strlen(code.dli_fname));
    return true;
}

static bool should_fail(const char *kind, unsigned long site, void *caller)
{
    bool listing = !alloc_site && !write_site && !nth_write;

    if (!ready || failed || inside || !(listing || site))
        return false;
    void *frames[MAX_FRAMES];
    char line[MAX_FRAMES * 18 + 16];
    unsigned long hash = 0;
    bool found = false;

    inside = true;
    int count = backtrace(frames, MAX_FRAMES), length = sprintf(line, "%s", kind);

    for (int i = 0; i < count; i++) {
        unsigned long offset = (uintptr_t)frames[i] - program_start;

        if (offset >= program_end - program_start)
            continue;
        found |= offset == site;
        hash = (hash + offset) * 0x9e3779b97f4a7c15;
        if (listing)
            length += sprintf(line + length, " %lx", offset);
    }
    line[length++] = '\n';
    if (listing && !atomic_exchange(&seen[(hash >> 32) % SEEN_SLOTS], true))
        log_line(line, length);
    inside = false;
    return found && fail_now(caller);
}

static bool is_out_of_memory(void *caller)
{
    if (!should_fail("alloc", alloc_site, caller))
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return is_out_of_memory(CALLER) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return is_out_of_memory(CALLER) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
    return size && is_out_of_memory(CALLER) ? NULL : __libc_realloc(old, size);
}

ssize_t write(int fd, const void *bytes, size_t size)
{
    struct stat status;

    if (fd > STDERR_FILENO && !fstat(fd, &status) && S_ISREG(status.st_mode) &&
        (++writes == nth_write ? fail_now(CALLER) : should_fail("write", write_site, CALLER))) {
        syscall(SYS_write, fd, bytes, size / 2);
        errno = ENOSPC;
        return -1;
    }
    return syscall(SYS_write, fd, bytes, size);
}

/* The first object is the program. */
static int find_program(struct dl_phdr_info *info, size_t size, void *context)
{
    program_start = info->dlpi_addr;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type == PT_LOAD)
            program_end = program_start + info->dlpi_phdr[i].p_vaddr + info->dlpi_phdr[i].p_memsz;
    }
    return 1;
}

static unsigned long number(const char *name)
{
    const char *text = getenv(name);

    return text ? strtoul(text, NULL, 0) : 0;
}

__attribute__((constructor)) static void start(void)
{
    void *frame;

    unsetenv("LD_PRELOAD");
    log_path = getenv("FAIL_LOG");
    alloc_site = number("FAIL_ALLOC");
    write_site = number("FAIL_WRITE");
    nth_write = number("FAIL_NTH_WRITE");
    dl_iterate_phdr(find_program, NULL);
    backtrace(&frame, 1); /* loads the unwinder */
    ready = true;
}
