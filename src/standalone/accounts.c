/* Users and groups from the files in /etc, and from the host's getent, which knows LDAP and so on.
 */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/types.h"
#include "standalone/wrap.h"

#define GETENT "/usr/bin/getent"

WRAPS(getpwnam);
WRAPS(getpwuid);
WRAPS(getpwnam_r);
WRAPS(getpwuid_r);
WRAPS(getgrouplist);

struct answer {
    FILE *text;
    pid_t pid;
};

/* platio may hold capabilities, so neither the path nor any variable comes from the user. */
static bool answer__ask(struct answer *answer, const char *database, const char *key)
{
    const char *argv[] = {GETENT, database, "--", key, NULL};
    posix_spawn_file_actions_t actions;
    int ends[2];

    *answer = (struct answer){0};
    if (access(GETENT, X_OK) || pipe2(ends, O_CLOEXEC))
        return false;
    posix_spawn_file_actions_init(&actions);
    if (posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO) ||
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) ||
        posix_spawn(&answer->pid, GETENT, &actions, NULL, (char **)argv, (char *[]){NULL}))
        answer->pid = 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (!(answer->text = fdopen(ends[0], "r")))
        close(ends[0]);
    return answer->text;
}

static void answer__close(struct answer *answer)
{
    if (answer->text)
        fclose(answer->text);
    while (answer->pid && waitpid(answer->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
}

/* By `name`, or without one by `uid`. The rest is as for getpwnam_r. */
struct lookup {
    const char *name;
    uid_t uid;
    struct passwd *entry;
    char *strings;
    size_t size;
};

static int search(FILE *text, const struct lookup *lookup, struct passwd **found)
{
    int err;

    while (!(err = fgetpwent_r(text, lookup->entry, lookup->strings, lookup->size, found))) {
        const struct passwd *entry = *found;

        /* A sign begins a reference to NIS, whose numbers are blank and read as 0. */
        if (!strchr("+-", entry->pw_name[0]) &&
            (lookup->name ? !strcmp(entry->pw_name, lookup->name) : entry->pw_uid == lookup->uid))
            return 0;
    }
    *found = NULL;
    return err == ENOENT ? 0 : err;
}

static int find_user(const struct lookup *lookup, struct passwd **found)
{
    FILE *file = fopen("/etc/passwd", "re");
    struct answer answer;
    char number[16];
    int err = 0;

    *found = NULL;
    if (file) {
        err = search(file, lookup, found);
        fclose(file);
    }
    if (*found || err)
        return err;
    snprintf(number, sizeof(number), "%u", lookup->uid);
    if (answer__ask(&answer, "passwd", lookup->name ?: number))
        err = search(answer.text, lookup, found);
    answer__close(&answer);
    return err;
}

static struct passwd *find_and_keep_user(const char *name, uid_t uid)
{
    static struct passwd entry;
    static char strings[16384];
    struct passwd *found;

    errno = find_user(&(struct lookup){name, uid, &entry, strings, sizeof(strings)}, &found);
    return found;
}

struct passwd *wrapped_getpwnam(const char *name)
{
    return find_and_keep_user(name, 0);
}

struct passwd *wrapped_getpwuid(uid_t uid)
{
    return find_and_keep_user(NULL, uid);
}

int wrapped_getpwnam_r(const char *name, struct passwd *entry, char *strings, size_t size,
                       struct passwd **found)
{
    return find_user(&(struct lookup){name, 0, entry, strings, size}, found);
}

int wrapped_getpwuid_r(uid_t uid, struct passwd *entry, char *strings, size_t size,
                       struct passwd **found)
{
    return find_user(&(struct lookup){NULL, uid, entry, strings, size}, found);
}

/* Counts also the groups that find no room. */
struct group_list {
    gid_t primary, *ids;
    int room, count;
};

static void add_group(struct group_list *list, gid_t id)
{
    if (list->count && id == list->primary)
        return;
    if (list->count < list->room)
        list->ids[list->count] = id;
    list->count++;
}

/* The answer is the user's name, which may hold spaces, and then the numbers. */
static bool add_groups_from_getent(struct group_list *list, const char *user)
{
    struct answer answer;
    char *line = NULL;
    size_t size, length = strlen(user);
    bool answered = answer__ask(&answer, "initgroups", user) &&
                    getline(&line, &size, answer.text) > 0 && !strncmp(line, user, length);

    for (char *at = answered ? line + length : NULL, *end; at; at = end) {
        gid_t id = strtoul(at, &end, 10);

        if (end == at)
            break;
        add_group(list, id);
    }
    free(line);
    answer__close(&answer);
    return answered;
}

static void add_groups_from_file(struct group_list *list, const char *user)
{
    FILE *file = fopen("/etc/group", "re");

    if (!file)
        return;
    for (const struct group *group; (group = fgetgrent(file));) {
        char **member = group->gr_mem;

        while (*member && strcmp(*member, user) != 0)
            member++;
        if (*member && !strchr("+-", group->gr_name[0]))
            add_group(list, group->gr_gid);
    }
    fclose(file);
}

int wrapped_getgrouplist(const char *user, gid_t primary, gid_t *ids, int *count)
{
    struct group_list list = {primary, ids, *count};

    add_group(&list, primary);
    if (!add_groups_from_getent(&list, user))
        add_groups_from_file(&list, user);
    *count = list.count;
    return list.count > list.room ? -1 : list.count;
}
