#include "probe/blocked_call.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/background.h"
#include "base/file.h"

#define MOUNT_ID_FIELD "mnt_id:"
#define PATIENCE_NS (20 * NS_PER_MS)

/* The calls whose first argument is a descriptor. */
static const struct {
    long number;
    enum wait_kind kind;
} descriptor_calls[] = {
    {SYS_read, WAIT_READ},       {SYS_pread64, WAIT_READ},         {SYS_readv, WAIT_READ},
    {SYS_preadv, WAIT_READ},     {SYS_preadv2, WAIT_READ},         {SYS_write, WAIT_WRITE},
    {SYS_pwrite64, WAIT_WRITE},  {SYS_writev, WAIT_WRITE},         {SYS_pwritev, WAIT_WRITE},
    {SYS_pwritev2, WAIT_WRITE},  {SYS_fsync, WAIT_SYNC},           {SYS_fdatasync, WAIT_SYNC},
    {SYS_syncfs, WAIT_SYNC},     {SYS_sync_file_range, WAIT_SYNC}, {SYS_ftruncate, WAIT_OTHER},
    {SYS_fallocate, WAIT_OTHER}, {SYS_fstat, WAIT_OTHER},          {SYS_getdents64, WAIT_OTHER},
};

static void read_descriptor(pid_t tid, u32 fd, struct blocked_call *call)
{
    char text[256];

    snprintf(text, sizeof(text), "/proc/%d/fd/%u", tid, fd);
    ssize_t length = readlink(text, call->path, sizeof(call->path) - 1);

    call->path[MAX(length, 0)] = '\0';
    if (file__read_text(text, sizeof(text), "/proc/%d/fdinfo/%u", tid, fd))
        return;
    const char *field = strstr(text, MOUNT_ID_FIELD);

    if (field)
        call->mount_id = (int)strtol(field + strlen(MOUNT_ID_FIELD), NULL, 10);
}

static bool read_call(pid_t tid, struct blocked_call *call)
{
    char text[256], *rest;

    if (file__read_text(text, sizeof(text), "/proc/%d/syscall", tid))
        return false;
    long number = strtol(text, &rest, 10);

    if (rest == text)
        return false;
    call->kind = number < 0                                  ? WAIT_FAULT
                 : number == SYS_sync || number == SYS_msync ? WAIT_SYNC
                                                             : WAIT_OTHER;
    call->awaits_child = number == SYS_clone || number == SYS_clone3;
#ifdef SYS_vfork
    call->awaits_child |= number == SYS_vfork;
#endif
    for (size_t i = 0; i < ARRAY_SIZE(descriptor_calls); i++) {
        if (descriptor_calls[i].number == number) {
            call->kind = descriptor_calls[i].kind;
            read_descriptor(tid, strtoul(rest, NULL, 16), call);
        }
    }
    return true;
}

struct call_query {
    pid_t tid;
    bool known;
    struct blocked_call call;
};

static void run_query(void *data)
{
    struct call_query *query = data;

    query->known = read_call(query->tid, &query->call);
}

/* These files wait for a process that is stuck in an exec. */
bool blocked_call__read(pid_t tid, struct blocked_call *call)
{
    const struct call_query asked = {tid, .call = {WAIT_OTHER, .mount_id = -1}};
    struct background *job = background__start(run_query, &asked, sizeof(asked));
    const struct call_query *answer = (job ? background__result(job, PATIENCE_NS) : NULL) ?: &asked;
    bool known = answer->known;

    *call = answer->call;
    background__release(job);
    return known;
}
