/*
 * Copies what platio needs of an ELF file into memory, so that the file itself is open for as short
 * a time as can be. A copy has the same offsets as the file, and holes where it lacks something.
 */
#pragma once

#include "base/types.h"

#define ELF_COPY_ALL (~0ULL)

struct elf_copy {
    int fd;
    u64 bytes;
    bool lacks_code;  /* large sections of code and data are always left out */
    bool lacks_debug; /* DWARF is left out if it does not fit */
};

/*
 * Closes `fd`, also on failure. DWARF may take `debug_limit` bytes, and the whole copy `limit`.
 * Returns -errno without a message: -EFBIG if it is too large, -ETXTBSY if it changed meanwhile.
 */
int elf_copy__make(int fd, u64 debug_limit, u64 limit, struct elf_copy *copy);
/*
 * libdw reads sections that are compressed with zstd only from version 0.189 on. If the file has
 * any, this closes `fd` and returns a copy in which they are plain, or -errno; else it returns
 * `fd`.
 */
int elf_copy__decompress(int fd);
/* Removes the sections about variables and macros, which libdw would unpack though none is asked
 * for. */
void elf_copy__drop_variables(int copy_fd);
