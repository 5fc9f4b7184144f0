/* The promises of collector.h, kept towards fake collectors. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* base/error.h has its own */

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "collect/collectors.h"
#include "result/writer.h"

static char heard[256], directory[32];
static int open_err, start_err;
static bool flaky_is_essential;
static struct collect_options options;
static struct collectors set;

static void hear(const char *who, const char *what)
{
    snprintf(heard + strlen(heard), sizeof(heard) - strlen(heard), "%s.%s ", who, what);
}

static bool yes(UNUSED const struct collect_options *asked)
{
    return true;
}

static bool no(UNUSED const struct collect_options *asked)
{
    return false;
}

static bool is_essential(UNUSED const struct collect_options *asked)
{
    return flaky_is_essential;
}

static int open_flaky(UNUSED struct collector_env *env, void **self)
{
    *self = "flaky";
    return open_err ? fail(open_err, "it will not open") : 0;
}

static int open_steady(UNUSED struct collector_env *env, void **self)
{
    *self = "steady";
    return 0;
}

static int start_flaky(UNUSED void *self)
{
    return start_err ? fail(start_err, "it will not start") : 0;
}

static bool settling(void *self, s64 waited_ns)
{
    hear(self, "settling");
    return !strcmp(self, "flaky") && waited_ns < NS_PER_S;
}

static void stop(void *self)
{
    hear(self, "stop");
}

static void close_fake(void *self)
{
    hear(self, "close");
}

static const struct collector flaky = {.name = "flaky things",
                                       .essential = is_essential,
                                       .wanted = yes,
                                       .open = open_flaky,
                                       .start = start_flaky,
                                       .settling = settling,
                                       .stop = stop,
                                       .close = close_fake};
static const struct collector steady = {
    .wanted = yes, .open = open_steady, .settling = settling, .stop = stop, .close = close_fake};
static const struct collector unwanted = {.wanted = no, .open = open_steady, .close = close_fake};
static const struct collector *const table[] = {&flaky, &unwanted, &steady, NULL};

static int set_up(UNUSED void **state)
{
    heard[0] = '\0';
    open_err = start_err = 0;
    flaky_is_essential = false;
    options = collect_options__defaults();
    set = (struct collectors){.env = {.options = &options, .uid = getuid(), .gid = getgid()}};
    snprintf(directory, sizeof(directory), "/tmp/platio-test-XXXXXX");
    int fd = mkdtemp(directory) ? open(directory, O_RDONLY | O_CLOEXEC) : -1;

    return fd < 0 || writer__open(fd, WRITER_LIVE, &set.env.writer) || close(fd);
}

static int tear_down(UNUSED void **state)
{
    collectors__close(&set);
    return writer__close(set.env.writer, 0) || rmdir(directory);
}

static void run_to_the_end(void)
{
    assert_int_equal(collectors__open(&set, table), 0);
    assert_int_equal(collectors__start(&set), 0);
    collectors__set_recording(&set, true);
    collectors__tick(&set, 0);
    collectors__stop(&set);
    collectors__close(&set);
}

static void one_that_cannot_open_is_never_called_again(UNUSED void **state)
{
    open_err = -ENOENT;
    run_to_the_end();
    assert_string_equal(heard, "steady.stop steady.close ");
}

static void one_that_cannot_start_is_closed_once(UNUSED void **state)
{
    start_err = -EPERM;
    run_to_the_end();
    assert_string_equal(heard, "flaky.close steady.stop steady.close ");
}

static void an_essential_one_fails_the_collection(UNUSED void **state)
{
    flaky_is_essential = true;
    start_err = -EPERM;
    assert_int_equal(collectors__open(&set, table), 0);
    assert_int_equal(collectors__start(&set), -EPERM);
    assert_string_equal(error__text(), "cannot record flaky things: it will not start");
}

static void wrong_options_fail_the_collection(UNUSED void **state)
{
    open_err = -EINVAL;
    assert_int_equal(collectors__open(&set, table), -EINVAL);
}

static void all_are_asked_while_any_is_settling(UNUSED void **state)
{
    assert_int_equal(collectors__open(&set, table), 0);
    assert_true(collectors__settling(&set, 0));
    assert_string_equal(heard, "flaky.settling steady.settling ");
    assert_false(collectors__settling(&set, NS_PER_S));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(one_that_cannot_open_is_never_called_again),
        TEST(one_that_cannot_start_is_closed_once),
        TEST(an_essential_one_fails_the_collection),
        TEST(wrong_options_fail_the_collection),
        TEST(all_are_asked_while_any_is_settling),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
