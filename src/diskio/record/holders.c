#include "diskio/record/holders.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "result/writer.h"

#define TICK_BUDGET_NS NS_PER_MS
#define MAX_WANTED 4096
#define MAX_OPEN_FILES 262144
/* By then the kernel has written all that was dirty, and the list is out of date. */
#define LIFETIME_NS (120 * NS_PER_S)

void holders__want(struct holders *holders, const struct origin_event *event)
{
    if (event->unowned_inode && !holders->over && holders->wanted.count < MAX_WANTED &&
        vec_push(&holders->wanted,
                 (struct wanted_file){event->record.file, event->unowned_inode, event->volume}))
        holders__free(holders);
}

static u64 number_after(const char *text, const char *label)
{
    const char *at = strstr(text, label);

    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

/* A descriptor's link has its access mode. Before Linux 5.14, fdinfo has no inode. */
static int add_descriptor(struct holders *holders, pid_t pid, const char *name)
{
    int folder = dirfd(holders->descriptors);
    char first, info[256];
    struct stat link;

    if (readlinkat(folder, name, &first, 1) != 1 || first != '/' ||
        fstatat(folder, name, &link, AT_SYMLINK_NOFOLLOW) || !(link.st_mode & S_IWUSR) ||
        holders->open_files.count == MAX_OPEN_FILES ||
        file__read_text(info, sizeof(info), "/proc/%d/fdinfo/%s", pid, name))
        return 0;
    return vec_push(&holders->open_files,
                    (struct open_file){number_after(info, "\nino:"),
                                       number_after(info, "\nmnt_id:"), holders->next_process});
}

static int read_next_descriptor(struct holders *holders)
{
    pid_t pid = holders->processes.items[holders->next_process].pid;
    char path[32];

    if (!holders->descriptors && pid != getpid()) {
        snprintf(path, sizeof(path), "/proc/%d/fd", pid);
        holders->descriptors = opendir(path);
    }
    const struct dirent *entry = holders->descriptors ? readdir(holders->descriptors) : NULL;

    if (entry)
        return add_descriptor(holders, pid, entry->d_name);
    if (holders->descriptors)
        closedir(holders->descriptors);
    holders->descriptors = NULL;
    holders->next_process++;
    return 0;
}

/* Of several holders the youngest comes first, as a parent has often only handed the file on. */
static int by_inode(const void *left, const void *right)
{
    const struct open_file *a = left, *b = right;

    return COMPARE(a->inode, b->inode) ?: COMPARE(b->process, a->process);
}

static void name_holder(const struct holders *holders, const struct wanted_file *file,
                        struct writer *writer)
{
    const struct open_file *open = holders->open_files.items;
    size_t count = holders->open_files.count;
    size_t at = vec_lower_bound(&holders->open_files, by_inode,
                                (struct open_file){file->inode, .process = SIZE_MAX});

    for (; at < count && open[at].inode == file->inode; at++) {
        const struct process *process = &holders->processes.items[open[at].process];

        if (processes__mount_device(process->pid, open[at].mount) != file->device)
            continue;
        writer__add(writer, &holder_type,
                    &(struct holder_record){file->id, process->pid, process->name});
        return;
    }
}

void holders__tick(struct holders *holders, struct writer *writer)
{
    s64 now_ns = clock__now();
    int err = 0;

    if (!holders->began_ns && holders->wanted.count) {
        holders->began_ns = now_ns;
        err = processes__list(&holders->processes);
    }
    if (!holders->began_ns)
        return;
    while (!err && !holders->listed && clock__now() - now_ns < TICK_BUDGET_NS) {
        holders->listed = holders->next_process == holders->processes.count;
        if (holders->listed)
            vec_sort(&holders->open_files, by_inode);
        else
            err = read_next_descriptor(holders);
    }
    while (holders->listed && holders->wanted.count && clock__now() - now_ns < 2 * TICK_BUDGET_NS)
        name_holder(holders, &holders->wanted.items[--holders->wanted.count], writer);
    if (err || now_ns - holders->began_ns > LIFETIME_NS)
        holders__free(holders);
}

void holders__free(struct holders *holders)
{
    if (holders->descriptors)
        closedir(holders->descriptors);
    vec_free(&holders->wanted);
    vec_free(&holders->processes);
    vec_free(&holders->open_files);
    *holders = (struct holders){.over = true};
}
