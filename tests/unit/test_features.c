#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "probe/features.h"
#include "probe/release.h"

#define PLAIN "#1 SMP PREEMPT_DYNAMIC Mon May  8 10:00:00 UTC 2023"

static void releases_whose_user_reads_lock(UNUSED void **state)
{
    static const struct {
        const char *release, *version;
        bool locks;
    } cases[] = {
        {"5.10.0-46-amd64", "#1 SMP Debian 5.10.223-1 (2024-08-10)", false},
        {"5.14.0-284.11.1.el9_2.x86_64", PLAIN, true},
        {"5.15.0-91-generic", PLAIN, false},
        {"5.18.19", PLAIN, false},
        {"5.19-rc1", PLAIN, true},
        {"5.19.0-50-generic", "#50-Ubuntu SMP PREEMPT_DYNAMIC Mon Jul 10 18:24:29 UTC 2023", true},
        {"6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", true},
        {"6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-1 (2023-07-14)", false},
        {"6.1.0-10-amd64", PLAIN, true},
        {"6.1.20", "#1 SMP Debian 12.2.0", true},
        {"6.1.35", PLAIN, true},
        {"6.1.36", PLAIN, false},
        {"6.1.300", PLAIN, false},
        {"6.2.16", PLAIN, true},
        {"6.3.9-200.fc38.x86_64", PLAIN, true},
        {"6.3.10", PLAIN, false},
        {"6.4.0", PLAIN, false},
        {"6.12.122+deb12-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.12.122-1~deb12u1", false},
        {"", "", true},
        {"custom", PLAIN, true},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        if (release__user_reads_lock(cases[i].release, cases[i].version) != cases[i].locks)
            fail_msg("wrong for %s, %s", cases[i].release, cases[i].version);
    }
}

static void the_recent_build_needs_every_feature(UNUSED void **state)
{
    struct features features = {.has_btf = true, .has_task_btf = true, .has_task_regs = true};

    assert_non_null(strstr(features__why_portable(&features), "6.17"));
    features.casts_to_void = true;
    assert_null(features__why_portable(&features));
    features.portable_wanted = true;
    assert_non_null(strstr(features__why_portable(&features), "PLATIO_BPF"));
    features.user_reads_lock = true;
    assert_non_null(strstr(features__why_portable(&features), "lock"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(releases_whose_user_reads_lock),
        cmocka_unit_test(the_recent_build_needs_every_feature),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
