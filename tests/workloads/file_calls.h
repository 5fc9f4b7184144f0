/* What the programs that make known file calls share. Each takes SCENARIO DIRECTORY. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096L
#define RING_ENTRIES 4
#define must(call) checked((long)(call), #call)

static char buffer[1 << 20] __attribute__((aligned(PAGE)));

static inline long checked(long result, const char *what)
{
    if (result < 0) {
        perror(what);
        exit(1);
    }
    return result;
}

static inline int create(const char *name, int flags)
{
    return (int)must(open(name, O_RDWR | O_CREAT | flags, 0644));
}

static struct {
    int fd;
    struct io_uring_params params;
    char *rings;
    struct io_uring_sqe *entries;
} ring;

static inline bool open_ring(void)
{
    ring.fd = (int)syscall(SYS_io_uring_setup, RING_ENTRIES, &ring.params);
    if (ring.fd < 0)
        return false;
    ring.rings = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, IORING_OFF_SQ_RING);
    ring.entries = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, IORING_OFF_SQES);
    for (unsigned i = 0; i < RING_ENTRIES; i++)
        ((unsigned *)(ring.rings + ring.params.sq_off.array))[i] = i;
    return true;
}

/* Submits operations together, and waits for `ends` completions. Returns the last one's result. */
static inline int operate(const struct io_uring_sqe *entries, unsigned count, unsigned ends)
{
    unsigned *tail = (unsigned *)(ring.rings + ring.params.sq_off.tail);
    unsigned *head = (unsigned *)(ring.rings + ring.params.cq_off.head);
    struct io_uring_cqe *completions = (void *)(ring.rings + ring.params.cq_off.cqes);

    for (unsigned i = 0; i < count; i++)
        ring.entries[(*tail + i) % RING_ENTRIES] = entries[i];
    __atomic_store_n(tail, *tail + count, __ATOMIC_RELEASE);
    must(syscall(SYS_io_uring_enter, ring.fd, count, ends, IORING_ENTER_GETEVENTS, NULL, 0));
    int result = ends ? completions[(*head + ends - 1) % ring.params.cq_entries].res : 0;

    __atomic_store_n(head, *head + ends, __ATOMIC_RELEASE);
    errno = -result;
    return result;
}

static inline int operate_one(struct io_uring_sqe entry)
{
    return operate(&entry, 1, !(entry.flags & IOSQE_CQE_SKIP_SUCCESS));
}

#define ENTRY(name, ...) ((struct io_uring_sqe){.opcode = IORING_OP_##name, __VA_ARGS__})
#define OPERATE(...) operate_one(ENTRY(__VA_ARGS__))

struct scenario {
    const char *name;
    void (*run)(void);
};

static inline int run_scenario(const struct scenario *scenarios, size_t count, int argc,
                               char **argv)
{
    for (size_t i = 0; argc == 3 && i < count; i++) {
        if (!strcmp(argv[1], scenarios[i].name)) {
            must(chdir(argv[2]));
            scenarios[i].run();
            return 0;
        }
    }
    fprintf(stderr, "usage: %s SCENARIO DIRECTORY\n", argv[0]);
    return 2;
}
