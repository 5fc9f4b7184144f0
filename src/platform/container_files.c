#include "platform/container_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platform/processes.h"
#include "platform/untrusted.h"

#define TASKS "/io.containerd.runtime.v2.task"
#define MAX_ANCESTORS 16
#define MAX_NAMESPACES 256
#define MAX_LOG_LINKS 65536

struct search {
    const struct container_ref *ref;
    struct container_names *names;
    int root;
};

static bool take_name(char name[CONTAINER_NAME_BYTES], const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    return container__copy_name(name, json_string_value(value), json_string_length(value));
}

static const char *text_of(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

static bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

/* The kubelet's labels, which CRI-O copies into annotations and cri-dockerd into Docker's labels.
 */
static bool take_kubelet_labels(struct container_names *names, const json_t *labels)
{
    return take_name(names->pod, labels, "io.kubernetes.pod.name") &&
           take_name(names->namespace, labels, "io.kubernetes.pod.namespace") &&
           take_name(names->container, labels, "io.kubernetes.container.name");
}

static bool take_cri_annotations(struct container_names *names, const json_t *annotations)
{
    if (!take_name(names->pod, annotations, "io.kubernetes.cri.sandbox-name"))
        return false;
    take_name(names->namespace, annotations, "io.kubernetes.cri.sandbox-namespace");
    /* The other runtimes call a pod's sandbox so. */
    if (!strcmp(text_of(annotations, "io.kubernetes.cri.container-type"), "sandbox"))
        strcpy(names->container, "POD");
    return *names->container ||
           take_name(names->container, annotations, "io.kubernetes.cri.container-name");
}

/* `folder` is "containers" in Docker's data root. */
static bool read_docker(const struct search *search, const char *folder, int length)
{
    json_t *config = untrusted__read_json(search->root, "%.*s/%s/config.v2.json", length, folder,
                                          search->ref->id);
    const char *name = text_of(config, "Name");
    bool found =
        !strcmp(text_of(config, "ID"), search->ref->id) &&
        (take_kubelet_labels(search->names,
                             json_object_get(json_object_get(config, "Config"), "Labels")) ||
         (*name && container__copy_name(search->names->container, name + 1, strlen(name + 1))));

    json_decref(config);
    return found;
}

/* Docker mounts DATA-ROOT/containers/ID/hostname, and the like, into each container. */
static bool follow_docker_mounts(const struct search *search, const json_t *mounts)
{
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const char *source = text_of(json_array_get(mounts, i), "source");
        const char *file = strrchr(source, '/');
        long length = file ? file - source - CONTAINER_ID_DIGITS - 1 : 0;

        if (length > 0 && source[length] == '/' && !strcmp(file, "/hostname"))
            return read_docker(search, source, (int)length);
    }
    return false;
}

/* `folder` is DRIVER-containers in the storage of Podman. */
static bool read_podman(const struct search *search, const char *folder, int length)
{
    static const char *const lists[] = {"volatile-containers.json", "containers.json"};
    bool found = false;

    for (size_t i = 0; !found && i < ARRAY_SIZE(lists); i++) {
        json_t *list = untrusted__read_json(search->root, "%.*s/%s", length, folder, lists[i]);

        for (size_t row = 0; !found && row < json_array_size(list); row++) {
            const json_t *entry = json_array_get(list, row);
            const json_t *name = json_array_get(json_object_get(entry, "names"), 0);

            found = !strcmp(text_of(entry, "id"), search->ref->id) &&
                    container__copy_name(search->names->container, json_string_value(name),
                                         json_string_length(name));
        }
        json_decref(list);
    }
    return found;
}

static bool follow_podman_bundle(const struct search *search, const char *bundle)
{
    char end[CONTAINER_NAME_BYTES + 16];

    snprintf(end, sizeof(end), "/%s/userdata", search->ref->id);
    return ends_with(bundle, end) &&
           read_podman(search, bundle, (int)(strlen(bundle) - strlen(end)));
}

