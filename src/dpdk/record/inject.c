/*
 * The seized thread only makes a few system calls and starts a new thread. That one calls dlopen,
 * so a loader lock that is held elsewhere holds up nothing of the program's. The library and the
 * region are memfds of the process's own, so neither its mounts nor its user matter.
 */
#include "dpdk/record/inject.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "dpdk/record/preload.h"
#include "dpdk/record/remote_call.h"
#include "dpdk/record/seccomp.h"

#define LOAD_PATIENCE_NS (2 * NS_PER_S)
#define ARGUMENTS(...) ((const u64[CALL_ARGUMENTS]){__VA_ARGS__})

struct injection {
    pid_t pid, tid;
    const char *library;
    struct image image;
    struct remote_thread thread;
    u64 pthread_create, dlsym;
    struct region_lease *lease;

    /* In the process; negative until they exist. */
    long library_fd, region_fd, code, region;
    u64 code_size, loader_offset;

    int err;
    char message[512];
};

/* Takes the very descriptor, so the process cannot make platio open a file with more rights. */
static int make_memfd(struct injection *self, long *theirs)
{
    *theirs = remote_thread__syscall(
        &self->thread, "memfd_create",
        ARGUMENTS(SYS_memfd_create, self->thread.note, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (*theirs < 0)
        return (int)*theirs;
    int process = (int)syscall(SYS_pidfd_open, self->pid, 0);
    int ours = process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, *theirs, 0);

    if (ours < 0)
        ours = fail_errno("cannot share a descriptor with it");
    if (process >= 0)
        close(process);
    return ours;
}

static int fill_library(struct injection *self, int fd)
{
    struct stat status;

    if (fcntl(fd, F_GET_SEALS) < 0)
        return fail_errno("cannot share a descriptor with it");
    int err = library__copy(self->library, fd);

    if (err)
        return err;
    if (fstat(fd, &status) || elf__function_offset(fd, LOAD_FUNCTION, &self->loader_offset))
        return fail(-ENOEXEC, "%s is not platio's library", self->library);
    self->code_size = status.st_size;
    return 0;
}

static int place_library(struct injection *self)
{
    int fd = make_memfd(self, &self->library_fd);

    if (fd < 0)
        return fd;
    int err = fill_library(self, fd);

    close(fd);
    if (err)
        return err;
    self->code =
        remote_thread__syscall(&self->thread, "mmap",
                               ARGUMENTS(SYS_mmap, 0, self->code_size, PROT_READ | PROT_EXEC,
                                         MAP_PRIVATE, self->library_fd));
    return (int)MIN(self->code, 0);
}

static int place_region(struct injection *self)
{
    int fd = make_memfd(self, &self->region_fd);
    int err = fd < 0 ? fd : region_lease__open(fd, &self->lease);

    if (err)
        return err;
    struct load_request *load = &region_lease__region(self->lease)->load;

    *load = (struct load_request){
        .dlsym = self->dlsym,
        .library_fd = (s32)self->library_fd,
        .names = {"dlopen", "dlerror", "close", "pthread_detach", "munmap", ATTACH_FUNCTION},
    };
    snprintf(load->path, sizeof(load->path), "/proc/thread-self/fd/%ld", self->library_fd);
    self->region =
        remote_thread__syscall(&self->thread, "mmap",
                               ARGUMENTS(SYS_mmap, 0, sizeof(struct region), PROT_READ | PROT_WRITE,
                                         MAP_SHARED, self->region_fd));
    return (int)MIN(self->region, 0);
}

static int close_there(struct injection *self, long *fd)
{
    long number = *fd;

    *fd = -1;
    return number < 0
               ? 0
               : (int)remote_thread__syscall(&self->thread, "close", ARGUMENTS(SYS_close, number));
}

static void unmap_there(struct injection *self, long address, u64 size)
{
    if (address >= 0)
        remote_thread__syscall(&self->thread, "munmap", ARGUMENTS(SYS_munmap, address, size));
}

/* Each call has a bad argument, which only a kernel that offers the call can object to. */
int inject__check_kernel(void)
{
    if (syscall(SYS_pidfd_getfd, -1, 0, 0) < 0 && errno != EBADF)
        return fail_errno("attaching needs pidfd_getfd, from Linux 5.6");
    if (syscall(SYS_openat2, -1, "", NULL, 0L) < 0 && errno != EINVAL)
        return fail_errno("attaching needs openat2, from Linux 5.6");
    return 0;
}

static int examine(struct injection *self)
{
    int err = image__open(&self->image, self->pid);

    if (err)
        return err;
    if (!image__exports(&self->image, "rte_eth_add_first_rx_callback"))
        return fail(-ENOTSUP, "it does not export DPDK's functions (link it with -rdynamic)");
    self->pthread_create = image__libc_function(&self->image, "pthread_create");
    self->dlsym = image__libc_function(&self->image, "dlsym");
    return self->pthread_create && self->dlsym ? 0
                                               : fail(-ENOTSUP, "it does not use a shared glibc");
}

static int start_loader(struct injection *self)
{
    int err = examine(self);

    err = err ?: remote_thread__seize(&self->thread, &self->image, self->tid, "platio-dpdk");
    err = err ?: seccomp__check(self->tid);
    err = err ?: place_library(self);
    err = err ?: place_region(self);
    err = err ?: close_there(self, &self->region_fd);
    if (err)
        return err;
    err = remote_thread__set_call(&self->thread, self->pthread_create,
                                  ARGUMENTS(self->region + offsetof(struct region, load.thread), 0,
                                            self->code + self->loader_offset, self->region));
    return err ?: remote_thread__await_clone(&self->thread);
}

static void clean_up(struct injection *self)
{
    if (self->err == -ECHILD) { /* the thread has begun to restore itself */
        remote_thread__release(&self->thread);
        if (remote_thread__seize(&self->thread, &self->image, self->tid, ""))
            return;
    }
    close_there(self, &self->library_fd);
    close_there(self, &self->region_fd);
    unmap_there(self, self->code, self->code_size);
    unmap_there(self, self->region, sizeof(struct region));
}

/* On a thread of its own, whose end detaches even from a thread that never stopped. */
static void *trace(void *context)
{
    struct injection *self = context;

    self->err = start_loader(self);
    if (self->err) {
        snprintf(self->message, sizeof(self->message), "%s", error__text());
        clean_up(self);
    }
    remote_thread__release(&self->thread);
    image__close(&self->image);
    return NULL;
}

static int await_loader(const struct load_request *load)
{
    s64 deadline = clock__now() + LOAD_PATIENCE_NS;

    while (PUBLISHED(load->status) == LOAD_PENDING && clock__now() < deadline)
        clock__sleep(200 * NS_PER_US);
    switch (PUBLISHED(load->status)) {
    case LOAD_PENDING:
        return 1;
    case LOAD_DONE:
        return 0;
    case LOAD_NO_DPDK:
        return fail(-ENOTSUP, "the library cannot find DPDK's functions in it");
    case LOAD_OCCUPIED:
        return fail(-EBUSY, "another collection is counting its polls");
    default:
        return fail(-ENOEXEC, "dlopen failed in it: %.*s", (int)sizeof(load->error), load->error);
    }
}

int inject__library(pid_t pid, pid_t tid, const char *library, struct region_lease **lease)
{
    struct injection self = {pid,        tid,         library, .library_fd = -1, .region_fd = -1,
                             .code = -1, .region = -1};
    pthread_t tracer;

    if (inject__check_kernel())
        return -ENOTSUP;
    errno = pthread_create(&tracer, NULL, trace, &self);
    if (errno)
        return fail_errno("cannot start a thread");
    pthread_join(tracer, NULL);
    int result = self.err ? fail(self.err, "%s", self.message)
                          : await_loader(&region_lease__region(self.lease)->load);

    if (result < 0)
        region_lease__close(self.lease);
    else
        *lease = self.lease;
    return result;
}
