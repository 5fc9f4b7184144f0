/* A total while it is being added up. The kernel, the collector and readers all count this way. */
#pragma once

#include "result/records/calls.h"

#define CALL_INLINE static inline __attribute__((always_inline))
#define CALL_MIN_REGION_SHIFT 12
#define CALL_MAX_REGION_SHIFT 59

/* Where each part of a key's `kind` lies. The lowest byte is the call. */
#define KIND_SYSCALL_SHIFT 8
#define KIND_FLAGS_SHIFT 16
#define KIND_REGION_SHIFT 24

struct call_key {
    u64 task, stack, file;
    u32 kind;
    u32 padding; /* 0, since keys are compared as bytes */
};

struct call_counts {
    struct call_key key;
    s64 first_ns, last_ns;
    struct call_sums sums;
    u32 sizes[CALL_BUCKETS], durations[CALL_BUCKETS], region_calls[CALL_REGIONS];
    u64 region_bytes[CALL_REGIONS];
};

/* How many bits a number below 2^32 needs. It has no branches for the verifier to follow. */
CALL_INLINE u64 call__bits(u64 value)
{
    u64 bits = 0;

    /* Each value is first smeared to the right, and its ones are then counted. */
    value |= value >> 1;
    value |= value >> 2;
    value |= value >> 4;
    value |= value >> 8;
    value |= value >> 16;
    bits = value - (value >> 1 & 0x55555555);
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24 & 63;
}

CALL_INLINE u64 call__bucket(u64 value)
{
    u64 bits = call__bits(value >> 31 ? 1ULL << 31 : value);

    __asm__("" : "+r"(bits)); /* keeps the bound where the verifier can see it */
    return bits < CALL_BUCKETS ? bits : CALL_BUCKETS - 1;
}

/* The smallest regions that cover a file of this size. */
CALL_INLINE u32 call__region_shift(u64 size)
{
    u64 units = size ? (size - 1) / CALL_REGIONS >> CALL_MIN_REGION_SHIFT : 0;

    return units >> 32 ? CALL_MAX_REGION_SHIFT : CALL_MIN_REGION_SHIFT + call__bits(units);
}

CALL_INLINE u32 call__kind(const struct call_record *call, u32 region_shift)
{
    return call->call | call->syscall << KIND_SYSCALL_SHIFT |
           (call->flags & CALL_KIND_FLAGS) << KIND_FLAGS_SHIFT | region_shift << KIND_REGION_SHIFT;
}

/* Where a stream of reads and writes has got to. Zeroed, it has seen none. */
struct call_stream {
    u64 begin, end;
    s64 stride;
};

/* Returns the flag of the pattern that a transfer follows, and moves on. */
CALL_INLINE u32 call_stream__advance(struct call_stream *stream, u64 offset, u64 bytes)
{
    s64 stride = (s64)(offset - stream->begin);
    u32 pattern = !stream->end                         ? 0
                  : offset == stream->end              ? CALL_SEQUENTIAL
                  : stride && stride == stream->stride ? CALL_STRIDED
                                                       : CALL_RANDOM;

    stream->stride = stream->end ? stride : 0;
    stream->begin = offset;
    stream->end = offset + bytes;
    return pattern;
}

CALL_INLINE void call_counts__add_place(struct call_counts *counts, u64 offset, u64 bytes)
{
    u64 region = offset >> (counts->key.kind >> KIND_REGION_SHIFT & 63) & (CALL_REGIONS - 1);
    struct call_sums *sums = &counts->sums;

    sums->aligned += !((offset | bytes) % CALL_ALIGNMENT);
    if (!sums->high || offset < sums->low)
        sums->low = offset;
    if (offset + bytes > sums->high)
        sums->high = offset + bytes;
    counts->region_calls[region]++;
    counts->region_bytes[region] += bytes;
}

/* `counts` starts as its key and zeroes. */
CALL_INLINE void call_counts__add(struct call_counts *counts, const struct call_record *call)
{
    s64 end_ns = (s64)(call->time_ns + call__span_ns(call));
    struct call_sums *sums = &counts->sums;
    u64 bytes = call__bytes(call), flags = call->flags;

    if (!sums->count++) {
        counts->first_ns = call->time_ns;
        counts->last_ns = end_ns;
    }
    if (call->time_ns < counts->first_ns)
        counts->first_ns = call->time_ns;
    if (end_ns > counts->last_ns)
        counts->last_ns = end_ns;
    if (call->duration_ns > sums->max_ns)
        sums->max_ns = call->duration_ns;
    sums->errors += (u64)call->result >> 63;
    sums->duration_ns += call->duration_ns;
    sums->device_calls += flags / CALL_REACHED_DEVICE & 1;
    counts->durations[call__bucket(call->duration_ns / CALL_DURATION_UNIT_NS)] +=
        ~flags / CALL_UNTIMED & 1;
    if (!bytes)
        return;
    /* Adding UINT32_MAX carries unless nothing was filled, with no branch for the verifier. */
    u64 missed = (flags / CALL_REACHED_DEVICE & 1) | ((u64)call->filled_bytes + 0xffffffff) >> 32;

    sums->bytes += bytes;
    sums->hits += missed ^ 1;
    sums->misses += missed;
    sums->filled_bytes += call->filled_bytes;
    sums->sequential += flags / CALL_SEQUENTIAL & 1;
    sums->strided += flags / CALL_STRIDED & 1;
    sums->random += flags / CALL_RANDOM & 1;
    counts->sizes[call__bucket(bytes)]++;
    if (flags & CALL_HAS_OFFSET)
        call_counts__add_place(counts, call->offset, bytes);
}
