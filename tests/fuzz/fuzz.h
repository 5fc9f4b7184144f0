/*
 * A fuzz target feeds any bytes to one parser, and aborts if a promise is broken. libfuzzer.c
 * drives them under libFuzzer, and tests/unit/test_fuzz.c replays them in every build.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "base/vec.h"

typedef VEC(u8) fuzz_bytes;
typedef void (*seed_taker)(const u8 *bytes, size_t size);
/* Changes bytes in place, and returns their new number, at most `room`. */
typedef size_t (*byte_mutator)(u8 *bytes, size_t size, size_t room);

struct fuzz_target {
    const char *name;
    void (*run)(const u8 *bytes, size_t size);
    /* Makes seeds beyond the files in seeds/NAME. May be NULL. */
    void (*make_seeds)(seed_taker take);
    /* For an input that checksums guard, a mutation that keeps them right. May be NULL. */
    size_t (*mutate)(u8 *bytes, size_t size, size_t room, u32 luck, byte_mutator mutate);
};

/* Ends with NULL. */
extern const struct fuzz_target *const fuzz_targets[];

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "%s:%d: %s does not hold (%s)\n", __FILE__, __LINE__,          \
                            #condition, error__text()),                                            \
                    abort()))

/* Where the targets keep their files; `folder` must be empty. Call this first. */
void fuzz__work_in(const char *folder);
void fuzz__each_seed(const struct fuzz_target *target, seed_taker take);

/* Names are relative to the working folder, and absolute ones stay as they are. */
const char *fuzz__path(const char *name); /* lasts for the next 7 calls */
fuzz_bytes fuzz__read(const char *name);
void fuzz__write(const char *name, const void *bytes, size_t size);
void fuzz__take_file(const char *name, seed_taker take);
/* Makes an empty result directory of that name. The caller closes the descriptor. */
int fuzz__new_result(const char *name);

#ifndef TESTS_FOLDER
#define TESTS_FOLDER "tests" /* for the linter: the build gives its whole path */
#endif
/* The stored result of the compatibility test. */
#define STORED_RESULT TESTS_FOLDER "/compat/v0.1.0/result"
/* Makes a new result that has the first segment of the stored one. */
void fuzz__copy_stored_result(const char *name);
/* Runs a few reports and exports on a result, chosen by `luck`; or all of them while seeds run. */
void fuzz__read_result(const char *name, u64 luck);
extern bool fuzz__thorough;
/* Counts the inputs that were refused, so that a test can tell that the seeds are not. */
extern size_t fuzz__refusals;
