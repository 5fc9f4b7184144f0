#include "formats/parquet/table_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define PROVENANCE_KEY "platio"
#define PROVENANCE_START "requests="
#define PROVENANCE_FORMAT PROVENANCE_START "%llu known_ns=%llu selection=%llx monitor=%d own=%d;"

static bool take_number(char **at, int base, u64 *number)
{
    char *start = strchr(*at, '=');

    if (start)
        *number = strtoull(start + 1, at, base);
    return start && *at > start + 1;
}

int provenance__read(struct provenance *provenance, int dir_fd, const char *name)
{
    int fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    char tail[PARQUET_TAIL_BYTES + 1] = "";
    u64 by_monitor, with_own;

    if (fd < 0)
        return errno == ELOOP ? -EBADMSG : -errno;
    off_t end = lseek(fd, 0, SEEK_END);
    ssize_t size = pread(fd, tail, PARQUET_TAIL_BYTES, MAX(end - PARQUET_TAIL_BYTES, 0));
    char *at = memmem(tail, MAX(size, 0), PROVENANCE_START, strlen(PROVENANCE_START));

    close(fd);
    if (!at || !take_number(&at, 10, &provenance->requests) ||
        !take_number(&at, 10, &provenance->known_ns) ||
        !take_number(&at, 16, &provenance->selection) || !take_number(&at, 10, &by_monitor) ||
        !take_number(&at, 10, &with_own))
        return -EBADMSG;
    provenance->by_monitor = by_monitor;
    provenance->with_own = with_own;
    return 0;
}

static bool selects_all_of(const struct provenance *a, const struct provenance *b)
{
    return a->with_own >= b->with_own && (!a->selection || a->selection == b->selection);
}

static bool includes(const struct provenance *a, const struct provenance *b)
{
    bool reaches =
        a->requests != b->requests ? a->requests > b->requests : a->known_ns >= b->known_ns;

    return reaches && selects_all_of(a, b);
}

/* Returns 0 to write the file, 1 to keep the one that is there, or -errno. */
static int judge_rival(struct file_place *place, int dir_fd)
{
    struct provenance old = {0};
    int err = provenance__read(&old, dir_fd, place->name);

    /* As a copy that was cut short leaves it. */
    if (err == -ENOENT || err == -EBADMSG)
        return 0;
    if (err)
        return fail(err, "%s", strerror(-err));
    place->provenance.by_monitor |= old.by_monitor;
    if (includes(&place->provenance, &old))
        return 0;
    /* An interval is whole when monitor writes it, so a later copy with filters adds nothing. */
    if (old.by_monitor)
        old.known_ns = UINT64_MAX;
    if (includes(&old, &place->provenance))
        return 1;
    return fail(-EEXIST, "it is from an export of this recording with other filters, and has rows "
                         "that this one lacks; export without filters, or to another folder");
}

static int fail_at(const struct file_place *place, int err)
{
    const struct partition *partition = &place->partition;

    return fail_within(err, "cannot write %s/%s/%s/%s/%s", place->folder->path, partition->table,
                       partition->host, partition__name_date(partition->day).text, place->name);
}

static int create(struct table_file *table, int dir_fd)
{
    unlinkat(dir_fd, UNFINISHED_FILE, 0);
    int fd = parquet_folder__create_file(table->place.folder, dir_fd, UNFINISHED_FILE);

    if (fd < 0)
        return fail(fd, "%s", strerror(-fd));
    table->output = (struct atomic_file){fd, dir_fd, UNFINISHED_FILE};
    table->file = (struct parquet_file){fd, &table->schema};
    table->rows.file = &table->file;
    table->open = true;
    return 0;
}

int table_file__begin(struct table_file *table)
{
    struct file_place *place = &table->place;

    if (table->open)
        return 0;
    int dir_fd = partition__lock(place->folder, &place->partition, true);

    if (dir_fd < 0)
        return fail_at(place, fail(dir_fd, "%s", strerror(-dir_fd)));
    int status = judge_rival(place, dir_fd) ?: create(table, dir_fd);

    if (status)
        close(dir_fd);
    place->counts->kept += status > 0;
    return status < 0 ? fail_at(place, status) : status;
}

int table_file__add(struct table_file *table, const s64 *values)
{
    int err = row_group__add(&table->rows, values);

    return err ? fail_at(&table->place, err) : 0;
}

/* Without the sync, a crash of the machine could leave half a file under its final name. */
static int write_rest(struct table_file *table, struct stat *status)
{
    const struct provenance *provenance = &table->place.provenance;
    char text[128];

    snprintf(text, sizeof(text), PROVENANCE_FORMAT, provenance->requests, provenance->known_ns,
             provenance->selection, provenance->by_monitor, provenance->with_own);
    int err =
        row_group__flush(&table->rows) ?: parquet_file__finish(&table->file, PROVENANCE_KEY, text);

    if (!err && (fdatasync(table->output.fd) || fstat(table->output.fd, status)))
        err = fail(error__negative(-errno), "%s", strerror(errno));
    return err;
}

int table_file__finish(struct table_file *table, int err)
{
    struct file_counts *counts = table->place.counts;
    struct stat status = {0};

    if (!table->open)
        return err;
    int own = err ? 0 : write_rest(table, &status);
    int named = atomic_file__finish(&table->output, table->place.name, ATOMIC_REPLACE, err ?: own);

    if (!err && !own && named)
        own = fail(named, "%s", strerror(-named));
    if (!named) {
        counts->written++;
        counts->disk_bytes += file__disk_bytes(&status);
    }
    close(table->output.dir_fd);
    row_group__free(&table->rows);
    parquet_file__free(&table->file);
    table->open = false;
    return own ? fail_at(&table->place, own) : err;
}
