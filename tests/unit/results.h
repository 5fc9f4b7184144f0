/* For unit tests that write a result and read it back. */
#pragma once

#include <fcntl.h>
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>
#undef fail /* base/error.h has its own */

#include "base/error.h"
#include "result/writer.h"

#define assert_ok(call) assert_int_equal(call, 0)

/* Every test gets a new directory to work in, and the same random numbers on every run. */
static char scratch_path[64];
static u64 random_state;

static inline u64 random_word(void)
{
    return hash_add(hash_add(++random_state, 1), 2);
}

static inline u64 random_below(u64 bound)
{
    return random_word() % bound;
}

/* Of any order of magnitude below 2^bits. */
static inline u64 random_magnitude(int bits)
{
    return random_word() >> (63 - random_below(bits));
}

static inline int enter_scratch(void **state UNUSED)
{
    const char *seed = getenv("PLATIO_TEST_SEED");

    random_state = seed ? strtoull(seed, NULL, 10) << 32 : 0;
    snprintf(scratch_path, sizeof(scratch_path), "/tmp/platio-test-XXXXXX");
    return mkdtemp(scratch_path) ? chdir(scratch_path) : -1;
}

static inline int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED,
                               struct FTW *walk UNUSED)
{
    return remove(path);
}

static inline int leave_scratch(void **state UNUSED)
{
    return chdir("/") || nftw(scratch_path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

/* Adds a segment to the result, which may be new. Its times are read back as they are written. */
static inline struct writer *begin_result(const char *path, s64 start_wall_ns)
{
    struct writer *writer = NULL;

    mkdir(path, 0700);
    int dir_fd = open(path, O_RDONLY | O_DIRECTORY);

    assert_ok(writer__open(dir_fd, WRITER_LIVE, &writer));
    assert_ok(writer__begin(writer, 0, start_wall_ns));
    close(dir_fd);
    return writer;
}

#define ADD(writer, type, ...)                                                                     \
    assert_ok(writer__add(writer, &type##_type, &(struct type##_record){__VA_ARGS__}))

static inline off_t size_of_file(const char *path)
{
    struct stat status;

    assert_ok(stat(path, &status));
    return status.st_size;
}

/* A second call undoes it. */
static inline void flip_byte(const char *path, off_t offset)
{
    int fd = open(path, O_RDWR);
    u8 byte = 0;

    assert_int_equal(pread(fd, &byte, 1, offset), 1);
    byte ^= 0x55;
    assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
    close(fd);
}
