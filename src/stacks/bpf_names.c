#include "stacks/bpf_names.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <endian.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

#define RELIST_PERIOD_NS (2 * NS_PER_S)
/* The kernel's limit, and its two hidden ones. */
#define MOST_FUNCTIONS 258

/* Fills the arrays that `info` asks for. Its counts then say how many items there are. */
static bool ask(u32 id, struct bpf_prog_info *info)
{
    int fd = bpf_prog_get_fd_by_id(id);
    bool told = fd >= 0 && !bpf_obj_get_info_by_fd(fd, info, &(u32){sizeof(*info)});

    if (fd >= 0)
        close(fd);
    return told;
}

static void add_program(struct bpf_names *self, u32 id)
{
    u64 starts[MOST_FUNCTIONS] = {0};
    u32 sizes[MOST_FUNCTIONS] = {0};
    struct bpf_prog_info info = {.nr_jited_ksyms = MOST_FUNCTIONS,
                                 .nr_jited_func_lens = MOST_FUNCTIONS,
                                 .jited_ksyms = (uintptr_t)starts,
                                 .jited_func_lens = (uintptr_t)sizes};

    if (!ask(id, &info))
        return;
    for (u32 i = 0; i < MIN(info.nr_jited_ksyms, MOST_FUNCTIONS) && starts[i]; i++)
        intervals__add(&self->functions, starts[i], starts[i] + sizes[i], (u64)id << 32 | i);
}

static void list_programs(struct bpf_names *self)
{
    bpf_names__free(self);
    self->names = IDMAP(char *);
    self->listed_ns = clock__now();
    for (u32 id = 0; !bpf_prog_get_next_id(id, &id);)
        add_program(self, id);
    intervals__sort(&self->functions);
}

static const char *name_in_btf(struct bpf_names *self, u32 btf_id, u32 type_id)
{
    if (!self->btf || self->btf_id != btf_id) {
        btf__free(self->btf);
        self->btf = btf__load_from_kernel_by_id(self->btf_id = btf_id);
    }
    const struct btf_type *type = self->btf ? btf__type_by_id(self->btf, type_id) : NULL;

    return type ? btf__name_by_offset(self->btf, type->name_off) : NULL;
}

/* The caller frees it. NULL if the program has gone. */
static char *name_function(struct bpf_names *self, u32 id, u32 index)
{
    struct bpf_func_info types[MOST_FUNCTIONS] = {0};
    u8 tags[MOST_FUNCTIONS][BPF_TAG_SIZE] = {0};
    struct bpf_prog_info info = {.func_info_rec_size = sizeof(*types),
                                 .func_info = (uintptr_t)types,
                                 .nr_func_info = MOST_FUNCTIONS,
                                 .nr_prog_tags = MOST_FUNCTIONS,
                                 .prog_tags = (uintptr_t)tags};
    char *name;
    u64 tag;

    /* The functions of a program without types have names that only /proc/kallsyms gives. */
    if (!ask(id, &info) || (index >= info.nr_func_info && info.nr_prog_tags > 1))
        return NULL;
    const char *own =
        info.nr_func_info ? name_in_btf(self, info.btf_id, types[index].type_id) : info.name;

    memcpy(&tag, index ? tags[index] : info.tag, sizeof(tag));
    if (!own || asprintf(&name, "bpf_prog_%016llx%s%s", (unsigned long long)be64toh(tag),
                         *own ? "_" : "", own) < 0)
        return NULL;
    return name;
}

const char *bpf_names__find(struct bpf_names *self, u64 address, bool may_be_new, u64 *start)
{
    const struct interval *function = intervals__find(&self->functions, address);

    if (!function &&
        (!self->listed_ns || (may_be_new && clock__now() - self->listed_ns > RELIST_PERIOD_NS))) {
        list_programs(self);
        function = intervals__find(&self->functions, address);
    }
    char **name = function ? idmap__put(&self->names, function->start) : NULL;

    if (!name)
        return NULL;
    if (!*name)
        *name = name_function(self, function->value >> 32, (u32)function->value);
    *start = function->start;
    return *name;
}

void bpf_names__free(struct bpf_names *self)
{
    char **name;

    idmap_each(name, &self->names)
        free(*name);
    idmap__free(&self->names);
    vec_free(&self->functions);
    btf__free(self->btf);
    *self = (struct bpf_names){0};
}
