/*
 * slowdisk BACKING MOUNTPOINT: a FUSE server whose file `disk` passes I/O on to BACKING, late or
 * not at all. A loop device over that file is a disk with known latencies and errors.
 *
 * One write to the file `rules` replaces all rules and ends the delays in progress. A line is
 *     read|write|flush FIRST_BYTE END_BYTE DELAY_MICROSECONDS ERRNO
 * and the first rule that overlaps a transfer applies to all of it.
 *
 * One write to the file `speed` sets what every transfer costs once it has passed the rules:
 *     CHANNELS MICROSECONDS_EACH BYTES_A_SECOND FLUSH_MICROSECONDS
 * Each channel serves one transfer at a time, at that rate, in order of arrival. With no channels,
 * transfers are free. No change of the rules or the speed hurries one that has its turn booked.
 */
#define FUSE_USE_VERSION 31

#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define MAX_RULES 1024
#define MAX_IN_FLIGHT 128
#define NS_PER_S 1000000000LL

struct rule {
    char op[8];
    long long first, end, delay_us;
    int error;
};

struct speed {
    long long channels, each_us, bytes_per_s, flush_us;
};

static int backing;
static const char *mountpoint;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t rules_changed = PTHREAD_COND_INITIALIZER;
static struct rule rules[MAX_RULES];
static size_t rule_count;
static unsigned int generation;
static struct speed speed;
static long long free_at_ns[MAX_IN_FLIGHT]; /* of each channel */

static long long now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static struct timespec moment(long long ns)
{
    return (struct timespec){ns / NS_PER_S, ns % NS_PER_S};
}

/* The caller holds the lock. */
static void delay(long long microseconds)
{
    unsigned int started_in = generation;
    struct timespec until = moment(now_ns() + microseconds * 1000);

    while (generation == started_in &&
           pthread_cond_clockwait(&rules_changed, &lock, CLOCK_MONOTONIC, &until) != ETIMEDOUT)
        ;
}

/* Returns when the transfer will be done, or 0 if it is free. The caller holds the lock. */
static long long book_channel(const char *op, size_t size)
{
    long long *first = free_at_ns, now = now_ns();

    if (!speed.channels)
        return 0;
    for (long long i = 1; i < speed.channels; i++)
        first = free_at_ns[i] < *first ? &free_at_ns[i] : first;
    *first = *first > now ? *first : now;
    if (!strcmp(op, "flush"))
        *first += speed.flush_us * 1000;
    else
        *first += speed.each_us * 1000 + (long long)size * NS_PER_S / speed.bytes_per_s;
    return *first;
}

static int apply_rules(const char *op, off_t offset, size_t size)
{
    int error = 0;

    pthread_mutex_lock(&lock);
    for (const struct rule *rule = rules; rule < rules + rule_count; rule++) {
        if (!strcmp(rule->op, op) && offset < rule->end && offset + (off_t)size > rule->first) {
            error = rule->error;
            delay(rule->delay_us);
            break;
        }
    }
    struct timespec done = moment(book_channel(op, size));

    pthread_mutex_unlock(&lock);
    while (done.tv_sec && clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &done, NULL) == EINTR)
        ;
    return -error;
}

static int replace_speed(const char *data, size_t size)
{
    struct speed wanted;
    char text[128];

    snprintf(text, sizeof(text), "%.*s", (int)size, data);
    if (sscanf(text, "%lld %lld %lld %lld", &wanted.channels, &wanted.each_us, &wanted.bytes_per_s,
               &wanted.flush_us) != 4 ||
        wanted.channels < 0 || wanted.channels > MAX_IN_FLIGHT ||
        (wanted.channels && wanted.bytes_per_s <= 0))
        return -EINVAL;
    pthread_mutex_lock(&lock);
    speed = wanted;
    pthread_mutex_unlock(&lock);
    return (int)size;
}

