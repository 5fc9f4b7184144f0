#include "stacks/sources.h"

#include <ctype.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/pool.h"
#include "platform/file_worker.h"
#include "result/records/core.h"
#include "result/records/definitions.h"
#include "result/writer.h"
#include "stacks/line_table.h"

#define MAX_FILE_BYTES (32 << 20)
#define MAX_LINE_BYTES 400
#define MAX_LINES_AT_ONCE 20000
#define MAX_GROUPS 256
#define MAX_NOTES 8
#define MAX_REMEMBERED (1 << 17)

/* libiberty's. Not every distribution installs its header. */
void *md5_buffer(const char *buffer, size_t size, void *checksum);

/* What is known of a source file, for one binary. */
struct source_state {
    bool refused; /* for good */
    bool proven;  /* by its checksum */
    bool doubted; /* some function is not where the binary has it */
};

struct groups {
    gid_t ids[MAX_GROUPS];
    int count;
};

struct sources {
    struct writer *writer;
    uid_t uid;
    gid_t gid;
    struct groups groups;
    struct idmap written; /* hashes of lines */
    struct idmap states;  /* from a hash of the file and the binary to struct source_state */
    size_t notes;

    u64 loaded; /* the hash of the file whose text is here */
    VEC(char) text;
    s64 modified_ns;
    u8 md5[MD5_BYTES] __attribute__((aligned(4)));
    VEC(u32) starts; /* of each line */
};

int sources__open(struct writer *writer, uid_t uid, gid_t gid, struct sources **sources)
{
    if (!(*sources = calloc(1, sizeof(**sources))))
        return fail_memory();
    **sources = (struct sources){writer, uid, gid, .written = IDMAP(bool),
                                 .states = IDMAP(struct source_state)};
    return 0;
}

void sources__close(struct sources *sources)
{
    if (!sources)
        return;
    idmap__free(&sources->written);
    idmap__free(&sources->states);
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
static int open_without_capabilities(const struct open_root *root, const char *path,
                                     struct stat *status)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[2], none[2];

    if (syscall(SYS_capget, &header, held))
        return -1;
    memcpy(none, held, sizeof(none));
    none[0].effective = none[1].effective = 0;
    int fd = syscall(SYS_capset, &header, none) ? -1 : open_regular_file(root, path, 0, status);

    syscall(SYS_capset, &header, held);
    return fd;
}

/* These system calls change this thread alone; libc's setgroups would change all of them. */
static int open_as_user(struct sources *sources, const struct open_root *root, const char *path,
                        struct stat *status)
{
    struct groups own;
    int fd = -1;

    if (sources->uid == geteuid())
        return sources->uid ? open_without_capabilities(root, path, status)
                            : open_regular_file(root, path, 0, status);
    const struct groups *groups = users_groups(sources);

    if ((own.count = getgroups(MAX_GROUPS, own.ids)) < 0 ||
        syscall(SYS_setgroups, groups->count, groups->ids))
        return -1;
    setfsgid(sources->gid);
    setfsuid(sources->uid);
    if ((uid_t)setfsuid(-1) == sources->uid && (gid_t)setfsgid(-1) == sources->gid)
        fd = open_without_capabilities(root, path, status);
    setfsuid(geteuid());
    setfsgid(getegid());
    syscall(SYS_setgroups, own.count, own.ids);
    return fd;
}

/* A stranger's binary does not get one of the user's private files into a shared result. */
static bool may_be_source(const struct binary *binary, const struct stat *status)
{
    uid_t owner = binary->generated ? binary->generator.uid : binary->file.status.st_uid;
    bool known = !binary->generated || binary->generator.uid_is_known;

    return (status->st_mode & S_IROTH || (known && (owner == status->st_uid || owner == 0))) &&
           status->st_size > 0 && status->st_size <= MAX_FILE_BYTES;
}

static bool read_lines(struct sources *sources, int fd, size_t size)
{
    sources->starts.count = 0;
    if (vec_reserve(&sources->text, size + 1) ||
        read(fd, sources->text.items, size) != (ssize_t)size ||
        memchr(sources->text.items, 0, size))
        return false;
    char *text = sources->text.items;

    md5_buffer(text, size, sources->md5);
    text[size] = 0;
    for (size_t at = 0; at < size; at += strlen(text + at) + 1) {
        if (vec_push(&sources->starts, at))
            return false;
        *strchrnul(text + at, '\n') = 0;
    }
    return true;
}

static void note(struct sources *sources, const char *path, const char *what, const char *binary)
{
    if (sources->notes++ < MAX_NOTES)
        record__note(sources->writer, NOTE_INFO, "source", "%s %s%s, so its text is left out", path,
                     what, binary);
}

