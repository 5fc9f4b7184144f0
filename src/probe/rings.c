/*
 * libbpf's consumer reads one ring until it is empty. Under a steady stream that starves the
 * other rings, and it writes the consumer's position after every event, which takes that cache
 * line from the producer each time. This one reads up to where each ring stood when it began.
 */
#include "probe/rings.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"

/* The default: 8 MiB hold a quarter of a second of one CPU's highest request rate. */
#define LARGEST_RING (4 << 20)
#define SMALLEST_RING (512 << 10)
#define ALL_RINGS (32 << 20)
#define RELEASE_BYTES (64 << 10)
#define BUSY_WAIT_NS NS_PER_MS

struct ring_map {
    int fd;
    u64 *consumer;
    const u64 *producer; /* a page, then the data twice over, so that no event wraps */
};

u32 rings__count(u32 cpus)
{
    u32 count = 1;

    while (count < MIN(cpus, PROBE_MAX_RINGS))
        count *= 2;
    return count;
}

u64 probe__usual_ring_bytes(void)
{
    u32 count = rings__count(MAX(libbpf_num_possible_cpus(), 1));

    return MAX(MIN(ALL_RINGS / count, LARGEST_RING), SMALLEST_RING);
}

static int add_ring(struct rings *rings)
{
    size_t page = getpagesize();

    if (vec_push(&rings->maps, (struct ring_map){-1, MAP_FAILED, MAP_FAILED}))
        return -ENOMEM;
    struct ring_map *ring = &rings->maps.items[rings->maps.count - 1];

    ring->fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "platio_ring", 0, 0, rings->bytes, NULL);
    if (ring->fd < 0)
        return fail_errno("cannot make a ring of %zu bytes", rings->bytes);
    ring->consumer = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
    ring->producer =
        mmap(NULL, page + 2 * rings->bytes, PROT_READ, MAP_SHARED, ring->fd, (off_t)page);
    if (ring->consumer == MAP_FAILED || ring->producer == MAP_FAILED)
        return fail_errno("cannot map a ring");
    return 0;
}

int rings__open(struct rings *rings, int outer_fd, u32 count, u64 bytes)
{
    u32 keys[PROBE_MAX_RINGS] = {0}, stored = count;
    int fds[PROBE_MAX_RINGS] = {0};

    if (bytes > 1U << 30)
        return fail(-EINVAL, "a buffer can hold at most 1 GiB");
    for (rings->bytes = getpagesize(); rings->bytes < bytes;)
        rings->bytes *= 2;
    for (u32 i = 0; i < count; i++) {
        int err = add_ring(rings);

        if (err)
            return err;
        keys[i] = i;
        fds[i] = rings->maps.items[i].fd;
    }
    /* Each update of an array of maps waits for a grace period; a batch may need only one. */
    if (!bpf_map_update_batch(outer_fd, keys, fds, &stored, NULL))
        return 0;
    for (u32 i = 0; i < count; i++) {
        if (bpf_map_update_elem(outer_fd, &keys[i], &fds[i], BPF_ANY))
            return fail_errno("cannot install a ring");
    }
    return 0;
}

/* Edge-triggered, so that only a forced wake-up counts, and not a ring that merely has events. */
int rings__watch(const struct rings *rings, int epoll_fd)
{
    vec_each(ring, &rings->maps) {
        if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, ring->fd,
                      &(struct epoll_event){.events = EPOLLIN | EPOLLET}))
            return fail_errno("cannot wait for a ring");
    }
    return 0;
}

/* A program on another CPU may be in the middle of an event, with whole ones behind it. */
static u32 wait_for_header(const u32 *header)
{
    u32 value = __atomic_load_n(header, __ATOMIC_ACQUIRE);
    s64 give_up = value & BPF_RINGBUF_BUSY_BIT ? clock__now() + BUSY_WAIT_NS : 0;

    while (value & BPF_RINGBUF_BUSY_BIT && clock__now() < give_up)
        value = __atomic_load_n(header, __ATOMIC_ACQUIRE);
    return value;
}

static void drain_ring(struct rings *rings, const struct ring_map *ring)
{
    const u8 *data = (const u8 *)ring->producer + getpagesize();
    u64 end = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
    u64 at = *ring->consumer, released = at;

    rings->drained_bytes += end - at;
    while (at < end) {
        const u32 *header = (const void *)(data + (at & (rings->bytes - 1)));
        const u32 *event = header + BPF_RINGBUF_HDR_SZ / sizeof(*header);
        u32 word = wait_for_header(header), size = word & ~BPF_RINGBUF_DISCARD_BIT;

        if (word & BPF_RINGBUF_BUSY_BIT)
            break;
        if (word == size && *event < EVENT_KINDS && rings->handlers[*event].handle)
            rings->handlers[*event].handle(rings->handlers[*event].context, event, size);
        at += (size + BPF_RINGBUF_HDR_SZ + 7) & ~7U;
        if (at - released >= RELEASE_BYTES)
            __atomic_store_n(ring->consumer, released = at, __ATOMIC_RELEASE);
    }
    if (at != released)
        __atomic_store_n(ring->consumer, at, __ATOMIC_RELEASE);
}

void rings__drain(struct rings *rings)
{
    vec_each(ring, &rings->maps)
        drain_ring(rings, ring);
}

void rings__close(struct rings *rings)
{
    vec_each(ring, &rings->maps) {
        if (ring->consumer != MAP_FAILED)
            munmap(ring->consumer, getpagesize());
        if (ring->producer != MAP_FAILED)
            munmap((void *)ring->producer, getpagesize() + 2 * rings->bytes);
        if (ring->fd >= 0)
            close(ring->fd);
    }
    vec_free(&rings->maps);
}
