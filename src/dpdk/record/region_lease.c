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

struct region_lease {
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
    struct region_lease *lease = context;

    lease->robust_entry.next = &lease->robust_head.list;
    lease->robust_head = (struct robust_list_head){
        .list.next = &lease->robust_entry,
        .futex_offset = (long)((uintptr_t)&lease->region->lease - (uintptr_t)&lease->robust_entry),
    };
    if (!syscall(SYS_set_robust_list, &lease->robust_head, sizeof(lease->robust_head)))
        PUBLISH(lease->region->lease, gettid());
    sem_post(&lease->taken);
    await(&lease->ended);
    return NULL;
}

static int map_and_lease(struct region_lease *lease)
{
    struct stat status;

    /* Sealed, because reading past the end of a file that the target shrank would kill platio. */
    if (fcntl(lease->fd, F_GET_SEALS) < 0 || ftruncate(lease->fd, sizeof(struct region)) ||
        fcntl(lease->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) ||
        fstat(lease->fd, &status) || status.st_size != sizeof(struct region))
        return fail_errno("cannot set up shared memory");
    void *mapping =
        mmap(NULL, sizeof(struct region), PROT_READ | PROT_WRITE, MAP_SHARED, lease->fd, 0);

    if (mapping == MAP_FAILED)
        return fail_errno("cannot map shared memory");
    lease->region = mapping;
    lease->region->magic = REGION_MAGIC;
    errno = pthread_create(&lease->holder, NULL, hold_lease, lease);
    if (errno)
        return fail_errno("cannot start a thread");
    lease->held = true;
    await(&lease->taken);
    return region__is_leased(lease->region) ? 0 : fail(-ENOSYS, "robust futexes do not work here");
}

int region_lease__open(int fd, struct region_lease **result)
{
    struct region_lease *lease = calloc(1, sizeof(*lease));

    if (!lease) {
        close(fd);
        return fail_memory();
    }
    lease->fd = fd;
    sem_init(&lease->taken, 0, 0);
    sem_init(&lease->ended, 0, 0);
    int err = map_and_lease(lease);

    if (err)
        region_lease__close(lease);
    else
        *result = lease;
    return err;
}

void region_lease__close(struct region_lease *lease)
{
    if (!lease)
        return;
    if (lease->held) {
        sem_post(&lease->ended);
        pthread_join(lease->holder, NULL);
    }
    if (lease->region)
        munmap(lease->region, sizeof(struct region));
    close(lease->fd);
    free(lease);
}

struct region *region_lease__region(const struct region_lease *lease)
{
    return lease->region;
}

int region_lease__fd(const struct region_lease *lease)
{
    return lease->fd;
}
