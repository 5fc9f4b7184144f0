#include "result/records/call_totals.h"

#include <string.h>

#include "result/writer.h"

static u64 sum_of(struct list list)
{
    u64 sum = 0;

    for (size_t i = 0; i < list.count; i++)
        sum += list.items[i];
    return sum;
}

u64 call_total__transfers(const struct call_total_record *total)
{
    return sum_of(total->sizes);
}

u64 call_total__placed(const struct call_total_record *total)
{
    return sum_of(total->region_calls);
}

void call_sums__merge(struct call_sums *sums, const struct call_sums *more)
{
    sums->count += more->count;
    sums->errors += more->errors;
    sums->bytes += more->bytes;
    sums->duration_ns += more->duration_ns;
    sums->max_ns = MAX(sums->max_ns, more->max_ns);
    sums->device_calls += more->device_calls;
    sums->hits += more->hits;
    sums->misses += more->misses;
    sums->filled_bytes += more->filled_bytes;
    sums->sequential += more->sequential;
    sums->strided += more->strided;
    sums->random += more->random;
    sums->aligned += more->aligned;
    if (more->high) {
        sums->low = sums->high ? MIN(sums->low, more->low) : more->low;
        sums->high = MAX(sums->high, more->high);
    }
}

static struct list widened(u64 *items, const u32 *narrow, size_t count)
{
    for (size_t i = 0; i < count; i++)
        items[i] = narrow[i];
    return list__trimmed(items, count);
}

const struct call_total_record *call_counts__record(const struct call_counts *counts,
                                                    struct call_total_buffer *buffer)
{
    const struct call_key *key = &counts->key;

    memcpy(buffer->region_bytes, counts->region_bytes, sizeof(buffer->region_bytes));
    buffer->record = (struct call_total_record){
        .time_ns = counts->first_ns,
        .span_ns = (u64)counts->last_ns - (u64)counts->first_ns,
        .task = key->task,
        .stack = key->stack,
        .file = key->file,
        .call = key->kind,
        .syscall = key->kind >> KIND_SYSCALL_SHIFT,
        .flags = key->kind >> KIND_FLAGS_SHIFT,
        .region_shift = key->kind >> KIND_REGION_SHIFT,
        .sums = counts->sums,
        .sizes = widened(buffer->sizes, counts->sizes, CALL_BUCKETS),
        .durations = widened(buffer->durations, counts->durations, CALL_BUCKETS),
        .region_calls = widened(buffer->region_calls, counts->region_calls, CALL_REGIONS),
        .region_bytes = list__trimmed(buffer->region_bytes, CALL_REGIONS),
    };
    return &buffer->record;
}

static struct call_key key_of(const struct call_record *call, u32 region_shift)
{
    return (struct call_key){call->task, call->stack, call->file, call__kind(call, region_shift)};
}

const struct call_total_record *call__as_total(const struct call_record *call,
                                               struct call_total_buffer *buffer)
{
    struct call_counts counts = {key_of(call, call__region_shift(call->offset + 1))};

    call_counts__add(&counts, call);
    return call_counts__record(&counts, buffer);
}

/* NULL when out of memory. */
static struct call_counts *counts_of(struct call_totals *totals, const struct call_key *key)
{
    if (vec_reserve(&totals->counts, totals->counts.count + 1))
        return NULL;
    long number = pool__add(&totals->keys, key, sizeof(*key));

    if (number < 0)
        return NULL;
    if ((size_t)number == totals->counts.count)
        totals->counts.items[totals->counts.count++] = (struct call_counts){*key};
    return &totals->counts.items[number];
}

int call_totals__add(struct call_totals *totals, const struct call_record *call, u32 region_shift)
{
    struct call_key key = key_of(call, region_shift);
    struct call_counts *counts = counts_of(totals, &key);

    if (!counts)
        return -ENOMEM;
    call_counts__add(counts, call);
    return 0;
}

int call_totals__merge(struct call_totals *totals, const struct call_counts *more)
{
    struct call_counts *counts = counts_of(totals, &more->key);

    if (!counts)
        return -ENOMEM;
    counts->first_ns = counts->sums.count ? MIN(counts->first_ns, more->first_ns) : more->first_ns;
    counts->last_ns = counts->sums.count ? MAX(counts->last_ns, more->last_ns) : more->last_ns;
    call_sums__merge(&counts->sums, &more->sums);
    for (size_t i = 0; i < CALL_BUCKETS; i++) {
        counts->sizes[i] += more->sizes[i];
        counts->durations[i] += more->durations[i];
    }
    for (size_t i = 0; i < CALL_REGIONS; i++) {
        counts->region_calls[i] += more->region_calls[i];
        counts->region_bytes[i] += more->region_bytes[i];
    }
    return 0;
}

int call_totals__write(struct call_totals *totals, struct writer *writer)
{
    struct call_total_buffer buffer;
    int err = 0;

    vec_each(counts, &totals->counts)
        err =
            err ? err : writer__add(writer, &call_total_type, call_counts__record(counts, &buffer));
    pool__free(&totals->keys);
    totals->counts.count = 0;
    return err;
}

void call_totals__free(struct call_totals *totals)
{
    pool__free(&totals->keys);
    vec_free(&totals->counts);
}
