/* The names of kernel code, against the lines of /proc/kallsyms. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <cmocka.h>
#include <string.h>
#include <unistd.h>

#undef fail /* base/error.h has its own */

#include "stacks/kallsyms.h"

/* A function that calls another. Their names begin with `prefix`. Returns a descriptor, or -errno.
 */
static int load_program(const char *prefix)
{
    const struct bpf_insn code[] = {
        {.code = BPF_JMP | BPF_CALL, .src_reg = BPF_PSEUDO_CALL, .imm = 1},
        {.code = BPF_JMP | BPF_EXIT},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
        {.code = BPF_JMP | BPF_EXIT},
    };
    struct bpf_func_info functions[2];
    struct btf *btf = btf__new_empty();
    int type = btf__add_func_proto(btf, btf__add_int(btf, "int", sizeof(int), BTF_INT_SIGNED));

    for (u32 i = 0; i < ARRAY_SIZE(functions); i++) {
        char name[64];

        snprintf(name, sizeof(name), "%s%u", prefix, i);
        functions[i] =
            (struct bpf_func_info){2 * i, btf__add_func(btf, name, BTF_FUNC_STATIC, type)};
    }
    int fd = btf__load_into_kernel(btf);
    LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_btf_fd = btf__fd(btf), .func_info = functions,
                .func_info_cnt = ARRAY_SIZE(functions), .func_info_rec_size = sizeof(*functions));

    if (!fd)
        fd = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "short", "GPL", code, ARRAY_SIZE(code),
                           &options);
    btf__free(btf);
    return fd;
}

struct agreement {
    int listed, named; /* older kernels list a program's first function under two names */
};

/* Looks up the symbols whose lines hold `text`. */
static struct agreement check_lines(struct kallsyms *kernel, const char *text)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    char line[1024];
    struct agreement count = {0};

    while (file && fgets(line, sizeof(line), file)) {
        char *name;
        u64 address = strstr(line, text) ? strtoull(line, &name, 16) : 0;

        if (!address)
            continue;
        name += strlen(" t ");
        name[strcspn(name, "\t\n")] = 0;
        struct kernel_symbol found = kallsyms__find(kernel, address + 4);

        assert_int_equal(found.start, address);
        count.listed++;
        count.named += !strcmp(found.name, name);
    }
    if (file)
        fclose(file);
    return count;
}

static void the_kernels_own_function_is_named(UNUSED void **state)
{
    struct kallsyms kernel = {0};
    struct agreement count = check_lines(&kernel, " T ksys_read\n");

    kallsyms__free(&kernel);
    if (!count.listed) {
        print_message("skipped: /proc/kallsyms hides its addresses\n");
        skip();
    }
    assert_int_equal(count.named, 1);
}

static void a_bpf_programs_functions_are_named_without_the_file(UNUSED void **state)
{
    struct kallsyms kernel = {0};
    char prefix[48];

    snprintf(prefix, sizeof(prefix), "platio_test_%d_function_", getpid());
    kallsyms__read(&kernel);
    int fd = load_program(prefix);
    bool may_list = fd >= 0 && !bpf_prog_get_next_id(0, &(u32){0});
    struct agreement count = {0};

    /* The file skips a line if another program is unloaded while it is read. */
    for (int tries = 0; may_list && count.named < 2 && tries < 5; tries++)
        count = check_lines(&kernel, prefix);
    bool read_programs = !kernel.rest;

    kallsyms__free(&kernel);
    if (fd >= 0)
        close(fd);
    if (!count.listed) {
        print_message("skipped: BPF programs cannot be loaded, or are not listed\n");
        skip();
    }
    assert_int_equal(count.named, 2);
    assert_false(read_programs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernels_own_function_is_named),
        cmocka_unit_test(a_bpf_programs_functions_are_named_without_the_file),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
