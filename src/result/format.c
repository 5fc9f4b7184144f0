#include "result/format.h"

#include <zlib.h>

u32 format__crc(const void *bytes, size_t size)
{
    return crc32_z(0, bytes, size);
}

u32 format__segment_crc(const struct segment_header *header)
{
    return format__crc(&header->start_ns,
                       sizeof(*header) - offsetof(struct segment_header, start_ns));
}

u32 format__chunk_crc(const struct chunk_header *header)
{
    return format__crc((const u8 *)header + sizeof(header->crc),
                       sizeof(*header) - sizeof(header->crc));
}

void format__swap_chunk(struct chunk_header *header)
{
    header->crc = htole32(header->crc);
    header->payload_crc = htole32(header->payload_crc);
    header->kind = htole16(header->kind);
    header->type = htole16(header->type);
    header->rows = htole32(header->rows);
    header->stored_bytes = htole32(header->stored_bytes);
    header->raw_bytes = htole32(header->raw_bytes);
    header->first_ns = (s64)htole64(header->first_ns);
    header->last_ns = (s64)htole64(header->last_ns);
}