static int replace_rules(const char *data, size_t size)
{
    char *text = strndup(data, size);
    const char *rest = text;
    int used;

    if (!text)
        return -ENOMEM;
    pthread_mutex_lock(&lock);
    for (rule_count = 0; rule_count < MAX_RULES; rule_count++, rest += used) {
        struct rule *rule = &rules[rule_count];

        if (sscanf(rest, "%7s %lld %lld %lld %d%n", rule->op, &rule->first, &rule->end,
                   &rule->delay_us, &rule->error, &used) != 5)
            break;
    }
    generation++;
    pthread_cond_broadcast(&rules_changed);
    pthread_mutex_unlock(&lock);

    bool understood = !rest[strspn(rest, " \n")];
    free(text);
    return understood ? (int)size : -EINVAL;
}

static int or_errno(ssize_t result)
{
    return result < 0 ? -errno : (int)result;
}

static int on_getattr(const char *path, struct stat *status, struct fuse_file_info *file)
{
    (void)file;
    if (!strcmp(path, "/"))
        *status = (struct stat){.st_mode = S_IFDIR | 0700, .st_nlink = 2};
    else if (!strcmp(path, "/rules") || !strcmp(path, "/speed"))
        *status = (struct stat){.st_mode = S_IFREG | 0200, .st_nlink = 1};
    else if (!strcmp(path, "/disk"))
        *status = (struct stat){
            .st_mode = S_IFREG | 0600, .st_nlink = 1, .st_size = lseek(backing, 0, SEEK_END)};
    else
        return -ENOENT;
    return 0;
}

static int on_read(const char *path, char *data, size_t size, off_t offset,
                   struct fuse_file_info *file)
{
    (void)file;
    if (strcmp(path, "/disk"))
        return -EINVAL;
    return apply_rules("read", offset, size) ?: or_errno(pread(backing, data, size, offset));
}

static int on_write(const char *path, const char *data, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    (void)file;
    if (!strcmp(path, "/rules"))
        return replace_rules(data, size);
    if (!strcmp(path, "/speed"))
        return replace_speed(data, size);
    return apply_rules("write", offset, size) ?: or_errno(pwrite(backing, data, size, offset));
}

static int on_fsync(const char *path, int data_only, struct fuse_file_info *file)
{
    (void)path, (void)data_only, (void)file;
    return apply_rules("flush", 0, 1);
}

static int on_fallocate(const char *path, int mode, off_t offset, off_t size,
                        struct fuse_file_info *file)
{
    (void)path, (void)file;
    return or_errno(fallocate(backing, mode, offset, size));
}

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
    config->direct_io = 1;
    connection->max_background = connection->congestion_threshold = MAX_IN_FLIGHT;
    return NULL;
}

/*
 * The last process of a mount namespace unmounts its file systems as it exits, and would wait for
 * ever on a disk that it serves itself. A forced unmount first makes such I/O fail.
 */
static void on_parent_death(int number)
{
    (void)number;
    umount2(mountpoint, MNT_FORCE | MNT_DETACH); /* NOLINT(bugprone-signal-handler) */
    _exit(1);
}

int main(int argc, char **argv)
{
    static const struct fuse_operations operations = {
        .init = on_init,
        .getattr = on_getattr,
        .read = on_read,
        .write = on_write,
        .fsync = on_fsync,
        .fallocate = on_fallocate,
    };
    char threads[64];

    if (argc != 3) {
        fprintf(stderr, "usage: slowdisk BACKING MOUNTPOINT\n");
        return 2;
    }
    backing = open(argv[1], O_RDWR | O_CLOEXEC);
    if (backing < 0) {
        perror(argv[1]);
        return 1;
    }
    mountpoint = argv[2];
    /* Else, short of memory, it could wait for writes to its own disk. Threads inherit this. */
    if (prctl(PR_SET_IO_FLUSHER, 1L, 0L, 0L, 0L))
        perror("PR_SET_IO_FLUSHER");
    signal(SIGUSR1, on_parent_death);
    prctl(PR_SET_PDEATHSIG, SIGUSR1);

    /*
     * From 3.12 on, libfuse serves only ten requests at once unless told otherwise. The spare
     * threads take new rules while every request is held.
     */
    snprintf(threads, sizeof(threads), "-o%s=%d",
             fuse_version() >= 312 ? "max_threads" : "max_idle_threads", 2 * MAX_IN_FLIGHT);
    char *arguments[] = {argv[0], "-f", threads, argv[2], NULL};
    return fuse_main(4, arguments, &operations, NULL);
}
