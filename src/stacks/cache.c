#include "stacks/cache.h"

/* Part of each name. It changes with the layout of a file, and with the rules that a binary gets.
 */
#define CACHE_VERSION 4
#define MIN_ROWS 2000 /* smaller tables are built faster than a file is opened */

/* Then the rules, then the rows. */
struct header {
    u32 rules, rows, checksum;
};

/* Several times as fast as zlib's CRC, and tables are megabytes. */
static u32 checksum(const struct unwind_table *table)
{
    u64 sum = 0;

    vec_each(row, &table->rows)
        sum = hash_add(sum, (u64)row->offset << 32 | row->rule);
    for (size_t i = 0; i < pool__count(&table->rules); i++)
        sum = hash_add(sum,
                       hash_bytes(pool__get(&table->rules, i, NULL), sizeof(struct unwind_rule)));
    return (u32)sum;
}

static bool read_table(FILE *file, u64 size, struct unwind_table *table)
{
    struct header header;
    struct unwind_rule rule;

    if (fread(&header, sizeof(header), 1, file) != 1 || !header.rows ||
        size !=
            sizeof(header) + header.rules * sizeof(rule) + header.rows * sizeof(struct unwind_row))
        return false;
    for (long i = 0; i < header.rules; i++)
        if (fread(&rule, sizeof(rule), 1, file) != 1 || rule.kind > UNWIND_SIGNAL ||
            pool__add(&table->rules, &rule, sizeof(rule)) != i)
            return false;
    if (vec_reserve(&table->rows, header.rows))
        return false;
    table->rows.count = fread(table->rows.items, sizeof(struct unwind_row), header.rows, file);
    vec_each(row, &table->rows)
        if (row->rule >= header.rules)
            return false;
    return table->rows.count == header.rows && checksum(table) == header.checksum;
}

bool table_cache__get(struct cache_folder *cache, int fd, const struct stat *binary,
                      struct unwind_table *table)
{
    char name[NAME_MAX];
    u64 size;
    FILE *file = cache && cache_folder__name(fd, binary, CACHE_VERSION, name)
                     ? cache_folder__read(cache, name, &size)
                     : NULL;

    if (!file)
        return false;
    bool found = read_table(file, size, table);

    fclose(file);
    if (!found)
        unwind_table__free(table);
    return found;
}

void table_cache__put(struct cache_folder *cache, int fd, const struct stat *binary,
                      const struct unwind_table *table)
{
    char name[NAME_MAX];

    if (!cache || table->rows.count < MIN_ROWS ||
        !cache_folder__name(fd, binary, CACHE_VERSION, name))
        return;
    struct header header = {pool__count(&table->rules), table->rows.count, checksum(table)};
    VEC(u8) head = {0};
    int err = vec_append(&head, &header, sizeof(header));

    for (size_t i = 0; !err && i < header.rules; i++)
        err = vec_append(&head, pool__get(&table->rules, i, NULL), sizeof(struct unwind_rule));
    if (!err)
        cache_folder__write(cache, name, head.items, head.count, table->rows.items,
                            header.rows * sizeof(struct unwind_row));
    vec_free(&head);
}
