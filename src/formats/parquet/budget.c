#include "formats/parquet/budget.h"

#include <dirent.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "formats/parquet/tables.h"

struct pruning {
    const struct parquet_folder *folder;
    u64 most_bytes, kept_bytes;
    bool full; /* all that is older goes */
    VEC(struct parquet_table) tables;
    VEC(s64) days;

    /* Of one day. */
    struct partition partition;
    struct pool names;
    VEC(struct named_size {
        const char *name;
        u64 bytes;
    })
    sizes; /* by the number of the name, until they are sorted */
};

typedef int (*entry_visitor)(struct pruning *pruning, int dir_fd, const char *name);

/* Closes `dir_fd`, which may also be an error. A folder that is missing is empty. */
static int visit_entries(struct pruning *pruning, int dir_fd, entry_visitor visit)
{
    DIR *listing = dir_fd < 0 ? NULL : fdopendir(dir_fd);
    int err = 0;

    if (dir_fd < 0)
        return dir_fd == -ENOENT || dir_fd == -ENOTDIR ? 0 : dir_fd;
    if (!listing) {
        close(dir_fd);
        return -ENOMEM;
    }
    for (const struct dirent *entry; !err && (entry = readdir(listing));)
        err = entry->d_name[0] == '.' ? 0 : visit(pruning, dir_fd, entry->d_name);
    closedir(listing);
    return err;
}

static int note_day(struct pruning *pruning, int dir_fd UNUSED, const char *name)
{
    struct tm date = {0};
    const char *end = strptime(name, "date=%Y-%m-%d", &date);

    return end && !*end ? vec_push(&pruning->days, timegm(&date) / 86400) : 0;
}

/* 0 for a file that monitor did not write. */
static u64 own_bytes(int dir_fd, const char *name)
{
    struct provenance provenance;
    struct stat status;

    if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode) ||
        provenance__read(&provenance, dir_fd, name) || !provenance.by_monitor)
        return 0;
    return file__disk_bytes(&status);
}

static int measure_file(struct pruning *pruning, int dir_fd, const char *name)
{
    u64 bytes = own_bytes(dir_fd, name);

    if (!bytes)
        return 0;
    long number = pool__add(&pruning->names, name, strlen(name));

    if (number < 0 ||
        ((size_t)number == pruning->sizes.count &&
         vec_push(&pruning->sizes, (struct named_size){pool__get(&pruning->names, number, NULL)})))
        return -ENOMEM;
    pruning->sizes.items[number].bytes += bytes;
    return 0;
}

static int remove_files(struct pruning *pruning, const struct named_size *first)
{
    const struct partition *partition = &pruning->partition;
    int dir_fd = partition__lock(pruning->folder, partition, false), err = 0;

    if (dir_fd < 0)
        return dir_fd == -ENOENT || dir_fd == -ENOTDIR ? 0 : dir_fd;
    for (; first < pruning->sizes.items + pruning->sizes.count; first++) {
        if (own_bytes(dir_fd, first->name) && unlinkat(dir_fd, first->name, 0) && errno != ENOENT)
            err = -errno;
    }
    int host_fd = partition__open_host(pruning->folder, partition, false);

    /* This fails unless the date has nothing left. */
    if (host_fd >= 0) {
        unlinkat(dir_fd, UNFINISHED_FILE, 0);
        unlinkat(host_fd, partition__name_date(partition->day).text, AT_REMOVEDIR);
        close(host_fd);
    }
    close(dir_fd);
    return err;
}

static int newest_name_first(const void *a, const void *b)
{
    return strcmp(((const struct named_size *)b)->name, ((const struct named_size *)a)->name);
}

/* The first of the day's names that does not fit, or NULL. */
static const struct named_size *find_excess(struct pruning *pruning)
{
    vec_sort(&pruning->sizes, newest_name_first);
    vec_each(size, &pruning->sizes) {
        pruning->full |=
            pruning->kept_bytes && pruning->kept_bytes + size->bytes > pruning->most_bytes;
        if (pruning->full)
            return size;
        pruning->kept_bytes += size->bytes;
    }
    return NULL;
}

static int prune_day(struct pruning *pruning)
{
    struct partition *partition = &pruning->partition;
    int err = 0;

    vec_each(table, &pruning->tables) {
        partition->table = table->name;
        if (!err)
            err = visit_entries(pruning, partition__lock(pruning->folder, partition, false),
                                measure_file);
    }
    const struct named_size *excess = err ? NULL : find_excess(pruning);

    vec_each(table, &pruning->tables) {
        partition->table = table->name;
        err = err || !excess ? err : remove_files(pruning, excess);
    }
    pool__free(&pruning->names);
    vec_free(&pruning->sizes);
    return err;
}

/* Stacks come last, so that they are never gone before the rows that use them. */
static int list_tables(struct pruning *pruning)
{
    const char *list = USUAL_TABLES;
    struct parquet_table table;

    while (parquet_table__next(&list, &table) > 0) {
        if (vec_push(&pruning->tables, table))
            return -ENOMEM;
    }
    return vec_push(&pruning->tables, (struct parquet_table){STACKS_TABLE})
               ?: vec_push(&pruning->tables, (struct parquet_table){FRAMES_TABLE});
}

static int newest_day_first(const void *a, const void *b)
{
    return COMPARE(*(const s64 *)b, *(const s64 *)a);
}

int budget__enforce(const struct parquet_folder *folder, const char *host, u64 most_bytes,
                    u64 *kept_bytes)
{
    struct pruning pruning = {folder, most_bytes, .partition.host = host};
    int err = list_tables(&pruning);

    vec_each(table, &pruning.tables) {
        pruning.partition.table = table->name;
        if (!err)
            err = visit_entries(&pruning, partition__open_host(folder, &pruning.partition, false),
                                note_day);
    }
    vec_sort(&pruning.days, newest_day_first);
    vec_each(day, &pruning.days) {
        pruning.partition.day = *day;
        if (!err && (day == pruning.days.items || *day != day[-1]))
            err = prune_day(&pruning);
    }
    vec_free(&pruning.tables);
    vec_free(&pruning.days);
    *kept_bytes = pruning.kept_bytes;
    return err ? fail(err, "cannot remove old files in %s: %s", folder->path, strerror(-err)) : 0;
}
