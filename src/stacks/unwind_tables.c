#include "stacks/unwind_tables.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "stacks/cache.h"
#include "stacks/object.h"
#include "stacks/table.h"

#define FRAME_POINTER_RULE 1
/* Tables that nobody has asked for yet leave half of the room to those that are needed. */
#define PREPARED_ROWS (STACK_ROWS / 2)
#define PREPARED_SECTION_BYTES (2 << 20)

struct entry {
    struct unwind_row *rows; /* NULL until it is loaded */
    size_t count;
    u32 users; /* binaries that have its number */
    bool in_kernel, considered, gaps_filled;
};

struct unwind_tables {
    const struct unwinder_arrays *arrays;
    struct cache_folder *cache;
    struct pool rules;
    VEC(struct entry) entries;
    struct idmap by_key; /* to the u32 number of an entry */
    VEC(u32) spare;      /* numbers to use again, none of which the kernel has seen */
    size_t kernel_rows;
};

static u32 add_rule(struct unwind_tables *tables, const struct unwind_rule *rule)
{
    size_t known = pool__count(&tables->rules);
    long number = known < STACK_RULES ? pool__add(&tables->rules, rule, sizeof(*rule))
                                      : pool__find(&tables->rules, rule, sizeof(*rule));

    if (tables->arrays && number == (long)known)
        tables->arrays->rules[number] = *rule;
    return number < 0 ? NO_RULE : number;
}

/* Takes over `rows`. */
static void install(struct unwind_tables *tables, u32 number, struct unwind_row *rows, size_t count)
{
    struct entry *entry = &tables->entries.items[number];

    *entry = (struct entry){rows, count, entry->users, .considered = true};
    if (!tables->arrays || number >= STACK_TABLES || count > STACK_ROWS - tables->kernel_rows)
        return;
    entry->rows = memcpy(tables->arrays->rows + tables->kernel_rows, rows, count * sizeof(*rows));
    entry->in_kernel = true;
    free(rows);
    tables->arrays->tables[number].first = tables->kernel_rows;
    __atomic_store_n(&tables->arrays->tables[number].count, count, __ATOMIC_RELEASE);
    tables->kernel_rows += count;
}

int unwind_tables__open(const struct unwinder_arrays *arrays, struct unwind_tables **result)
{
    struct unwind_tables *tables = calloc(1, sizeof(*tables));
    struct unwind_row *row = calloc(1, sizeof(*row));

    if (tables) {
        *tables = (struct unwind_tables){.arrays = arrays, .by_key = IDMAP(u32)};
        add_rule(tables, &(struct unwind_rule){0});
    }
    if (!tables || !row || add_rule(tables, &UNWIND_FRAME_POINTER_RULE) != FRAME_POINTER_RULE ||
        vec_append(&tables->entries, (struct entry[2]){0}, 2)) {
        free(row);
        unwind_tables__close(tables);
        return fail_memory();
    }
    row->rule = FRAME_POINTER_RULE;
    install(tables, STACK_TABLE_FRAME_POINTERS, row, 1);
    tables->cache = cache_folder__open("unwind");
    *result = tables;
    return 0;
}

void unwind_tables__close(struct unwind_tables *tables)
{
    if (!tables)
        return;
    vec_each(entry, &tables->entries)
        if (!entry->in_kernel)
            free(entry->rows);
    vec_free(&tables->entries);
    idmap__free(&tables->by_key);
    vec_free(&tables->spare);
    pool__free(&tables->rules);
    cache_folder__close(tables->cache);
    free(tables);
}

/* STACK_TABLE_ABSENT when out of memory. */
static u32 number_of(struct unwind_tables *tables, struct binary *binary)
{
    if (binary->generated && !binary->has_sites)
        return STACK_TABLE_FRAME_POINTERS;
    if (binary->table)
        return binary->table;
    u32 *number = idmap__put(&tables->by_key, binary->key);

    if (number && !*number && tables->spare.count)
        *number = tables->spare.items[--tables->spare.count];
    if (number && !*number && !vec_push(&tables->entries, (struct entry){0}))
        *number = tables->entries.count - 1;
    if (number)
        tables->entries.items[*number].users++;
    return binary->table = number ? *number : STACK_TABLE_ABSENT;
}

/* Without room for its rule, the table stays absent, and the kernel sends copies. */
static void install_sites(struct unwind_tables *tables, u32 number)
{
    u32 rule = add_rule(tables, &(struct unwind_rule){.kind = UNWIND_BY_SITE, .cfa = (s32)number});
    struct unwind_row *row = rule == NO_RULE ? NULL : calloc(1, sizeof(*row));

    if (!row)
        return;
    row->rule = rule;
    install(tables, number, row, 1);
}

/* Does what a runtime has asked for, which it may do after the table was loaded. */
static void adapt(struct unwind_tables *tables, const struct binary *binary, u32 number)
{
    struct entry *entry = &tables->entries.items[number];

    if (binary->has_sites && !entry->rows && number != STACK_TABLE_ABSENT)
        install_sites(tables, number);
    if (!binary->gaps_are_leaves || !entry->rows || entry->gaps_filled)
        return;
    u32 leaf = add_rule(tables, &UNWIND_LEAF_RULE);

    for (size_t i = 0; i < entry->count; i++)
        if (entry->rows[i].rule == NO_RULE)
            entry->rows[i].rule = leaf;
    entry->gaps_filled = true;
}

