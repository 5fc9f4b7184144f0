/* What is known of a container from its cgroup's path, and how users choose containers. */
#pragma once

#include "platform/processes.h"

#define CONTAINER_ID_DIGITS 64
#define CONTAINER_SHORT_ID_DIGITS 12
#define CONTAINER_NAME_BYTES 256
#define MAX_NESTED_CONTAINERS 3

/* A cgroup that is, or may be, a container's. */
struct container_ref {
    char id[CONTAINER_NAME_BYTES];
    char cgroup_name[CONTAINER_NAME_BYTES]; /* the part of the path that holds the id */
    const char *path;                       /* the cgroup in which it was found */
    int path_length;                        /* up to the end of that part */
    /*
     * Empty if the id is a runtime's hexadecimal one. containerd also takes any word for an id,
     * under the cgroup /NAMESPACE/ID: this is that namespace, and only a bundle can tell it is a
     * container.
     */
    char parent[CONTAINER_NAME_BYTES];
};

/* Each is "" where it is unknown. */
struct container_names {
    char container[CONTAINER_NAME_BYTES], pod[CONTAINER_NAME_BYTES],
        namespace[CONTAINER_NAME_BYTES];
};

/* Globs, each NULL for any. `container` may also be the start of an id. */
struct container_choice {
    const char *container, *pod, *namespace;
};

/* Finds the containers on a cgroup's path, outermost first. Returns how many. */
size_t container__find_refs(const char *cgroup, struct container_ref refs[MAX_NESTED_CONTAINERS]);
bool container_ref__holds(const struct container_ref *ref, pid_t pid);
/* Adds its processes. Returns -ENOENT if its cgroup is gone, or out of platio's sight. */
int container_ref__list(const struct container_ref *ref, struct process_list *list);
/* Copies a text if it could be a runtime's or Kubernetes' name for something. Accepts NULL. */
bool container__copy_name(char name[CONTAINER_NAME_BYTES], const char *text, size_t length);

static inline bool container_choice__is_set(const struct container_choice *choice)
{
    return choice->container || choice->pod || choice->namespace;
}

/* `names` is what a container is called, each NULL or "" if unknown; `cgroup` holds its id. */
bool container_choice__matches(const struct container_choice *choice,
                               const struct container_choice *names, const char *cgroup);
