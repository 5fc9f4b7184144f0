#include "platform/process_memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "platform/file_worker.h"
#include "platform/remote_mounts.h"

#define PIECE_BYTES 4096 /* which divides every size of a page */
#define MOUNTS_AGE_NS (NS_PER_S / 10)

struct memory_job {
    u32 pid;
    u64 address, size;
    u8 bytes[PIECE_BYTES];
};

u64 process_memory__page(u32 pid, u64 address)
{
    char path[32];
    u64 entry = 0;

    snprintf(path, sizeof(path), "/proc/%u/pagemap", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return 0;
    ssize_t size =
        pread(fd, &entry, sizeof(entry), (off_t)(address / getpagesize() * sizeof(entry)));

    close(fd);
    return size == sizeof(entry) ? entry : 0;
}

static int read_here(u32 pid, u64 address, void *bytes, size_t size)
{
    struct iovec here = {bytes, size}, there = {(void *)(uintptr_t)address, size};
    ssize_t length = process_vm_readv((pid_t)pid, &here, 1, &there, 1, 0);

    return length < 0 ? -errno : (size_t)length == size ? 0 : -EFAULT;
}

static int run_read(UNUSED int lent, void *data)
{
    struct memory_job *job = data;

    return read_here(job->pid, job->address, job->bytes, job->size);
}

/* A page that is not in memory may have to come from a server. */
static int read_piece(u32 pid, u64 address, void *bytes, size_t size)
{
    if (process_memory__page(pid, address) & PAGE_IS_PRESENT)
        return read_here(pid, address, bytes, size);
    struct memory_job job = {pid, address, size};
    int err = file_worker__run(UNKNOWN_MOUNT - pid, run_read, -1, &job, sizeof(job));

    memcpy(bytes, job.bytes, size);
    return err;
}

static bool has_remote_mounts(void)
{
    static _Thread_local s64 next_look_ns;
    static _Thread_local bool any;
    s64 now_ns = clock__now();

    if (now_ns >= next_look_ns) {
        any = remote_mounts__hash();
        next_look_ns = now_ns + MOUNTS_AGE_NS;
    }
    return any;
}

bool process_memory__read(u32 pid, u64 address, void *bytes, size_t size)
{
    bool in_pieces = has_remote_mounts();
    int err = in_pieces ? 0 : read_here(pid, address, bytes, size);

    for (size_t done = 0, piece; in_pieces && !err && done < size; done += piece) {
        piece = MIN(size - done, PIECE_BYTES - (address + done) % PIECE_BYTES);
        err = read_piece(pid, address + done, (u8 *)bytes + done, piece);
    }
    errno = -err;
    return !err;
}

size_t process_memory__read_some(u32 pid, u64 address, void *bytes, size_t most)
{
    size_t done = 0;

    for (size_t piece; done < most; done += piece) {
        piece = MIN(most - done, PIECE_BYTES - (address + done) % PIECE_BYTES);
        if (!process_memory__read(pid, address + done, (u8 *)bytes + done, piece))
            break;
    }
    return done;
}
