#include "stacks/binary.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/pool.h"
#include "platform/processes.h"
#include "stacks/module.h"

#define UNUSED_LIFE_NS NS_PER_S
#define PATIENT_LIFE_NS (60 * NS_PER_S)
/* Beyond either of these there is no patience. */
#define PATIENT_BINARIES 512
#define PATIENT_COPIES_BYTES (8 << 20)
#define MAX_COPY_BYTES (64 << 20)
#define MAX_ALL_COPIES_BYTES (256 << 20)

bool binary__is_own_program(u32 pid)
{
    char program[32];

    snprintf(program, sizeof(program), "/proc/%u/exe", pid);
    u64 identity = inode_identity(program);

    return identity && identity == inode_identity("/proc/self/exe");
}

static u64 room_for_copy(const struct binaries *binaries)
{
    u64 left = MAX_ALL_COPIES_BYTES - MIN(binaries->copied_bytes, MAX_ALL_COPIES_BYTES);

    return MIN(left, MAX_COPY_BYTES);
}

static struct binary *add_binary(struct binaries *binaries, const char *path,
                                 struct mapping_event mapping, u32 parent)
{
    static const char deleted[] = " (deleted)";
    struct binary *binary = calloc(1, sizeof(*binary));
    size_t length = strlen(path);

    if (length > strlen(deleted) && !strcmp(path + length - strlen(deleted), deleted))
        length -= strlen(deleted);
    if (!binary || !(binary->path = strndup(path, length)) || vec_push(&binaries->all, binary)) {
        free(binary ? binary->path : NULL);
        free(binary);
        return NULL;
    }
    binaries->added++;
    mapping.path = binary->path;
    mapped_file__init(&binary->file, &mapping, parent);
    return binary;
}

static struct binary *add_generated(struct binaries *binaries, const struct mapping_event *mapping,
                                    u32 parent)
{
    struct binary *binary = add_binary(binaries, "[jit]", *mapping, parent);
    struct process_status status;
    struct process process;

    if (!binary)
        return NULL;
    binary->generator.uid_is_known = !processes__read_status((pid_t)mapping->pid, &status);
    if (!binary->generator.uid_is_known)
        status = (struct process_status){.inner_id = (pid_t)mapping->pid, .uid = geteuid()};
    s64 age_ns = processes__read((pid_t)mapping->pid, &process)
                     ? clock__now() - mapping->time_ns + NS_PER_S
                     : processes__age(&process);

    binary->generated = true;
    binary->key = hash_add(mapping->time_ns, mapping->pid);
    binary->generator.inner_pid = status.inner_id;
    binary->generator.uid = status.uid;
    binary->generator.born_ns = clock__read(CLOCK_REALTIME) - age_ns;
    return binary;
}

static struct binary *find_file(struct binaries *binaries, const struct mapping_event *mapping,
                                u32 parent)
{
    u64 identity = hash_add(hash_add(0, mapping->device), mapping->inode);

    /* The subvolumes of a btrfs share a device, and repeat inode numbers. */
    identity = hash_add(identity, hash_bytes(mapping->path, strlen(mapping->path)));
    identity = hash_add(identity, mapping->generation);
    struct binary **known = idmap__put(&binaries->by_inode, identity);

    if (!known || (*known && mapped_file__is_current(&(*known)->file, mapping, parent)))
        return known ? *known : NULL;
    struct binary *binary = add_binary(binaries, mapping->path, *mapping, parent);

    if (!binary)
        return NULL;
    const struct stat *status = &binary->file.status;

    mapped_file__find(&binary->file, room_for_copy(binaries), binaries->copy_later);
    binaries->copied_bytes += mapped_file__copied_bytes(&binary->file);
    binary->key = hash_add(hash_add(status->st_dev, status->st_size), mapping->inode);
    binary->key = hash_add(binary->key, status->st_ino ? (u64)nanoseconds(status->st_ctim)
                                                       : hash_add(identity, binary->file.error));
    return *known = binary;
}

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

struct binary *binaries__find(struct binaries *binaries, const struct mapping_event *mapping,
                              u32 parent, struct binary **generated)
{
    const char *path = mapping->path;

    if ((path[0] == '/' && mapping->inode && !starts_with(path, "/dev/zero")) ||
        starts_with(path, "[v")) {
        struct binary *binary = find_file(binaries, mapping, parent);

        /* Some runtimes map their code twice, through a memfd: once to write, once to run. */
        if (!binary || !starts_with(path, "/memfd:") || binary->file.is_elf)
            return binary;
    }
    if (!*generated)
        *generated = binary__hold(add_generated(binaries, mapping, parent));
    return *generated;
}

static void close_binary(struct binary *binary)
{
    module__close(binary->module);
    mapped_file__free(&binary->file);
    free(binary->runtime_image);
    free(binary->path);
    free(binary);
}

static bool expired(const struct binary *binary, s64 now, bool patient)
{
    return binary->unused_since &&
           now - binary->unused_since >=
               (patient && !binary->generated ? PATIENT_LIFE_NS : UNUSED_LIFE_NS);
}

void binaries__sweep(struct binaries *binaries, s64 now, void (*closing)(void *, struct binary *),
                     void *context)
{
    struct idmap kept_inodes = IDMAP(struct binary *);
    struct binary **known, **moved;
    size_t kept = 0;
    bool patient = binaries->patient && binaries->all.count <= PATIENT_BINARIES &&
                   binaries->copied_bytes <= PATIENT_COPIES_BYTES;

    vec_each(binary, &binaries->all)
        if ((*binary)->references || !(*binary)->unused_since)
            (*binary)->unused_since = (*binary)->references ? 0 : now;
    idmap_each(known, &binaries->by_inode)
        if (*known && !expired(*known, now, patient) &&
            (moved = idmap__put(&kept_inodes, idmap__key(known))))
            *moved = *known;
    idmap__free(&binaries->by_inode);
    binaries->by_inode = kept_inodes;
    vec_each(binary, &binaries->all) {
        struct mapped_file *file = &(*binary)->file;

        binaries->copied_bytes -= mapped_file__copied_bytes(file);
        if (expired(*binary, now, patient)) {
            closing(context, *binary);
            close_binary(*binary);
        } else {
            mapped_file__release_deleted(file, room_for_copy(binaries));
            binaries->copied_bytes += mapped_file__copied_bytes(file);
            binaries->all.items[kept++] = *binary;
        }
    }
    binaries->all.count = kept;
}

void binaries__free(struct binaries *binaries)
{
    vec_each(binary, &binaries->all)
        close_binary(*binary);
    vec_free(&binaries->all);
    idmap__free(&binaries->by_inode);
}
