#include "stacks/hotspot/jars.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "stacks/target_root.h"

#define IN_SEVERAL UINT32_MAX
#define MAX_DESCRIPTORS 4096
#define MAX_CLASSES (1 << 19)
#define MAX_DIRECTORY_BYTES (32 << 20)
#define REST_FOR_WORK 20 /* looking for new jars takes at most one part in this of the time */

#define END_SIGNATURE "PK\5\6"
#define END_BYTES 22
#define END_DIRECTORY_SIZE_AT 12
#define MAX_TAIL_BYTES 4096 /* the end, and a comment */
#define ENTRY_SIGNATURE 0x02014b50
#define ENTRY_BYTES 46
#define ENTRY_LENGTHS_AT 28

void jars__free(struct jars *jars)
{
    vec_each(jar, &jars->all)
        free(jar->path);
    vec_free(&jars->all);
    idmap__free(&jars->seen);
    idmap__free(&jars->classes);
    jars->next_look_ns = 0;
}

static bool ends_with(const void *text, size_t length, const char *end)
{
    return length >= strlen(end) &&
           !memcmp((const u8 *)text + length - strlen(end), end, strlen(end));
}

static void add_entries(struct jars *jars, struct bytes directory, u32 number)
{
    while (jars->classes.count < MAX_CLASSES) {
        struct bytes entry = bytes__take(&directory, ENTRY_BYTES);
        struct bytes lengths = bytes__from(entry, ENTRY_LENGTHS_AT);
        size_t length = bytes__unsigned(&lengths, sizeof(u16));
        struct bytes name = bytes__take(&directory, length);

        if (name.bad || bytes__unsigned(&entry, sizeof(u32)) != ENTRY_SIGNATURE)
            return;
        bytes__take(&directory, bytes__unsigned(&lengths, sizeof(u16))); /* extra fields */
        bytes__take(&directory, bytes__unsigned(&lengths, sizeof(u16))); /* a comment */
        u32 *jar = ends_with(name.at, length, ".class")
                       ? idmap__put(&jars->classes, hash_bytes(name.at, length - strlen(".class")))
                       : NULL;

        if (jar)
            *jar = *jar && *jar != number ? IN_SEVERAL : number;
    }
}

/* The directory lies just before its end, whatever has been put in front of the archive. */
void jars__read(struct jars *jars, int fd, u64 size, u32 number)
{
    u8 tail[MAX_TAIL_BYTES];
    size_t length = MIN(size, sizeof(tail));

    if (length < END_BYTES || pread(fd, tail, length, (off_t)(size - length)) != (ssize_t)length)
        return;
    size_t end = length - END_BYTES;

    while (end && memcmp(tail + end, END_SIGNATURE, strlen(END_SIGNATURE)) != 0)
        end--;
    struct bytes record = bytes__from(bytes__of(tail, length), end + END_DIRECTORY_SIZE_AT);
    u64 bytes = bytes__unsigned(&record, sizeof(u32)), before = size - length + end;
    u8 *directory = bytes && bytes <= MIN(before, MAX_DIRECTORY_BYTES) ? malloc(bytes) : NULL;

    if (directory && pread(fd, directory, bytes, (off_t)(before - bytes)) == (ssize_t)bytes)
        add_entries(jars, bytes__of(directory, bytes), number);
    free(directory);
}

static void add_descriptor(struct jars *jars, u32 pid, const char *name)
{
    char link[NAME_MAX + 32], path[PATH_MAX];
    struct stat status;

    snprintf(link, sizeof(link), "/proc/%u/fd/%s", pid, name);
    ssize_t length = readlink(link, path, sizeof(path) - 1);

    if (length <= 0 || !ends_with(path, length, ".jar"))
        return;
    bool *seen = idmap__put(&jars->seen, hash_bytes(path, length));
    int fd = seen && !*seen ? open_regular_file(NULL, link, 0, &status) : -1;

    if (fd < 0)
        return;
    struct jar jar = {strndup(path, length), nanoseconds(status.st_mtim)};

    *seen = true;
    if (jar.path && !vec_push(&jars->all, jar))
        jars__read(jars, fd, status.st_size, jars->all.count);
    else
        free(jar.path);
    close(fd);
}

static void add_open_jars(struct jars *jars, u32 pid)
{
    s64 start = clock__now();
    size_t known = jars->all.count;
    char path[32];

    snprintf(path, sizeof(path), "/proc/%u/fd", pid);
    DIR *descriptors = start >= jars->next_look_ns ? opendir(path) : NULL;
    const struct dirent *entry;
    int count = 0;

    if (!descriptors)
        return;
    while (count++ < MAX_DESCRIPTORS && (entry = readdir(descriptors)))
        add_descriptor(jars, pid, entry->d_name);
    closedir(descriptors);
    if (count > MAX_DESCRIPTORS / 16 && jars->all.count == known)
        jars->next_look_ns = start + (clock__now() - start) * REST_FOR_WORK;
}

const struct jar *jars__find(struct jars *jars, u32 pid, const char *class_name)
{
    u64 key = hash_bytes(class_name, strlen(class_name));

    if (!idmap__find(&jars->classes, key))
        add_open_jars(jars, pid);
    const u32 *number = idmap__find(&jars->classes, key);

    return number && *number != IN_SEVERAL ? &jars->all.items[*number - 1] : NULL;
}
