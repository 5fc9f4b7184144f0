#include "probe/kernel_types.h"

#include <bpf/btf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/pool.h"

static const char *const modules[] = {"ext4", "jbd2", "xfs", "btrfs", "fuse", "nfs", "sunrpc"};

/* Source 0 is the kernel, and the others are `modules`, whose ids go on from the kernel's. */
struct reference {
    u32 source, id;
};

struct named_type {
    struct reference type;
    u32 namesake; /* the place of an earlier one, plus 1 */
};

static struct {
    bool read, whole;
    struct btf *sources[1 + ARRAY_SIZE(modules)];
    VEC(struct named_type) named;
    struct idmap latest; /* the place in `named`, plus 1, by the hash of a name */
} known = {.latest = {.value_size = sizeof(u32)}};

/* NULL for kinds that nothing is fitted by. */
static const char *name_of(const struct btf *btf, u32 id)
{
    const struct btf_type *type = btf__type_by_id(btf, id);

    return type->name_off &&
                   (btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type))
               ? btf__name_by_offset(btf, type->name_off)
               : NULL;
}

/* Where several sources have a name, the first one's types stand for it. */
static int index_source(u32 source, u32 first_id)
{
    for (u32 id = first_id, end = btf__type_cnt(known.sources[source]); id < end; id++) {
        const char *name = name_of(known.sources[source], id);

        if (!name)
            continue;
        u32 *latest = idmap__put(&known.latest, hash_bytes(name, strlen(name)));

        if (latest && *latest && known.named.items[*latest - 1].type.source != source)
            continue;
        if (!latest || vec_push(&known.named, (struct named_type){{source, id}, *latest}))
            return -ENOMEM;
        *latest = known.named.count;
    }
    return 0;
}

void kernel_types__read_new_modules(void)
{
    struct btf *kernel = known.sources[0];

    for (u32 source = 1; kernel && known.whole && source < ARRAY_SIZE(known.sources); source++) {
        if (known.sources[source])
            continue;
        known.sources[source] = btf__load_module_btf(modules[source - 1], kernel);
        known.whole = !known.sources[source] || !index_source(source, btf__type_cnt(kernel));
    }
}

const struct btf *kernel_types__get(void)
{
    if (!known.read) {
        known.sources[0] = btf__load_vmlinux_btf();
        known.read = true;
        known.whole = known.sources[0] && !index_source(0, 1);
        kernel_types__read_new_modules();
    }
    return known.whole ? known.sources[0] : NULL;
}

void kernel_types__forget(void)
{
    for (size_t i = ARRAY_SIZE(known.sources); i--; known.sources[i] = NULL)
        btf__free(known.sources[i]);
    vec_free(&known.named);
    idmap__free(&known.latest);
    known.read = false;
}

static const struct named_type *named_at(u32 place)
{
    return place ? &known.named.items[place - 1] : NULL;
}

static const struct named_type *find(const char *name, size_t length)
{
    const u32 *latest =
        kernel_types__get() ? idmap__find(&known.latest, hash_bytes(name, length)) : NULL;

    return named_at(latest ? *latest : 0);
}

bool kernel_types__has(const char *name)
{
    return find(name, strlen(name));
}

int kernel_types__tracepoint_arguments(const char *name)
{
    char type_name[128];

    snprintf(type_name, sizeof(type_name), "btf_trace_%s", name);
    const struct named_type *found = find(type_name, strlen(type_name));

    if (!found)
        return -1;
    const struct btf *btf = known.sources[found->type.source];
    /* A pointer to a function whose first argument is the tracepoint's own. */
    const struct btf_type *pointer =
        btf__type_by_id(btf, btf__type_by_id(btf, found->type.id)->type);

    return btf_vlen(btf__type_by_id(btf, pointer->type)) - 1;
}

/* A place in `modules`, or the number of them. */
static size_t module_of(const char *tracepoint)
{
    size_t i = 0;

    if (!strncmp(tracepoint, "rpc_", strlen("rpc_")) ||
        !strncmp(tracepoint, "xprt_", strlen("xprt_")))
        tracepoint = "sunrpc";
    while (i < ARRAY_SIZE(modules) && strncmp(tracepoint, modules[i], strlen(modules[i])) != 0)
        i++;
    return i;
}

const char *kernel_types__module_of(const char *tracepoint)
{
    size_t i = module_of(tracepoint);

    return i < ARRAY_SIZE(modules) ? modules[i] : NULL;
}

