#include "diskio/record/holders.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "platform/processes.h"
#include "result/held_ids.h"
#include "result/writer.h"

/* What was dirty before collection is soon written out. */
#define MOST_SEARCHES 32
#define REST_FACTOR 20

void holders__want(struct holders *holders, const struct origin_event *event)
{
    struct wanted_files *wanted = &holders->wanted;

    if (event->unowned_inode && wanted->count < MAX_WANTED_FILES)
        wanted->items[wanted->count++] =
            (struct wanted_file){event->record.file, event->unowned_inode, event->volume};
}

static u64 number_after(const char *text, const char *label)
{
    const char *at = strstr(text, label);

    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

/* A descriptor's link has its access mode. Before Linux 5.14, fdinfo has no inode. */
static void check_descriptor(struct wanted_files *wanted, const struct process *process, int folder,
                             const char *name)
{
    char start[8] = "", info[256];
    struct stat link;

    if (readlinkat(folder, name, start, sizeof(start) - 1) <= 0 || start[0] != '/' ||
        path__is_kernels(start) || fstatat(folder, name, &link, AT_SYMLINK_NOFOLLOW) ||
        !(link.st_mode & S_IWUSR) ||
        file__read_text(info, sizeof(info), "/proc/%d/fdinfo/%s", process->pid, name))
        return;
    u64 inode = number_after(info, "\nino:");

    for (struct wanted_file *file = wanted->items; file < wanted->items + wanted->count; file++) {
        if (file->inode == inode &&
            processes__mount_device(process->pid, number_after(info, "\nmnt_id:")) ==
                file->device) {
            file->pid = process->pid;
            memcpy(file->process, process->name, sizeof(file->process));
        }
    }
}

/* Of several holders the last is kept, as a parent has often only handed the file on. */
static void search(void *wanted)
{
    struct process_list processes = {0};
    char path[32];

    processes__list(&processes);
    vec_each(process, &processes) {
        snprintf(path, sizeof(path), "/proc/%d/fd", process->pid);
        DIR *folder = process->pid == getpid() ? NULL : opendir(path);

        for (const struct dirent *entry; folder && (entry = readdir(folder));)
            check_descriptor(wanted, process, dirfd(folder), entry->d_name);
        if (folder)
            closedir(folder);
    }
    vec_free(&processes);
}

void holders__tick(struct holders *holders, struct writer *writer, s64 now_ns)
{
    const struct wanted_files *found =
        holders->search ? background__result(holders->search, 0) : NULL;

    for (size_t i = 0; found && i < found->count; i++) {
        const struct wanted_file *file = &found->items[i];

        if (file->pid)
            writer__add(writer, &holder_type,
                        &(struct holder_record){file->id, file->pid, file->process});
    }
    if (found) {
        holders__free(holders);
        holders->next_ns = now_ns + REST_FACTOR * (now_ns - holders->began_ns);
    }
    if (holders->search || !holders->wanted.count || now_ns < holders->next_ns ||
        holders->searches == MOST_SEARCHES)
        return;
    holders->search = background__start(search, &holders->wanted, sizeof(holders->wanted));
    holders->wanted.count = 0;
    holders->began_ns = now_ns;
    holders->searches++;
}

void holders__hold(const struct holders *holders, struct held_ids *held)
{
    for (size_t i = 0; holders->searches < MOST_SEARCHES && i < holders->wanted.count; i++)
        held_ids__add(held, holders->wanted.items[i].id);
}

void holders__free(struct holders *holders)
{
    background__release(holders->search);
    holders->search = NULL;
}
