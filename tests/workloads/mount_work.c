/* mount_work FOLDER ACTION...: known work on a remote mount. Tests find its lines by comment. */
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define STEP __attribute__((noinline))
#define BLOCK 65536
#define BLOCKS 16
#define CROWD 32

static const char *folder;
static char block[BLOCK];

static const char *at(const char *name)
{
    static __thread char path[4096];

    snprintf(path, sizeof(path), "%s/%s", folder, name);
    return path;
}

static long must(long result, const char *what)
{
    if (result < 0)
        err(1, "%s", what);
    return result;
}

static STEP void read_file(const char *name)
{
    char data[BLOCK];
    int fd = must(open(at(name), O_RDONLY), name);

    while (must(read(fd, data, sizeof(data)), name)) /* the read */
        continue;
    must(close(fd), name); /* the close */
}

static STEP void list_folder(const char *name)
{
    DIR *entries = opendir(at(name));

    if (!entries)
        err(1, "%s", name);
    while (readdir(entries)) /* the listing */
        continue;
    must(closedir(entries), name);
}

static STEP void ask_about_names(void)
{
    struct statfs space;
    struct stat status;

    if (!stat(at("missing"), &status)) /* the failed look-up */
        errx(1, "missing exists");
    must(statfs(at("plain"), &space), "statfs"); /* the statfs */
    must(mkdir(at("new-slow"), 0755), "mkdir");  /* the mkdir */
}

static STEP void write_file(void)
{
    int fd = must(open(at("written"), O_WRONLY | O_CREAT | O_EXCL, 0644), "written");

    for (int i = 0; i < BLOCKS; i++)
        must(write(fd, block, BLOCK), "first half"); /* the first half */
    for (int i = 0; i < BLOCKS; i++)
        must(pwrite(fd, block, BLOCK, (off_t)(BLOCKS + i) * BLOCK), "rest"); /* the second half */
    must(fsync(fd), "fsync");                                                /* the sync */
    must(close(fd), "written");
}

static STEP void touch_mapping(void)
{
    int fd = must(open(at("mapped-slow"), O_RDONLY), "mapped-slow");
    const volatile char *data = mmap(NULL, BLOCK, PROT_READ, MAP_PRIVATE, fd, 0);

    must((long)data, "mmap");
    (void)data[0]; /* the fault */
    must(close(fd), "mapped-slow");
}

static void *read_own_file(void *number)
{
    char name[32];

    snprintf(name, sizeof(name), "crowd-slow-%ld", (long)number);
    pthread_setname_np(pthread_self(), name);
    read_file(name);
    return NULL;
}

static STEP void read_in_crowd(void)
{
    pthread_t threads[CROWD];

    for (long i = 0; i < CROWD; i++)
        must(-pthread_create(&threads[i], NULL, read_own_file, (void *)i), "pthread_create");
    for (int i = 0; i < CROWD; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    folder = argv[1];
    for (int i = 2; i < argc; i++) {
        if (!strncmp(argv[i], "read=", strlen("read=")))
            read_file(argv[i] + strlen("read="));
        else if (!strncmp(argv[i], "list=", strlen("list=")))
            list_folder(argv[i] + strlen("list="));
        else if (!strcmp(argv[i], "names"))
            ask_about_names();
        else if (!strcmp(argv[i], "write"))
            write_file();
        else if (!strcmp(argv[i], "fault"))
            touch_mapping();
        else if (!strcmp(argv[i], "crowd"))
            read_in_crowd();
        else
            errx(2, "unknown action %s", argv[i]);
    }
    return 0;
}