bool kernel_types__is_loaded(const char *module)
{
    char path[64];

    snprintf(path, sizeof(path), "/sys/module/%s/initstate", module);
    return !access(path, F_OK);
}

bool kernel_types__may_hide(const char *tracepoint)
{
    size_t i = module_of(tracepoint);

    return i < ARRAY_SIZE(modules) && !known.sources[1 + i] && kernel_types__is_loaded(modules[i]);
}

u32 kernel_types__enumerator(const char *module, const char *name)
{
    const struct btf *btf = kernel_types__get();

    for (size_t i = 0; btf && i < ARRAY_SIZE(modules); i++) {
        if (!strcmp(modules[i], module) && known.sources[1 + i])
            btf = known.sources[1 + i];
    }
    for (u32 id = btf ? btf__type_cnt(btf) : 0; id-- > 1;) {
        const struct btf_type *type = btf__type_by_id(btf, id);

        for (int i = 0; btf_is_enum(type) && !type->name_off && i < btf_vlen(type); i++) {
            if (!strcmp(btf__name_by_offset(btf, btf_enum(type)[i].name_off), name))
                return btf_enum(type)[i].val;
        }
    }
    return 0;
}

struct subset {
    VEC(struct reference) types; /* in the order of their new ids, from 1 */
    struct idmap ids;
    int err;
};

/* The type's id in the subset, to which it is added if need be. */
static u32 include(struct subset *subset, u32 source, u32 id)
{
    if (!id)
        return 0;
    if (id < btf__type_cnt(known.sources[0]))
        source = 0;
    u32 *new_id = idmap__put(&subset->ids, (u64)source << 32 | id);

    if (!new_id || (!*new_id && vec_push(&subset->types, (struct reference){source, id}))) {
        subset->err = -ENOMEM;
        return 0;
    }
    return *new_id = *new_id ? *new_id : subset->types.count;
}

/* Brings in what a copied type holds. What a pointer leads to makes no difference to a layout. */
static void renumber(struct subset *subset, u32 source, struct btf_type *type)
{
    if (btf_is_composite(type)) {
        for (int i = 0; i < btf_vlen(type); i++)
            btf_members(type)[i].type = include(subset, source, btf_members(type)[i].type);
    } else if (btf_is_array(type)) {
        btf_array(type)->type = include(subset, source, btf_array(type)->type);
        btf_array(type)->index_type = include(subset, source, btf_array(type)->index_type);
    } else if (btf_is_typedef(type) || btf_is_mod(type)) {
        /* A typedef can name a function's prototype, which no structure holds. */
        bool held = !btf_is_func_proto(btf__type_by_id(known.sources[source], type->type));

        type->type = held ? include(subset, source, type->type) : 0;
    } else if (btf_is_ptr(type)) {
        type->type = 0;
    }
}

static int copy_types(struct subset *subset, const struct btf *local, struct btf *copy)
{
    for (u32 id = 1; id < btf__type_cnt(local); id++) {
        const char *name = name_of(local, id), *flavour = name ? strstr(name, "___") : NULL;
        const struct named_type *each =
            name ? find(name, flavour ? (size_t)(flavour - name) : strlen(name)) : NULL;

        for (; each; each = named_at(each->namesake))
            include(subset, each->type.source, each->type.id);
    }
    for (size_t i = 0; i < subset->types.count && !subset->err; i++) {
        struct reference from = subset->types.items[i];
        const struct btf *source = known.sources[from.source];
        int id = btf__add_type(copy, source, btf__type_by_id(source, from.id));

        if (id < 0)
            return fail(-ENOTSUP, "cannot copy a type of the kernel: %s", strerror(-id));
        renumber(subset, from.source, (struct btf_type *)btf__type_by_id(copy, id));
    }
    return subset->err;
}

int kernel_types__write_subset(const struct btf *local, int fd)
{
    struct subset subset = {.ids = IDMAP(u32)};
    struct btf *copy = btf__new_empty();
    int err = copy ? copy_types(&subset, local, copy) : fail_memory();
    u32 size = 0;
    const void *bytes = err ? NULL : btf__raw_data(copy, &size);

    if (!err && (!bytes || write(fd, bytes, size) != (ssize_t)size))
        err = fail_memory();
    btf__free(copy);
    vec_free(&subset.types);
    idmap__free(&subset.ids);
    return err;
}