static bool is_its_bundle(const struct container_ref *ref, const char *bundle, const json_t *config)
{
    const char *cgroup = text_of(json_object_get(config, "linux"), "cgroupsPath");
    char path[2 * CONTAINER_NAME_BYTES + 2];

    if (!*ref->parent)
        return config && strstr(*cgroup ? cgroup : bundle, ref->id);
    snprintf(path, sizeof(path), "/%s/%s", ref->parent, ref->id);
    return !strcmp(cgroup, path);
}

/* A bundle is the folder with the config.json that the OCI runtime was given. */
static bool read_bundle(const struct search *search, const char *bundle)
{
    json_t *config = untrusted__read_json(search->root, "%s/config.json", bundle);
    const json_t *annotations = json_object_get(config, "annotations");
    struct container_names *names = search->names;
    bool found = is_its_bundle(search->ref, bundle, config);

    /* In this order: under CRI-O, a pod's author can set containerd's annotations. */
    found = found &&
            (take_kubelet_labels(names, annotations) || take_cri_annotations(names, annotations) ||
             take_name(names->container, annotations, "nerdctl/name") ||
             follow_podman_bundle(search, bundle) ||
             follow_docker_mounts(search, json_object_get(config, "mounts")) ||
             (*search->ref->parent &&
              container__copy_name(names->container, search->ref->id, strlen(search->ref->id))));
    json_decref(config);
    return found;
}

static bool read_bundle_in(const struct search *search, const char *folder, const char *inner,
                           const char *end)
{
    char path[PATH_MAX];

    return snprintf(path, sizeof(path), "%s/%s/%s%s", folder, inner, search->ref->id, end) <
               (int)sizeof(path) &&
           read_bundle(search, path);
}

static DIR *list_folder(const struct search *search, const char *path)
{
    int fd = untrusted__open(search->root, path, O_RDONLY | O_DIRECTORY);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);

    if (!listing && fd >= 0)
        close(fd);
    return listing;
}

/* Tries FOLDER/NAME/ID and `end`, for each NAME in the folder that ends in `kind`. */
static bool search_store(const struct search *search, const char *folder, const char *kind,
                         const char *end)
{
    DIR *listing = list_folder(search, folder);
    const struct dirent *entry;
    bool found = false;

    for (int i = 0; listing && !found && i < MAX_NAMESPACES && (entry = readdir(listing)); i++) {
        found = *entry->d_name != '.' && ends_with(entry->d_name, kind) &&
                read_bundle_in(search, folder, entry->d_name, end);
    }
    if (listing)
        closedir(listing);
    return found;
}

static bool search_usual_places(const struct search *search)
{
    static const char *const containerd[] = {
        "/run/containerd" TASKS, "/run/k3s/containerd" TASKS, "/run/k0s/containerd" TASKS,
        "/run/docker/containerd/daemon" TASKS, "/var/snap/microk8s/common/run/containerd" TASKS};
    static const char docker[] = "/var/lib/docker/containers";

    for (size_t i = 0; i < ARRAY_SIZE(containerd); i++) {
        if (search_store(search, containerd[i], "", ""))
            return true;
    }
    return !*search->ref->parent &&
           (search_store(search, "/run/containers/storage", "-containers", "/userdata") ||
            search_store(search, "/var/lib/containers/storage", "-containers", "/userdata") ||
            read_docker(search, docker, (int)strlen(docker)));
}

/* "POD_NAMESPACE_CONTAINER-ID.log"; none of the three names can hold '_'. */
static bool take_log_name(struct container_names *names, const char *name, size_t length)
{
    const char *first = memchr(name, '_', length), *last = memrchr(name, '_', length);

    return first != last && container__copy_name(names->pod, name, first - name) &&
           container__copy_name(names->namespace, first + 1, last - first - 1) &&
           container__copy_name(names->container, last + 1, name + length - last - 1);
}

