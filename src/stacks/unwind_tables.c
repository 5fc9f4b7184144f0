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
    bool in_kernel, considered;
};

struct rulebook {
    const struct feed_maps *maps;
    struct table_cache *cache;
    struct pool rules;
    VEC(struct entry) entries;
    struct idmap by_key; /* to the u32 number of an entry */
    size_t kernel_rows;
};

static u32 add_rule(struct rulebook *rulebook, const struct unwind_rule *rule)
{
    size_t known = pool__count(&rulebook->rules);
    long number = known < STACK_RULES ? pool__add(&rulebook->rules, rule, sizeof(*rule))
                                      : pool__find(&rulebook->rules, rule, sizeof(*rule));

    if (rulebook->maps && number == (long)known)
        rulebook->maps->rules[number] = *rule;
    return number < 0 ? NO_RULE : number;
}

/* Takes over `rows`. */
static void install(struct rulebook *rulebook, u32 number, struct unwind_row *rows, size_t count)
{
    struct entry *entry = &rulebook->entries.items[number];

    *entry = (struct entry){rows, count, .considered = true};
    if (!rulebook->maps || number >= STACK_TABLES || count > STACK_ROWS - rulebook->kernel_rows)
        return;
    entry->rows = memcpy(rulebook->maps->rows + rulebook->kernel_rows, rows, count * sizeof(*rows));
    entry->in_kernel = true;
    free(rows);
    rulebook->maps->tables[number].first = rulebook->kernel_rows;
    __atomic_store_n(&rulebook->maps->tables[number].count, count, __ATOMIC_RELEASE);
    rulebook->kernel_rows += count;
}

int rulebook__open(const struct feed_maps *maps, struct rulebook **result)
{
    struct rulebook *rulebook = calloc(1, sizeof(*rulebook));
    struct unwind_row *row = calloc(1, sizeof(*row));

    if (rulebook) {
        *rulebook = (struct rulebook){.maps = maps, .by_key = IDMAP(u32)};
        add_rule(rulebook, &(struct unwind_rule){0});
    }
    if (!rulebook || !row || add_rule(rulebook, &UNWIND_FRAME_POINTER_RULE) != FRAME_POINTER_RULE ||
        vec_append(&rulebook->entries, (struct entry[2]){0}, 2)) {
        free(row);
        rulebook__close(rulebook);
        return fail_memory();
    }
    row->rule = FRAME_POINTER_RULE;
    install(rulebook, STACK_TABLE_FRAME_POINTERS, row, 1);
    rulebook->cache = table_cache__open();
    *result = rulebook;
    return 0;
}

void rulebook__close(struct rulebook *rulebook)
{
    if (!rulebook)
        return;
    vec_each(entry, &rulebook->entries)
        if (!entry->in_kernel)
            free(entry->rows);
    vec_free(&rulebook->entries);
    idmap__free(&rulebook->by_key);
    pool__free(&rulebook->rules);
    table_cache__close(rulebook->cache);
    free(rulebook);
}

/* STACK_TABLE_ABSENT when out of memory. */
static u32 number_of(struct rulebook *rulebook, struct binary *binary)
{
    if (binary->generated)
        return STACK_TABLE_FRAME_POINTERS;
    if (binary->table)
        return binary->table;
    u32 *number = idmap__put(&rulebook->by_key, binary->key);

    if (number && !*number && !vec_push(&rulebook->entries, (struct entry){0}))
        *number = rulebook->entries.count - 1;
    return binary->table = number ? *number : STACK_TABLE_ABSENT;
}

u32 rulebook__kernel_number(struct rulebook *rulebook, struct binary *binary)
{
    u32 number = number_of(rulebook, binary);

    return number < STACK_TABLES ? number : STACK_TABLE_ABSENT;
}

/* Changes the rows' rules from the table's own numbers to those of the collection. */
static int renumber(struct rulebook *rulebook, struct unwind_table *table)
{
    u32 *numbers = calloc(pool__count(&table->rules), sizeof(*numbers));

    if (!numbers)
        return -ENOMEM;
    for (size_t i = 0; i < pool__count(&table->rules); i++)
        numbers[i] = add_rule(rulebook, pool__get(&table->rules, i, NULL));
    vec_each(row, &table->rows)
        row->rule = numbers[row->rule];
    free(numbers);
    return 0;
}

static void load(struct rulebook *rulebook, struct binary *binary, u32 number)
{
    struct mapped_file *file = &binary->file;
    struct unwind_table table = {0};
    s64 start = clock__now();
    int fd = mapped_file__open(file, PART_UNWIND);
    bool cached = table_cache__get(rulebook->cache, fd, &file->status, &table);

    binary->unwind_error = MIN(fd, 0);
    if (cached || !unwind_table__build(&table, fd)) {
        if (!cached && mapped_file__read_intact(file, fd))
            table_cache__put(rulebook->cache, fd, &file->status, &table);
        log__debug("unwind table of %s: %zu rows %s in %lld us", binary->path, table.rows.count,
                   cached ? "from the cache" : "built", (clock__now() - start) / NS_PER_US);
        if (!renumber(rulebook, &table)) {
            install(rulebook, number, table.rows.items, table.rows.count);
            table.rows = (struct table_rows){0};
        }
    }
    unwind_table__free(&table);
    if (fd >= 0)
        close(fd);
}

bool rulebook__prepare(struct rulebook *rulebook, struct binary *binary)
{
    u32 number = rulebook__kernel_number(rulebook, binary);

    if (!rulebook->maps || number == STACK_TABLE_ABSENT ||
        rulebook->entries.items[number].considered || rulebook->kernel_rows > PREPARED_ROWS)
        return false;
    rulebook->entries.items[number].considered = true;
    Elf *elf = object__open(binary->file.kept.fd);
    bool cheap = elf && object__section_size(elf, ".eh_frame") <= PREPARED_SECTION_BYTES;

    elf_end(elf);
    if (cheap)
        load(rulebook, binary, number);
    return true;
}

u32 rulebook__find(struct rulebook *rulebook, struct binary *binary, u64 offset)
{
    u32 number = number_of(rulebook, binary);
    const struct entry *entry = &rulebook->entries.items[number];

    if (!entry->rows && number != STACK_TABLE_ABSENT)
        load(rulebook, binary, number);
    return entry->rows ? unwind_rows__find(entry->rows, entry->count, offset) : NO_RULE;
}

const struct unwind_rule *rulebook__rule(const struct rulebook *rulebook, u32 number)
{
    return pool__get(&rulebook->rules, number, NULL);
}

void rulebook__forget(struct rulebook *rulebook, struct binary *binary)
{
    struct entry *entry = &rulebook->entries.items[binary->table];

    if (!entry->in_kernel) {
        free(entry->rows);
        *entry = (struct entry){0};
    }
}
