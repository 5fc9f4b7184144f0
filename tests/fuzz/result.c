/* A segment file, as someone else may have sent it. */
#include <string.h>
#include <unistd.h>

#include "base/pool.h"
#include "fuzz.h"
#include "result/columns.h"
#include "result/records/block.h"
#include "result/records/calls.h"
#include "result/records/core.h"
#include "result/records/cpu.h"
#include "result/records/definitions.h"
#include "result/records/dpdk.h"
#include "result/records/imported.h"
#include "result/records/job.h"
#include "result/records/pcie.h"
#include "result/records/samples.h"
#include "result/records/stuck.h"
#include "result/records/waits.h"
#include "result/writer.h"

#define ROWS 4
#define MOST_RAW_BYTES (1 << 16)

static void run(const u8 *bytes, size_t size)
{
    close(fuzz__new_result("result"));
    fuzz__write("result/000000.plt", bytes, size);
    fuzz__read_result("result", hash_bytes(bytes, size));
}

/* Every number is small, so that ids and kinds are valid. Wide rows give mutations 8 planes. */
static void add_row(struct writer *writer, const struct record_type *type, u64 row, bool wide)
{
    u64 record[64] = {0}, items[] = {row + 1, 1, wide ? 1ULL << 62 : 2};

    REQUIRE(type->size <= sizeof(record));
    for (const struct field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        void *to = (u8 *)record + field->offset;
        u64 number = field->kind == FIELD_ID ? row + 1 : wide ? 1ULL << 62 | row : row;

        if (!wide && !strcmp(field->unit, "ns"))
            number = (row + 1) * NS_PER_MS;
        if (field->kind == FIELD_TEXT)
            *(const char **)to = row % 2 ? "sda" : "/a/b";
        else if (field->kind > FIELD_TEXT)
            *(struct list *)to = (struct list){items, ARRAY_SIZE(items)};
        else
            memcpy(to, &number, field->size);
    }
    writer__add(writer, type, record);
}

static void take_every_type(seed_taker take, bool wide)
{
    static const struct record_type *const types[] = {
        &note_type,       &tally_type,       &clocks_type,      &mark_type,
        &part_type,       &task_type,        &file_type,        &frame_type,
        &stack_type,      &source_type,      &disk_type,        &origin_type,
        &request_type,    &unrecorded_type,  &dirty_type,       &stall_type,
        &holder_type,     &call_type,        &call_total_type,  &cpu_type,
        &cpu_span_type,   &faults_type,      &fault_site_type,  &thread_span_type,
        &wait_total_type, &wait_type,        &activity_type,    &dpdk_poller_type,
        &dpdk_polls_type, &dpdk_spin_type,   &dpdk_port_type,   &pci_device_type,
        &meter_type,      &traffic_type,     &memory_peak_type, &rank_process_type,
        &rank_exit_type,  &imported_type,    &import_type,      &pmu_event_type,
        &sample_type,     &event_count_type, &loop_type,        &stuck_type,
        &cut_type,
    };
    int dir_fd = fuzz__new_result("seed");
    struct writer *writer;

    REQUIRE(!writer__open(dir_fd, WRITER_WHOLE, &writer) && !writer__begin(writer, 0, 0));
    record__number_fact(writer, "block_tracing", 1);
    record__number_fact(writer, "ranks", ROWS);
    record__text_fact(writer, CALLS_FACT, wide ? "summary" : "trace");
    for (size_t i = 0; i < ARRAY_SIZE(types) * ROWS; i++)
        add_row(writer, types[i / ROWS], i % ROWS, wide && i % ROWS == ROWS - 1);
    writer__add(writer, &mark_type, &(struct mark_record){NS_PER_S, MARK_END, "the end"});
    REQUIRE(!writer__close(writer, 0));
    close(dir_fd);
    fuzz__take_file("seed/000000.plt", take);
}

static void make_seeds(seed_taker take)
{
    fuzz__take_file(STORED_RESULT "/000000.plt", take);
    take_every_type(take, false);
    take_every_type(take, true);
}

/* The offset of a chunk picked by luck, or 0. Headers are taken to be little-endian. */
static size_t pick_chunk(const u8 *bytes, size_t size, u32 luck, struct chunk_header *picked)
{
    size_t found = 0, count = 0;
    struct chunk_header header;

    for (size_t at = sizeof(struct segment_header); at + sizeof(header) <= size;
         at += sizeof(header) + header.stored_bytes) {
        memcpy(&header, bytes + at, sizeof(header));
        if (header.stored_bytes > size - at - sizeof(header))
            break;
        if (header.kind != CHUNK_COLUMNS && luck % 8)
            continue;
        count++;
        if ((hash_add(luck, count) >> 32) % count == 0) {
            found = at;
            *picked = header;
        }
    }
    return found;
}

/* Mutates what a payload unpacks to. Most changes keep its size, and so its columns' bounds. */
static size_t mutate_columns(struct chunk_header *header, const u8 *payload, u8 *packed, u32 luck,
                             byte_mutator mutate)
{
    static u8 raw[MOST_RAW_BYTES];
    size_t size = ZSTD_decompress(raw, sizeof(raw), payload, header->stored_bytes);

    if (ZSTD_isError(size) || !size)
        return 0;
    if (luck % 8) {
        size_t at = (hash_add(luck, 1) >> 32) % size, length = MIN(size - at, 1 + luck / 8 % 8);

        mutate(raw + at, length, length);
    } else {
        size = mutate(raw, size, sizeof(raw));
    }
    header->raw_bytes = size;
    size = ZSTD_compress(packed, MOST_RAW_BYTES, raw, size, 1);
    return ZSTD_isError(size) ? 0 : size;
}

static size_t mutate_chunk(u8 *bytes, size_t size, size_t room, u32 luck, byte_mutator mutate)
{
    static u8 packed[MOST_RAW_BYTES];
    struct chunk_header header;
    size_t at = luck % 16 ? pick_chunk(bytes, size, luck / 16, &header) : 0;

    if (!at || header.stored_bytes > sizeof(packed))
        return mutate(bytes, size, room);
    u8 *payload = bytes + at + sizeof(header);
    size_t before = header.stored_bytes, after = before;

    memcpy(packed, payload, before);
    if (luck % 16 == 1)
        mutate((u8 *)&header, sizeof(header), sizeof(header));
    else if (header.kind == CHUNK_COLUMNS)
        after = mutate_columns(&header, payload, packed, luck >> 12, mutate);
    else
        after = mutate(packed, before, sizeof(packed));
    if (size - before + after > room)
        return mutate(bytes, size, room);
    memmove(payload + after, payload + before, bytes + size - payload - before);
    memcpy(payload, packed, after);
    header.stored_bytes = after;
    header.payload_crc = format__crc(payload, after);
    header.crc = format__chunk_crc(&header);
    memcpy(bytes + at, &header, sizeof(header));
    return size - before + after;
}

const struct fuzz_target result_target = {"result", run, make_seeds, mutate_chunk};
