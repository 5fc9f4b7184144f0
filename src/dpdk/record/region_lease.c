#include "dpdk/record/region_lease.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

struct share {
    int fd;
    struct region *region;
    pthread_t holder;
    bool held;
    sem_t taken, ended;
    struct robust_list_head robust_head;
    struct robust_list robust_entry;
};

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) && errno == EINTR)
        continue;
}

/*
 * Holds the lease until this thread ends. A robust pthread mutex would keep its list pointers in
 * the region, where the target could aim them at platio's memory; here the list is private, and
 * only the futex word is shared.
 */
static void *hold_lease(void *context)
{
    struct share *share = context;

    share->robust_entry.next = &share->robust_head.list;
    share->robust_head = (struct robust_list_head){
        .list.next = &share->robust_entry,
        .futex_offset = (long)((uintptr_t)&share->region->lease - (uintptr_t)&share->robust_entry),
    };
    if (!syscall(SYS_set_robust_list, &share->robust_head, sizeof(share->robust_head)))
        PUBLISH(share->region->lease, gettid());
    sem_post(&share->taken);
    await(&share->ended);
    return NULL;
}

static int map_and_lease(struct share *share)
{
    struct stat status;

    /* Sealed, because reading past the end of a file that the target shrank would kill platio. */
    if (fcntl(share->fd, F_GET_SEALS) < 0 || ftruncate(share->fd, sizeof(struct region)) ||
        fcntl(share->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) ||
        fstat(share->fd, &status) || status.st_size != sizeof(struct region))
        return fail_errno("cannot set up shared memory");
    void *mapping =
        mmap(NULL, sizeof(struct region), PROT_READ | PROT_WRITE, MAP_SHARED, share->fd, 0);

    if (mapping == MAP_FAILED)
        return fail_errno("cannot map shared memory");
    share->region = mapping;
    share->region->magic = REGION_MAGIC;
    errno = pthread_create(&share->holder, NULL, hold_lease, share);
    if (errno)
        return fail_errno("cannot start a thread");
    share->held = true;
    await(&share->taken);
    return region__is_leased(share->region) ? 0 : fail(-ENOSYS, "robust futexes do not work here");
}

int share__open(int fd, struct share **result)
{
    struct share *share = calloc(1, sizeof(*share));

    if (!share) {
        close(fd);
        return fail_memory();
    }
    share->fd = fd;
    sem_init(&share->taken, 0, 0);
    sem_init(&share->ended, 0, 0);
    int err = map_and_lease(share);

    if (err)
        share__close(share);
    else
        *result = share;
    return err;
}

void share__close(struct share *share)
{
    if (!share)
        return;
    if (share->held) {
        sem_post(&share->ended);
        pthread_join(share->holder, NULL);
    }
    if (share->region)
        munmap(share->region, sizeof(struct region));
    close(share->fd);
    free(share);
}

struct region *share__region(const struct share *share)
{
    return share->region;
}

int share__fd(const struct share *share)
{
    return share->fd;
}
