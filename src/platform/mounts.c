#include "platform/mounts.h"

#include <stdio.h>
#include <string.h>

#include "base/device.h"
#include "base/file.h"

static const char *keep(struct mounts *mounts, char *field)
{
    return field ? pool__text(&mounts->texts, file__unescape(field)) : NULL;
}

static void add_mount(struct mounts *mounts, char *line)
{
    char *tail = strstr(line, " - "), *fields[5];

    if (!tail)
        return;
    *tail = '\0';
    tail += strlen(" - ");
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        if (!(fields[i] = strsep(&line, " ")))
            return;
    }
    strsep(&tail, " "); /* the type */
    struct mount_entry mount = {
        .id = strtoull(fields[0], NULL, 10),
        .device = device__parse(fields[2]),
        .root = keep(mounts, fields[3]),
        .point = keep(mounts, fields[4]),
        .source = keep(mounts, strsep(&tail, " ")),
    };

    if (mount.root && mount.point && mount.source)
        (void)vec_push(&mounts->list, mount);
}

void mounts__read(struct mounts *mounts)
{
    FILE *stream = fopen("/proc/self/mountinfo", "re");
    char *line = NULL;
    size_t size = 0;

    mounts__free(mounts);
    if (!stream)
        return;
    while (getline(&line, &size, stream) > 0)
        add_mount(mounts, line);
    free(line);
    fclose(stream);
}

void mounts__free(struct mounts *mounts)
{
    vec_free(&mounts->list);
    pool__free(&mounts->texts);
}
