#include "stacks/sources.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/pool.h"
#include "result/records/core.h"
#include "result/records/definitions.h"
#include "result/writer.h"

#define MAX_FILE_BYTES (32 << 20)
#define MAX_LINE_BYTES 400
#define MAX_LINES_AT_ONCE 20000
#define MAX_GROUPS 256

struct groups {
    gid_t ids[MAX_GROUPS];
    int count;
};

struct sources {
    struct writer *writer;
    uid_t uid;
    gid_t gid;
    struct groups groups;
    struct idmap done; /* hashes of the lines that are written, and of the files that are refused */
    bool noted_newer;

    u64 loaded; /* the hash of the file whose text is here */
    VEC(char) text;
    VEC(u32) starts; /* of each line */
};

int sources__open(struct writer *writer, uid_t uid, gid_t gid, struct sources **sources)
{
    if (!(*sources = calloc(1, sizeof(**sources))))
        return fail_memory();
    **sources = (struct sources){writer, uid, gid, .done = IDMAP(bool)};
    return 0;
}

void sources__close(struct sources *sources)
{
    if (!sources)
        return;
    idmap__free(&sources->done);
    vec_free(&sources->text);
    vec_free(&sources->starts);
    free(sources);
}

static const struct groups *users_groups(struct sources *sources)
{
    struct groups *groups = &sources->groups;
    struct passwd entry, *found = NULL;
    char strings[4096];

    if (groups->count)
        return groups;
    groups->count = MAX_GROUPS;
    getpwuid_r(sources->uid, &entry, strings, sizeof(strings), &found);
    if (!found || getgrouplist(found->pw_name, sources->gid, groups->ids, &groups->count) < 0)
        *groups = (struct groups){{sources->gid}, 1};
    return groups;
}

/* Takes away the capabilities that were added to a user who is not root, for one open. */
static int open_without_capabilities(const struct binary *binary, const char *path,
                                     struct stat *status)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[2], none[2];

    if (syscall(SYS_capget, &header, held))
        return -1;
    memcpy(none, held, sizeof(none));
    none[0].effective = none[1].effective = 0;
    int fd = syscall(SYS_capset, &header, none) ? -1 : binary__open_beside(binary, path, 0, status);

    syscall(SYS_capset, &header, held);
    return fd;
}

/* These system calls change this thread alone; libc's setgroups would change all of them. */
static int open_as_user(struct sources *sources, const struct binary *binary, const char *path,
                        struct stat *status)
{
    struct groups own;
    int fd = -1;

    if (sources->uid == geteuid())
        return sources->uid ? open_without_capabilities(binary, path, status)
                            : binary__open_beside(binary, path, 0, status);
    const struct groups *groups = users_groups(sources);

    if ((own.count = getgroups(MAX_GROUPS, own.ids)) < 0 ||
        syscall(SYS_setgroups, groups->count, groups->ids))
        return -1;
    setfsgid(sources->gid);
    setfsuid(sources->uid);
    if ((uid_t)setfsuid(-1) == sources->uid && (gid_t)setfsgid(-1) == sources->gid)
        fd = open_without_capabilities(binary, path, status);
    setfsuid(geteuid());
    setfsgid(getegid());
    syscall(SYS_setgroups, own.count, own.ids);
    return fd;
}

static bool may_be_source(struct sources *sources, const struct binary *binary, const char *path,
                          const struct stat *status)
{
    /* A stranger's binary does not get one of the user's private files into a shared result. */
    if (!(status->st_mode & S_IROTH) && binary->status.st_uid != status->st_uid &&
        binary->status.st_uid != 0)
        return false;
    if (status->st_mtime <= binary->status.st_mtime)
        return status->st_size > 0 && status->st_size <= MAX_FILE_BYTES;
    if (!sources->noted_newer)
        record__note(sources->writer, NOTE_INFO, "source",
                     "%s is newer than %s, so its text is left out", path, binary->path);
    sources->noted_newer = true;
    return false;
}

static bool read_lines(struct sources *sources, int fd, size_t size)
{
    sources->starts.count = 0;
    if (vec_reserve(&sources->text, size + 1) ||
        read(fd, sources->text.items, size) != (ssize_t)size ||
        memchr(sources->text.items, 0, size))
        return false;
    char *text = sources->text.items;

    text[size] = 0;
    for (size_t at = 0; at < size; at += strlen(text + at) + 1) {
        if (vec_push(&sources->starts, at))
            return false;
        *strchrnul(text + at, '\n') = 0;
    }
    return true;
}

static bool load(struct sources *sources, const struct binary *binary, const char *path, u64 hash)
{
    struct stat status;

    if (sources->loaded == hash)
        return true;
    int fd = path[0] == '/' ? open_as_user(sources, binary, path, &status) : -1;

    if (fd < 0)
        return false;
    bool read =
        may_be_source(sources, binary, path, &status) && read_lines(sources, fd, status.st_size);

    close(fd);
    sources->loaded = read ? hash : 0;
    return read;
}

void sources__keep(struct sources *sources, const struct binary *binary, const char *path,
                   u32 first, u32 last)
{
    u64 file = hash_bytes(path, strlen(path)), attempt = hash_add(file, binary->key);
    char text[MAX_LINE_BYTES];

    if (idmap__find(&sources->done, attempt))
        return;
    for (u64 line = MAX(first, 1); line <= last && line - first < MAX_LINES_AT_ONCE; line++) {
        if (idmap__find(&sources->done, hash_add(file, line)))
            continue;
        if (!load(sources, binary, path, attempt)) {
            idmap__put(&sources->done, attempt);
            return;
        }
        if (!idmap__put(&sources->done, hash_add(file, line)) || line > sources->starts.count)
            return;
        const char *start = sources->text.items + sources->starts.items[line - 1];

        snprintf(text, sizeof(text), "%.*s", (int)strcspn(start, "\r"), start);
        writer__add(sources->writer, &source_type, &(struct source_record){path, line, text});
    }
}
