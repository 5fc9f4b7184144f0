/* The ceiling of `monitor`, against a load whose cost is known at each rate of sampling. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#undef fail /* base/error.h has its own */

#include "collect/own_cost.h"

#define STEP_NS (250 * NS_PER_MS)
#define CPUS 4

struct outcome {
    double percent; /* of the machine */
    bool kept;
};

static struct outcome run(struct ceiling *ceiling, int seconds, double fixed_pct, double stacks_pct)
{
    struct outcome outcome = {.kept = true};
    int steps = (int)(seconds * NS_PER_S / STEP_NS);

    for (int i = 0; i < steps; i++) {
        double percent = fixed_pct + stacks_pct / (1 << ceiling->shift);

        outcome.kept &= ceiling__judge(ceiling, (s64)(percent / 100 * CPUS * STEP_NS), STEP_NS);
        outcome.percent += percent / steps;
    }
    return outcome;
}

static void a_light_load_and_a_short_burst_are_not_sampled(UNUSED void **state)
{
    struct ceiling ceiling = ceiling__make(2, CPUS);

    assert_float_equal(run(&ceiling, 60, 0.5, 1.4).percent, 1.9, 0.001);
    assert_float_equal(run(&ceiling, 1, 1, 9).percent, 10, 0.001);
}

static void a_heavy_load_is_held_under_it_until_it_ends(UNUSED void **state)
{
    for (int stacks_pct = 2; stacks_pct <= 32; stacks_pct *= 2) {
        struct ceiling ceiling = ceiling__make(2, CPUS);

        run(&ceiling, 20, 1, stacks_pct);
        struct outcome outcome = run(&ceiling, 60, 1, stacks_pct);

        assert_true(outcome.kept && outcome.percent > 1.2 && outcome.percent < 2.05);
        run(&ceiling, 2, 0.1, 0.1);
        assert_int_equal(ceiling.shift, 0);
    }
}

static void it_says_when_sampling_is_not_enough(UNUSED void **state)
{
    struct ceiling ceiling = ceiling__make(2, CPUS);

    assert_false(run(&ceiling, 20, 3, 1).kept);
    assert_int_equal(ceiling.shift, 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_light_load_and_a_short_burst_are_not_sampled),
        cmocka_unit_test(a_heavy_load_is_held_under_it_until_it_ends),
        cmocka_unit_test(it_says_when_sampling_is_not_enough),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
