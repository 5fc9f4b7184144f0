/* Replays each fuzz target's seeds and past findings, and a few seeded mutations of the seeds. */
#include "results.h"

#include <glob.h>

#include "../fuzz/fuzz.h"

#define MUTANTS 25
#define MOST_TARGETS 16

static const struct fuzz_target *target;
static size_t seeds;

static size_t change_bytes(u8 *bytes, size_t size, UNUSED size_t room)
{
    static const u8 edges[] = {0, 1, 0x7f, 0x80, 0xff, '9', '\n'};

    for (int changes = 1 + (int)random_below(2); size && changes; changes--)
        bytes[random_below(size)] =
            random_below(2) ? edges[random_below(ARRAY_SIZE(edges))] : (u8)random_word();
    return size;
}

static void replay_seed(const u8 *bytes, size_t size)
{
    size_t refusals = fuzz__refusals, room = 2 * size;
    u8 *mutant = malloc(room);

    seeds++;
    fuzz__thorough = true;
    target->run(bytes, size);
    assert_int_equal(fuzz__refusals, refusals);
    fuzz__thorough = false;
    for (int i = 0; i < MUTANTS; i++) {
        memcpy(mutant, bytes, size);
        target->run(mutant, target->mutate
                                ? target->mutate(mutant, size, room, random_word(), change_bytes)
                                : change_bytes(mutant, size, room));
    }
    free(mutant);
}

static void replay(void **state)
{
    char pattern[4096];
    glob_t findings = {0};

    target = *state;
    seeds = 0;
    fuzz__work_in(scratch_path);
    fuzz__each_seed(target, replay_seed);
    assert_true(seeds > 0);
    snprintf(pattern, sizeof(pattern), TESTS_FOLDER "/fuzz/findings/%s-*", target->name);
    glob(pattern, 0, NULL, &findings);
    fuzz__thorough = true;
    for (size_t i = 0; i < findings.gl_pathc; i++)
        fuzz__take_file(findings.gl_pathv[i], target->run);
    globfree(&findings);
}

int main(void)
{
    struct CMUnitTest tests[MOST_TARGETS];
    size_t count = 0;

    for (; count < MOST_TARGETS && fuzz_targets[count]; count++)
        tests[count] = (struct CMUnitTest){fuzz_targets[count]->name, replay, enter_scratch,
                                           leave_scratch, (void *)fuzz_targets[count]};
    return _cmocka_run_group_tests("fuzz", tests, count, NULL, NULL);
}
