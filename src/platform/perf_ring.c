#include "platform/perf_ring.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

int perf_ring__add_event(struct perf_ring *ring, int fd, size_t bytes)
{
    if (ring->page)
        return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ? -errno : 0;
    void *page =
        mmap(NULL, sysconf(_SC_PAGESIZE) + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (page == MAP_FAILED)
        return -errno;
    *ring = (struct perf_ring){fd, page, bytes};
    return 0;
}

void perf_ring__close(struct perf_ring *ring)
{
    if (ring->page)
        munmap(ring->page, sysconf(_SC_PAGESIZE) + ring->bytes);
    ring->page = NULL;
}

void perf_ring__copy(const struct perf_ring *ring, u64 position, void *to, size_t size)
{
    /* Kernels before 4.1 do not say where the data starts. */
    const u8 *data = (const u8 *)ring->page + (ring->page->data_offset ?: (u64)getpagesize());
    size_t at = position % ring->bytes, first = MIN(size, ring->bytes - at);

    memcpy(to, data + at, first);
    memcpy((u8 *)to + first, data, size - first);
}

u64 perf_ring__word(const struct perf_ring *ring, u64 position)
{
    u64 word;

    perf_ring__copy(ring, position, &word, sizeof(word));
    return word;
}

static u64 head_of(const struct perf_ring *ring)
{
    return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

u64 perf_ring__drain(struct perf_ring *ring, perf_record_handler handler, void *context)
{
    struct perf_event_header header;
    u64 lost = 0, largest = 0;

    if (!ring->page)
        return 0;
    u64 head = head_of(ring), tail = ring->page->data_tail;

    for (u64 at = tail; at < head; at += header.size) {
        perf_ring__copy(ring, at, &header, sizeof(header));
        largest = MAX(largest, header.size);
        if (header.type == PERF_RECORD_LOST) /* an event's id, then the count */
            lost += perf_ring__word(ring, at + sizeof(header) + sizeof(u64));
        else
            handler(context, ring, at, header);
    }
    __atomic_store_n(&ring->page->data_tail, head, __ATOMIC_RELEASE);
    head = head_of(ring);
    if (head - tail + largest >= ring->bytes)
        ring->full_at = head;
    return lost;
}

bool perf_ring__may_hide_losses(const struct perf_ring *ring)
{
    return ring->full_at && ring->full_at == head_of(ring);
}
