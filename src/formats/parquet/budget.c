#include "formats/parquet/budget.h"

#include <dirent.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "base/disk_budget.h"
#include "base/file.h"
#include "formats/parquet/tables.h"

struct pruning {
    const struct parquet_folder *folder;
    struct disk_budget budget; /* an item is a name in all tables, and its time is its day */
    VEC(struct parquet_table) tables;
    struct partition partition; /* the one at hand */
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
    struct budget_item part = {pruning->partition.day, name, own_bytes(dir_fd, name)};

    return part.bytes ? disk_budget__add(&pruning->budget, part) : 0;
}

static int measure_day(struct pruning *pruning, int dir_fd UNUSED, const char *name)
{
    struct tm date = {0};
    const char *end = strptime(name, "date=%Y-%m-%d", &date);

    if (!end || *end)
        return 0;
    pruning->partition.day = timegm(&date) / 86400;
    /* strptime takes other spellings too, and the day must not count twice. */
    if (strcmp(name, partition__name_date(pruning->partition.day).text) != 0)
        return 0;
    return visit_entries(pruning, partition__lock(pruning->folder, &pruning->partition, false),
                         measure_file);
}

static int remove_file(const struct pruning *pruning, const char *name)
{
    const struct partition *partition = &pruning->partition;
    int dir_fd = partition__lock(pruning->folder, partition, false);

    if (dir_fd < 0)
        return dir_fd == -ENOENT || dir_fd == -ENOTDIR ? 0 : dir_fd;
    int err = own_bytes(dir_fd, name) && unlinkat(dir_fd, name, 0) && errno != ENOENT ? -errno : 0;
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

static int remove_from_tables(void *context, const struct budget_item *item)
{
    struct pruning *pruning = context;
    int err = 0;

    pruning->partition.day = item->time;
    vec_each(table, &pruning->tables) {
        pruning->partition.table = table->name;
        err = err ?: remove_file(pruning, item->name);
    }
    return err ?: 1;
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

int budget__enforce(const struct parquet_folder *folder, const char *host, u64 most_bytes,
                    u64 *kept_bytes)
{
    struct pruning pruning = {folder, {most_bytes}, .partition.host = host};
    int err = list_tables(&pruning);

    vec_each(table, &pruning.tables) {
        pruning.partition.table = table->name;
        if (!err)
            err = visit_entries(&pruning, partition__open_host(folder, &pruning.partition, false),
                                measure_day);
    }
    err = err ?: disk_budget__enforce(&pruning.budget, remove_from_tables, &pruning);
    *kept_bytes = pruning.budget.bytes;
    disk_budget__free(&pruning.budget);
    vec_free(&pruning.tables);
    return err ? fail(err, "cannot remove old files in %s: %s", folder->path, strerror(-err)) : 0;
}
