#include "platform/overlay.h"

#include <string.h>
#include <sys/vfs.h>

#include "base/device.h"
#include "platform/remote_mounts.h"

#define COMPARISONS 8

struct layer_walk {
    const struct mounts *mounts;
    const struct mount_entry *overlay;
    int (*visit)(void *context, const char *path);
    void *context;
    bool as_given, past_top;
};

bool overlay__is_one(const struct mount_entry *mount)
{
    return !strcmp(mount->type, "overlay");
}

static bool have_equal_sizes(const struct statfs *a, const struct statfs *b)
{
    return a->f_bsize == b->f_bsize && a->f_blocks == b->f_blocks;
}

/* An overlay shows the figures of its top layer. Others may change them between two looks. */
static bool shows_figures_of(const char *overlay, const char *path)
{
    struct statfs shown, own;

    for (int i = 0; i < COMPARISONS; i++) {
        if (statfs(overlay, &shown) || statfs(path, &own) || !have_equal_sizes(&shown, &own))
            return false;
        if (shown.f_bfree == own.f_bfree && shown.f_files == own.f_files &&
            shown.f_ffree == own.f_ffree)
            return true;
    }
    return false;
}

/* A container often has a file of the same disk mounted, as /etc/hosts. NULL if in doubt. */
static const char *find_top_layer(const struct layer_walk *walk)
{
    const struct mount_entry *found = NULL;

    vec_each(mount, &walk->mounts->list) {
        if (!device__major(mount->device) || !shows_figures_of(walk->overlay->point, mount->point))
            continue;
        if (found && found->device != mount->device)
            return NULL;
        found = mount;
    }
    return found ? found->point : NULL;
}

/* A layer's path is as its mounter gave it: perhaps relative, or in another mount namespace. */
static int take_layer(struct layer_walk *walk, const char *path)
{
    struct statfs shown, own;
    char point[PATH_MAX];
    bool top = !walk->past_top;

    walk->past_top = true;
    if (walk->as_given || (*path == '/' && remote_mounts__resolve(path, point)))
        return walk->visit(walk->context, path);
    bool found = *path == '/' && !statfs(path, &own);

    if (top && !(found && !statfs(walk->overlay->point, &shown) && have_equal_sizes(&shown, &own)))
        found = (path = find_top_layer(walk));
    return found ? walk->visit(walk->context, path) : 0;
}

/* Cuts the first option off a list. A comma in a path follows a backslash. */
static char *next_option(char **list)
{
    char *option = *list, *end = option;

    while (*end && *end != ',')
        end += *end == '\\' && end[1] ? 2 : 1;
    *list = *end ? end + 1 : end;
    *end = '\0';
    return option;
}

/* Cuts the first path off a list, in which a backslash makes the next byte plain. */
static char *next_path(char **list, char separator)
{
    char *path = *list, *from = path, *to = path;

    for (; *from && *from != separator; *to++ = *from++)
        from += *from == '\\' && from[1];
    *list = *from ? from + 1 : from;
    *to = '\0';
    return path;
}

static int take_option(struct layer_walk *walk, const char *name, char separator)
{
    char *options = strdup(walk->overlay->options), *rest = options;
    int err = options ? 0 : fail_memory();

    while (!err && *rest) {
        char *option = next_option(&rest);

        if (strncmp(option, name, strlen(name)) != 0)
            continue;
        for (char *list = option + strlen(name); !err && *list;)
            err = take_layer(walk, next_path(&list, separator));
    }
    free(options);
    return err;
}

static int take_layers(struct layer_walk *walk)
{
    return take_option(walk, "upperdir=", '\0') ?: take_option(walk, "lowerdir=", ':')
           ?: take_option(walk, "lowerdir+=", '\0') ?: take_option(walk, "datadir+=", '\0');
}

int overlay__each_layer(const struct mounts *mounts, const struct mount_entry *overlay,
                        int (*visit)(void *context, const char *path), void *context)
{
    return take_layers(&(struct layer_walk){mounts, overlay, visit, context});
}

int overlay__each_layer_as_given(const struct mount_entry *overlay,
                                 int (*visit)(void *context, const char *path), void *context)
{
    return take_layers(&(struct layer_walk){NULL, overlay, visit, context, .as_given = true});
}
