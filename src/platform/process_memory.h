/* Reads another process's memory, without waiting long for the server of a file that it maps. */
#pragma once

#include "base/types.h"

#define PAGE_IS_PRESENT (1ULL << 63)
#define PAGE_IS_OF_FILE (1ULL << 61)

/* The entry of /proc/PID/pagemap for an address, or 0. */
u64 process_memory__page(u32 pid, u64 address);
/* Reads all of `size` bytes as they are now, or sets errno and returns false. */
bool process_memory__read(u32 pid, u64 address, void *bytes, size_t size);
/* Reads up to the first page that cannot be read. Returns how many bytes that is. */
size_t process_memory__read_some(u32 pid, u64 address, void *bytes, size_t most);
