#include "platform/container.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define HEX_DIGITS "0123456789abcdef"
#define NAME_CHARACTERS HEX_DIGITS "ghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.-"

bool container__copy_name(char name[CONTAINER_NAME_BYTES], const char *text, size_t length)
{
    if (!text || !length || length >= CONTAINER_NAME_BYTES || *text == '.' ||
        strspn(text, NAME_CHARACTERS) < length)
        return false;
    memcpy(name, text, length);
    name[length] = '\0';
    return true;
}

/* Not "libpod-conmon-" or "crio-conmon-": a container's monitor is outside it. */
static bool is_runtime_prefix(const char *prefix, size_t length)
{
    static const char *const known[] = {"",         "docker-", "libpod-",        "libpod-payload-",
                                        "nerdctl-", "crio-",   "cri-containerd-"};

    /* The cgroupfs driver takes the systemd driver's "SLICE:PREFIX:ID" for a plain name. */
    if (length && prefix[length - 1] == ':')
        return true;
    for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
        if (length == strlen(known[i]) && !strncmp(prefix, known[i], length))
            return true;
    }
    return false;
}

static bool take_hex_id(const char *name, size_t length, struct container_ref *ref)
{
    const size_t suffix = strlen(".scope");
    size_t end = length > suffix && !strncmp(name + length - suffix, ".scope", suffix)
                     ? length - suffix
                     : length;

    if (end < CONTAINER_ID_DIGITS || length >= CONTAINER_NAME_BYTES)
        return false;
    const char *id = name + end - CONTAINER_ID_DIGITS;

    if (strspn(id, HEX_DIGITS) != CONTAINER_ID_DIGITS || !is_runtime_prefix(name, id - name))
        return false;
    *ref = (struct container_ref){0};
    memcpy(ref->id, id, CONTAINER_ID_DIGITS);
    memcpy(ref->cgroup_name, name, length);
    return true;
}

static bool take_word_id(const char *cgroup, struct container_ref *ref)
{
    const char *slash = *cgroup == '/' ? strchr(cgroup + 1, '/') : NULL;

    *ref = (struct container_ref){
        .path = cgroup, .path_length = slash ? (int)(strchrnul(slash + 1, '/') - cgroup) : 0};
    return slash && !strstr(cgroup, ".slice") && !strstr(cgroup, "conmon") &&
           container__copy_name(ref->parent, cgroup + 1, slash - cgroup - 1) &&
           container__copy_name(ref->id, slash + 1, strcspn(slash + 1, "/"));
}

size_t container__find_refs(const char *cgroup, struct container_ref refs[MAX_NESTED_CONTAINERS])
{
    size_t count = 0;

    for (const char *name = cgroup; *(name += strspn(name, "/")) && count < MAX_NESTED_CONTAINERS;
         name += strcspn(name, "/")) {
        if (!take_hex_id(name, strcspn(name, "/"), &refs[count]))
            continue;
        refs[count].path = cgroup;
        refs[count++].path_length = (int)(strchrnul(name, '/') - cgroup);
    }
    return count ?: take_word_id(cgroup, refs);
}

bool container_ref__holds(const struct container_ref *ref, pid_t pid)
{
    struct container_ref refs[MAX_NESTED_CONTAINERS];
    char cgroup[PATH_MAX];

    processes__read_cgroup(pid, pid, cgroup, sizeof(cgroup));
    for (size_t count = container__find_refs(cgroup, refs); count--;) {
        if (!strcmp(refs[count].id, ref->id) && !strcmp(refs[count].parent, ref->parent))
            return true;
    }
    return false;
}

/* In a container that shares the host's processes, the first one's root has the host's cgroups. */
int container_ref__list(const struct container_ref *ref, struct process_list *list)
{
    static const char *const roots[] = {"", "/proc/1/root"};
    static const char *const hierarchies[] = {"", "/blkio", "/unified"};
    char folder[PATH_MAX];

    for (size_t root = 0; root < ARRAY_SIZE(roots); root++) {
        for (size_t i = 0; i < ARRAY_SIZE(hierarchies); i++) {
            if (snprintf(folder, sizeof(folder), "%s/sys/fs/cgroup%s%.*s", roots[root],
                         hierarchies[i], ref->path_length, ref->path) < (int)sizeof(folder) &&
                !processes__list_cgroup(folder, list))
                return 0;
        }
    }
    return -ENOENT;
}

static bool is_named(const char *name, const char *glob)
{
    return !glob || (name && *name && !fnmatch(glob, name, 0));
}

static bool has_id(const char *cgroup, const char *start)
{
    struct container_ref refs[MAX_NESTED_CONTAINERS];
    size_t length = strlen(start);

    if (length < CONTAINER_SHORT_ID_DIGITS || !strstr(cgroup, start))
        return false;
    for (size_t count = container__find_refs(cgroup, refs); count--;) {
        if (!*refs[count].parent && !strncmp(refs[count].id, start, length))
            return true;
    }
    return false;
}

bool container_choice__matches(const struct container_choice *choice,
                               const struct container_choice *names, const char *cgroup)
{
    return is_named(names->pod, choice->pod) && is_named(names->namespace, choice->namespace) &&
           (is_named(names->container, choice->container) || has_id(cgroup, choice->container));
}