static bool load(struct sources *sources, const struct binary *binary, const char *path, u64 hash)
{
    struct stat status = {0};

    if (sources->loaded == hash)
        return true;
    struct open_root root =
        path[0] == '/' ? target_root__open(&binary->file.root, false) : (struct open_root){-ENOENT};
    int fd = root.fd < 0 ? root.fd : open_as_user(sources, &root, path, &status);

    if (root.fd >= 0)
        close(root.fd);
    if (fd == -EMFILE || fd == -ENFILE || fd == -EIO || fd == SERVER_SILENCE)
        note(sources, path, mapped_file__explain(fd), "");
    if (fd < 0)
        return false;
    bool read = may_be_source(binary, &status) && read_lines(sources, fd, status.st_size);

    close(fd);
    sources->loaded = read ? hash : 0;
    sources->modified_ns = nanoseconds(status.st_mtim);
    return read;
}

static const char *text_of(const struct sources *sources, u64 line)
{
    return line - 1 < sources->starts.count ? sources->text.items + sources->starts.items[line - 1]
                                            : NULL;
}

static size_t word_length(const char *text)
{
    size_t length = 0;

    while (isalnum((u8)text[length]) || text[length] == '_')
        length++;
    return length;
}

static bool is_macro_name(const char *text)
{
    size_t length = word_length(text);

    return length > 1 && strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == length;
}

/* Whether the function, or a macro that may have made it, stands where the binary has it. */
static bool has_function(const struct sources *sources, const struct source_check *check)
{
    const char *text = text_of(sources, check->line);
    size_t length = check->name ? word_length(check->name) : 0;
    char name[MAX_LINE_BYTES];

    /* Operators and closures are not written as they are named, nor is what a generator names. */
    if (!length || !check->line || check->name[0] == '_' ||
        (check->name[length] && check->name[length] != '<') ||
        !strncmp(check->name, "operator", length))
        return true;
    snprintf(name, sizeof(name), "%.*s", (int)length, check->name);
    if (!text || strcasestr(text, name))
        return text;
    if (check->column)
        return check->column <= strlen(text) && is_macro_name(text + check->column - 1);
    for (; *text; text += word_length(text) ?: 1)
        if (is_macro_name(text) && text[word_length(text)] == '(')
            return true;
    return false;
}

/* The time alone misses a file that was restored, and a binary that was copied after the change. */
static bool is_as_compiled(struct sources *sources, const struct binary *binary, const char *path,
                           const struct source_check *check, struct source_state *state)
{
    if (check && check->md5) {
        state->proven = !memcmp(check->md5, sources->md5, MD5_BYTES);
        state->refused = !state->proven;
        if (state->refused)
            note(sources, path, "is not the file that was compiled into ", binary->path);
        return state->proven;
    }
    if (state->proven)
        return true;
    if (sources->modified_ns > (binary->generated ? binary->generator.born_ns + CLOCK_SLACK_NS
                                                  : nanoseconds(binary->file.status.st_mtim))) {
        state->refused = true;
        note(sources, path, "is newer than ",
             binary->generated ? "the process that ran it" : binary->path);
        return false;
    }
    if (!check || has_function(sources, check))
        return check || !state->doubted;
    if (!state->doubted)
        note(sources, path, "does not match the debug information of ", binary->path);
    state->doubted = true;
    return false;
}

void sources__keep(struct sources *sources, const struct binary *binary, const char *path,
                   const struct source_check *check, u32 first, u32 last)
{
    u64 file = hash_bytes(path, strlen(path)), attempt = hash_add(file, binary->key);

    /* What is still in use is then checked and written once more. */
    if (sources->states.count + sources->written.count >= MAX_REMEMBERED) {
        idmap__free(&sources->states);
        idmap__free(&sources->written);
    }
    struct source_state *state = idmap__put(&sources->states, attempt);
    char text[MAX_LINE_BYTES];
    bool checked = false;

    if (!state || state->refused)
        return;
    for (u64 line = MAX(first, 1); line <= last && line - first < MAX_LINES_AT_ONCE; line++) {
        if (idmap__find(&sources->written, hash_add(file, line)))
            continue;
        state->refused = !load(sources, binary, path, attempt);
        if (state->refused || (!checked && !is_as_compiled(sources, binary, path, check, state)))
            return;
        checked = true;
        const char *start = text_of(sources, line);

        if (!start || !idmap__put(&sources->written, hash_add(file, line)))
            return;
        snprintf(text, sizeof(text), "%.*s", (int)strcspn(start, "\r"), start);
        writer__add(sources->writer, &source_type, &(struct source_record){path, line, text});
    }
}
