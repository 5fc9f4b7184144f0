/* The bytes of a result, as docs/format.md specifies them. Private to src/result. */
#pragma once

#include <endian.h>

#include "result/record.h"

#define FORMAT_VERSION 1
#define SEGMENT_MAGIC "PLATIO\r\n"
#define SEGMENT_SUFFIX ".plt"
#define SEGMENT_NAME "%06u" SEGMENT_SUFFIX

#define CHUNK_ROWS 16384             /* rows after which the writer ends a chunk */
#define CHUNK_TARGET_BYTES (4 << 20) /* or bytes */
#define MAX_CHUNK_ROWS (1 << 16)
#define MAX_CHUNK_BYTES (64 << 20)
#define MAX_RECORD_BYTES (16 << 20)
#define MAX_TYPES 1024 /* in one segment */
#define MAX_FIELDS 256

/* Every number in both headers is little-endian. `crc` covers the header bytes after it. */
struct segment_header {
    char magic[8];
    u32 version;
    u32 crc;
    s64 start_ns;      /* CLOCK_MONOTONIC when collection began */
    s64 start_wall_ns; /* CLOCK_REALTIME at the same moment */
};

enum chunk_kind {
    CHUNK_TYPE = 1, /* NUL-ended texts: the type's name, then name, kind and unit of each field */
    CHUNK_COLUMNS = 2, /* one zstd frame */
};

struct chunk_header {
    u32 crc;
    u32 payload_crc;
    u16 kind;
    u16 type; /* numbered from 0 in each segment, in order of description */
    u32 rows;
    u32 stored_bytes;
    u32 raw_bytes;
    s64 first_ns, last_ns; /* the range of the records' times; all of time if they have none */
};

u32 format__crc(const void *bytes, size_t size);
u32 format__segment_crc(const struct segment_header *header);
u32 format__chunk_crc(const struct chunk_header *header);
/* Converts between the stored byte order and this machine's, either way. */
void format__swap_chunk(struct chunk_header *header);