u32 unwind_tables__kernel_number(struct unwind_tables *tables, struct binary *binary)
{
    u32 number = number_of(tables, binary);

    adapt(tables, binary, number);
    return number < STACK_TABLES ? number : STACK_TABLE_ABSENT;
}

/* Changes the rows' rules from the table's own numbers to those of the collection. */
static int renumber(struct unwind_tables *tables, struct unwind_table *table)
{
    u32 *numbers = calloc(pool__count(&table->rules), sizeof(*numbers));

    if (!numbers)
        return -ENOMEM;
    for (size_t i = 0; i < pool__count(&table->rules); i++)
        numbers[i] = add_rule(tables, pool__get(&table->rules, i, NULL));
    vec_each(row, &table->rows)
        row->rule = numbers[row->rule];
    free(numbers);
    return 0;
}

static void load(struct unwind_tables *tables, struct binary *binary, u32 number)
{
    struct mapped_file *file = &binary->file;
    struct unwind_table table = {0};
    s64 start = clock__now();
    int fd = mapped_file__open(file, PART_UNWIND);
    bool cached = table_cache__get(tables->cache, fd, &file->status, &table);

    binary->unwind_error = MIN(fd, 0);
    if (cached || !unwind_table__build(&table, fd)) {
        if (!cached && mapped_file__read_intact(file, fd))
            table_cache__put(tables->cache, fd, &file->status, &table);
        log__debug("unwind table of %s: %zu rows %s in %lld us", binary->path, table.rows.count,
                   cached ? "from the cache" : "built", (clock__now() - start) / NS_PER_US);
        if (!renumber(tables, &table)) {
            install(tables, number, table.rows.items, table.rows.count);
            table.rows = (struct table_rows){0};
            adapt(tables, binary, number);
        }
    }
    unwind_table__free(&table);
    if (fd >= 0)
        close(fd);
}

bool unwind_tables__prepare(struct unwind_tables *tables, struct binary *binary)
{
    u32 number = unwind_tables__kernel_number(tables, binary);

    if (!tables->arrays || number == STACK_TABLE_ABSENT || binary->generated ||
        tables->entries.items[number].considered || tables->kernel_rows > PREPARED_ROWS)
        return false;
    tables->entries.items[number].considered = true;
    Elf *elf = object__open(binary->file.kept.fd);
    bool cheap = elf && object__section_size(elf, ".eh_frame") <= PREPARED_SECTION_BYTES;

    elf_end(elf);
    if (cheap)
        load(tables, binary, number);
    return true;
}

u32 unwind_tables__find(struct unwind_tables *tables, struct binary *binary, u64 offset)
{
    u32 number = number_of(tables, binary);
    const struct entry *entry = &tables->entries.items[number];

    if (!entry->rows && number != STACK_TABLE_ABSENT && !binary->generated)
        load(tables, binary, number);
    adapt(tables, binary, number);
    return entry->rows ? unwind_rows__find(entry->rows, entry->count, offset) : NO_RULE;
}

const struct unwind_rule *unwind_tables__rule(const struct unwind_tables *tables, u32 number)
{
    return pool__get(&tables->rules, number, NULL);
}

/* The kernel may be reading the place, and checks that its key and guard stayed the same. */
static void write_site(struct unwind_site *place, u64 key, struct unwind_site site)
{
    /* Unlike a store, an exchange also keeps the writes below from passing it. */
    (void)__atomic_exchange_n(&place->key, 0, __ATOMIC_SEQ_CST);
    site.key = 0;
    *place = site;
    __atomic_store_n(&place->key, key, __ATOMIC_RELEASE);
}

void unwind_tables__add_site(struct unwind_tables *tables, u32 owner, u64 address, u32 after_call,
                             const struct unwind_site *site)
{
    if (!tables->arrays || owner == NO_RULE)
        return;
    u64 key = site_key(owner, address, after_call);
    struct unwind_site *first = &tables->arrays->sites[key % STACK_SITES];
    struct unwind_site *second = &tables->arrays->sites[(key ^ 1) % STACK_SITES];
    struct unwind_site *place = second->key == key ? second : first;

    if (place->key == key && place->guard == site->guard &&
        !memcmp(place->watched_at, site->watched_at, sizeof(site->watched_at)) &&
        !memcmp(&place->rule, &site->rule, sizeof(site->rule)))
        return;
    /* The second place takes what the first held, so two busy sites can both stay. */
    if (place->key && place->key != key)
        write_site(second, first->key, *first);
    write_site(place, key, *site);
}

void unwind_tables__forget(struct unwind_tables *tables, struct binary *binary)
{
    struct entry *entry = &tables->entries.items[binary->table];

    if (entry->in_kernel)
        return;
    /* The rule for a runtime's sites holds the number for good. There are only so many rules. */
    bool spare = binary->table >= STACK_TABLES && !(binary->has_sites && entry->rows) &&
                 !--entry->users && !vec_push(&tables->spare, binary->table);

    if (spare)
        idmap__remove(&tables->by_key, binary->key);
    free(entry->rows);
    *entry = (struct entry){.users = entry->users};
}