/* The kubelet's links to logs outlast a bundle, whatever the runtime. */
static bool search_log_links(const struct search *search)
{
    DIR *listing = *search->ref->parent ? NULL : list_folder(search, "/var/log/containers");
    char end[CONTAINER_NAME_BYTES + 16];
    const struct dirent *entry;
    bool found = false;

    snprintf(end, sizeof(end), "-%s.log", search->ref->id);
    for (int i = 0; listing && !found && i < MAX_LOG_LINKS && (entry = readdir(listing)); i++) {
        found = ends_with(entry->d_name, end) &&
                take_log_name(search->names, entry->d_name, strlen(entry->d_name) - strlen(end));
    }
    if (listing)
        closedir(listing);
    return found;
}

static int open_root_of(pid_t pid)
{
    char path[32];

    snprintf(path, sizeof(path), "/proc/%d/root", pid);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* In a container that shares the host's processes, the first one's root is the host's. */
static bool in_each_root(struct search search, bool (*look)(const struct search *))
{
    bool found = false;

    for (int host = 0; !found && host < 2; host++) {
        search.root = host ? open_root_of(1) : open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (search.root < 0)
            continue;
        found = look(&search);
        close(search.root);
    }
    return found;
}

/* conmon and OCI runtimes are told their bundle with -b or --bundle. */
static bool follow_arguments(const struct search *search, pid_t pid)
{
    char words[8192];

    snprintf(words, sizeof(words), "/proc/%d/cmdline", pid);
    int fd = open(words, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, words, sizeof(words) - 1);

    if (fd >= 0)
        close(fd);
    words[MAX(size, 0)] = '\0';
    for (const char *word = words, *next; (next = word + strlen(word) + 1) < words + size;
         word = next) {
        if (!strcmp(word, "-b") || !strcmp(word, "--bundle"))
            return *next == '/' && read_bundle(search, next);
    }
    return false;
}

/* runc and a shim work in a bundle; a pod's shim in its sandbox's, beside those of its containers.
 */
static bool follow_folder(const struct search *search, pid_t pid)
{
    char link[32], folder[PATH_MAX];

    snprintf(link, sizeof(link), "/proc/%d/cwd", pid);
    ssize_t length = readlink(link, folder, sizeof(folder) - 1);

    if (length <= 1 || *folder != '/')
        return false;
    folder[length] = '\0';
    if (read_bundle(search, folder))
        return true;
    *strrchr(folder, '/') = '\0';
    return read_bundle_in(search, folder, ".", "");
}

/* A container does not name itself, so its own processes are passed over. */
static bool search_ancestors(struct search search, pid_t pid)
{
    struct process process;
    bool found = false;

    for (int i = 0; !found && i < MAX_ANCESTORS && pid > 1 && !processes__read(pid, &process);
         i++, pid = process.parent) {
        if (container_ref__holds(search.ref, pid) || (search.root = open_root_of(pid)) < 0)
            continue;
        found = follow_folder(&search, pid) || follow_arguments(&search, pid);
        close(search.root);
    }
    return found;
}

/* A container that has long been running may first show through a process that is gone by now. */
static bool search_members(struct search search, pid_t tried)
{
    struct process_list members = {0};
    const struct process *oldest = NULL;

    (void)container_ref__list(search.ref, &members);
    vec_each(process, &members)
        oldest = oldest && oldest->birth <= process->birth ? oldest : process;
    bool found = oldest && oldest->pid != tried && search_ancestors(search, oldest->pid);

    vec_free(&members);
    return found;
}

bool container_files__find(const struct container_ref *ref, pid_t pid,
                           struct container_names *names)
{
    struct search search = {ref, names};

    *names = (struct container_names){0};
    return in_each_root(search, search_usual_places) || search_ancestors(search, pid) ||
           in_each_root(search, search_log_links) || search_members(search, pid);
}
