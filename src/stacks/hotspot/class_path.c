#include "stacks/hotspot/class_path.h"

#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#define PROPERTY_BYTES 1025 /* the JVM cuts what it publishes */
#define SOURCE_LAUNCHER "jdk.compiler/com.sun.tools.javac.launcher."

struct search {
    struct class_path *path;
    struct methods *methods;
    const struct java_function *function;
    char folder[PATH_MAX]; /* the process's working directory */
};

void class_path__free(struct class_path *path)
{
    jars__free(&path->jars);
    idmap__free(&path->classes);
}

/* Writes where `name` leads from `folder`, without "." and "..". Returns false if it is too long.
 */
static bool join(char path[PATH_MAX], const char *folder, const char *name)
{
    const char *parts[] = {*name == '/' ? "" : folder, name};
    size_t length = 0;

    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        for (const char *at = parts[i], *end; *at; at = end + (*end == '/')) {
            size_t size = (end = strchrnul(at, '/')) - at;

            if (size == 2 && !strncmp(at, "..", size)) {
                while (length && path[--length] != '/')
                    ;
            } else if (size > 1 || (size && *at != '.')) {
                if (length + size + 2 > PATH_MAX)
                    return false;
                path[length++] = '/';
                memcpy(path + length, at, size);
                length += size;
            }
        }
    }
    path[length] = 0;
    return length;
}

/* Whether there is such a regular file, and when it was written. */
static bool find_file(const struct search *search, const char *path, s64 *modified_ns)
{
    struct stat status;
    int fd = target_root__open_file(search->path->root, path, 0, &status);

    if (fd < 0)
        return false;
    close(fd);
    *modified_ns = nanoseconds(status.st_mtim);
    return true;
}

/* A file that was written after the class is not what it was compiled from. */
static const char *source_in(const struct search *search, const char *folder, const char *name,
                             s64 compiled_ns)
{
    char path[PATH_MAX];
    s64 modified_ns;

    return join(path, folder, name) && find_file(search, path, &modified_ns) &&
                   modified_ns <= compiled_ns
               ? pool__text(&search->methods->texts, path)
               : NULL;
}

/* `module` is a folder of classes or a jar. These are the layouts of javac, Ant, Maven and Gradle.
 */
static const char *source_near(const struct search *search, const char *module, s64 compiled_ns)
{
    static const char *const roots[] = {
        ".",
        "..",
        "../src",
        "../../src",
        "../../src/main/java",
        "../../src/test/java",
        "../../../src/main/java",
        "../../../../src/main/java",
        "../../../../src/test/java",
    };
    const char *name = search->function->name.source, *found = NULL;
    char root[PATH_MAX];

    for (size_t i = 0; *name && !found && i < ARRAY_SIZE(roots); i++)
        if (join(root, module, roots[i]))
            found = source_in(search, root, name, compiled_ns);
    return found || !*name ? found : source_in(search, search->folder, name, compiled_ns);
}

static char *read_property(struct vm *vm, const char *name, char text[PROPERTY_BYTES])
{
    u64 address = counters__find(vm, name);

    *text = 0;
    if (address)
        vm__text(vm, address, text, PROPERTY_BYTES);
    return text;
}

static bool search_folders(const struct search *search, struct class_files *files)
{
    char list[PROPERTY_BYTES], folder[PATH_MAX], name[PATH_MAX], file[PATH_MAX];
    char *rest = read_property(search->methods->vm, "java.property.java.class.path", list);
    s64 compiled_ns;

    snprintf(name, sizeof(name), "%s.class", search->function->class_name);
    for (const char *entry; (entry = strsep(&rest, ":"));) {
        if (!join(folder, search->folder, entry) || !join(file, folder, name) ||
            !find_file(search, file, &compiled_ns))
            continue;
        *files = (struct class_files){pool__text(&search->methods->texts, folder),
                                      source_near(search, folder, compiled_ns)};
        return true;
    }
    return false;
}

/* For `java Main.java`, whose classes are in no file. */
static const char *launched_source(const struct search *search)
{
    char command[PROPERTY_BYTES];
    char *rest = read_property(search->methods->vm, "sun.rt.javaCommand", command);
    const char *launcher = strsep(&rest, " "), *file = strsep(&rest, " ");

    if (!file || strncmp(launcher, SOURCE_LAUNCHER, strlen(SOURCE_LAUNCHER)) != 0 ||
        strcmp(basename(file), basename(search->function->name.source)) != 0)
        return NULL;
    return source_in(search, search->folder, file, INT64_MAX);
}

static struct class_files search_files(struct search *search)
{
    struct class_files files = {0};
    char link[32];

    snprintf(link, sizeof(link), "/proc/%u/cwd", search->path->pid);
    if (readlink(link, search->folder, sizeof(search->folder) - 1) <= 0)
        return files;
    vm__begin(search->methods->vm);
    const struct jar *jar =
        jars__find(&search->path->jars, search->path->pid, search->function->class_name);

    /* If both have the class, it is unknown which of them was loaded. */
    if (search_folders(search, &files))
        return jar ? (struct class_files){0} : files;
    if (!jar)
        return (struct class_files){.source = launched_source(search)};
    return (struct class_files){pool__text(&search->methods->texts, jar->path),
                                source_near(search, jar->path, jar->modified_ns)};
}

void class_path__place(struct class_path *path, struct methods *methods,
                       struct java_function *function)
{
    struct frame_name *name = &function->name;

    if (function->looked_for || *name->module)
        return;
    u64 key = hash_add(hash_bytes(function->class_name, strlen(function->class_name)),
                       hash_bytes(name->source, strlen(name->source)));
    bool known = idmap__find(&path->classes, key);
    struct class_files *files = idmap__put(&path->classes, key);

    if (!files)
        return;
    if (!known)
        *files = search_files(&(struct search){path, methods, function});
    function->looked_for = true;
    name->module = files->module ?: name->module;
    name->source = files->source ?: name->source;
    name->key = frame_name__key(name);
}
