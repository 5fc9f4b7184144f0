#include "stacks/runtimes.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "result/records/core.h"
#include "stacks/object.h"
#include "stacks/unwinder_maps.h"
#include "stacks/walk.h"

#define MAX_NOTES 16

/* What a binary holds. Addresses are as linked. */
struct runtime_image {
    size_t number; /* of the runtime */
    GElf_Phdr code;
    u64 symbols[RUNTIME_SYMBOLS];
};

void runtime__note(struct runtime_instance *instance, const char *format, ...)
{
    struct runtimes *runtimes = instance->runtimes;
    size_t noted = pool__count(&runtimes->noted);
    char text[2 * PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    if (noted < MAX_NOTES && pool__add(&runtimes->noted, text, strlen(text)) == (long)noted)
        record__note(runtimes->writer, NOTE_WARNING, "stacks", "%s", text);
}

static struct runtime_image *read_image(Elf *elf)
{
    for (size_t i = 0; i < MAX_RUNTIMES && runtime_table[i]; i++) {
        const char *const *names = runtime_table[i]->symbols;
        struct runtime_image found = {i}, *image;

        if (!object__exported(elf, names[0]) || !object__code_segment(elf, &found.code))
            continue;
        for (size_t j = 0; j < RUNTIME_SYMBOLS && names[j]; j++)
            found.symbols[j] = object__exported(elf, names[j]);
        if ((image = malloc(sizeof(*image))))
            return memcpy(image, &found, sizeof(found));
        error__set_memory();
    }
    return NULL;
}

static const struct runtime_image *image_of(struct binary *binary)
{
    if (binary->examined || binary->generated)
        return binary->runtime_image;
    int fd = mapped_file__open(&binary->file, PART_UNWIND);

    binary->examined = true;
    if (fd < 0)
        return NULL;
    Elf *elf = object__open(fd);

    binary->runtime_image = elf ? read_image(elf) : NULL;
    elf_end(elf);
    close(fd);
    return binary->runtime_image;
}

static void free_instance(struct runtime_instance *instance)
{
    binary__release(instance->binary);
    binary__release(instance->generated);
    free(instance);
}

static struct runtime_instance *open_instance(struct runtimes *runtimes,
                                              const struct followed_process *process,
                                              const struct mapping *mapping,
                                              struct binary *generated)
{
    const struct runtime_image *image = mapping->binary->runtime_image;
    const struct runtime *runtime = runtime_table[image->number];
    void **shared = &runtimes->shared[image->number];

    if (runtime->start && !*shared && !(*shared = runtime->start(runtimes->maps)))
        return NULL;
    struct runtime_instance *instance = malloc(sizeof(*instance));

    if (!instance)
        return NULL;
    *instance = (struct runtime_instance){
        .runtime = runtime,
        .binary = binary__hold(mapping->binary),
        .bias = mapping->base + image->code.p_offset - image->code.p_vaddr,
        .generated = binary__hold(generated),
        .maps = runtimes->maps,
        .shared = *shared,
        .runtimes = runtimes,
        .references = 1,
    };
    for (size_t i = 0; i < RUNTIME_SYMBOLS; i++)
        instance->symbols[i] = image->symbols[i] ? image->symbols[i] + instance->bias : 0;
    if (!runtime->open || !runtime->open(instance, process))
        return instance;
    free_instance(instance);
    return NULL;
}

static bool maps_code(const struct mapping *mapping, const struct runtime_image *image)
{
    return mapping->base + image->code.p_offset - mapping->start < mapping->end - mapping->start;
}

void runtimes__find(struct runtimes *runtimes, struct binaries *binaries,
                    const struct followed_process *process, s64 time_ns)
{
    struct address_space *space = followed_process__space(process, time_ns);

    if (!space || space->runtimes.examined)
        return;
    space->runtimes.examined = true;
    vec_each(mapping, &space->mappings) {
        const struct runtime_image *image = image_of(mapping->binary);

        if (!image || space->runtimes.instances[image->number] || !maps_code(mapping, image))
            continue;
        struct mapping_event anonymous = {
            .pid = process->pid, .time_ns = mapping->since_ns ?: time_ns, .path = ""};
        struct binary *generated =
            binaries__find(binaries, &anonymous, process->parent, &space->generated);

        space->runtimes.instances[image->number] =
            generated ? open_instance(runtimes, process, mapping, generated) : NULL;
        /* It is tried again at the next stack. */
        space->runtimes.examined &= space->runtimes.instances[image->number] != NULL;
    }
}

void runtimes__free(struct runtimes *runtimes)
{
    for (size_t i = 0; i < MAX_RUNTIMES; i++)
        if (runtimes->shared[i] && runtime_table[i]->stop)
            runtime_table[i]->stop(runtimes->shared[i]);
    pool__free(&runtimes->noted);
}

static struct runtime_instance *instance_at(const struct followed_process *process, s64 time_ns,
                                            size_t number)
{
    const struct address_space *space = followed_process__space(process, time_ns);

    return space ? space->runtimes.instances[number] : NULL;
}

bool runtimes__likely(const struct followed_process *process)
{
    for (size_t i = 0; i < MAX_RUNTIMES && runtime_table[i]; i++) {
        vec_each(mapping, &process->space->mappings) {
            const char *name = strrchr(mapping->binary->path, '/');

            if (name && runtime_table[i]->usual_name && strstr(name, runtime_table[i]->usual_name))
                return true;
        }
    }
    return false;
}

void runtimes__take_event(struct runtimes *runtimes, const struct stack_event *event,
                          const u64 *payload, size_t words)
{
    for (size_t i = 0; i < MAX_RUNTIMES; i++)
        if (runtimes->shared[i] && runtime_table[i]->take_event)
            runtime_table[i]->take_event(runtimes->shared[i], event, payload, words);
}

void runtimes__describe(struct runtimes *runtimes, const struct followed_process *process)
{
    struct stack_interpreter interpreter = {hash_add(process->space->since_ns, process->pid)};
    bool found = false;

    for (size_t i = 0; i < MAX_RUNTIMES && !found; i++) {
        struct runtime_instance *instance = instance_at(process, INT64_MAX, i);

        found = instance && instance->runtime->describe &&
                instance->runtime->describe(instance, &interpreter);
    }
    if (runtimes->maps)
        unwinder_maps__set_interpreter(runtimes->maps, process->pid, found ? &interpreter : NULL);
}

void runtimes__publish(const struct followed_process *process)
{
    for (size_t i = 0; i < MAX_RUNTIMES; i++) {
        struct runtime_instance *instance = instance_at(process, INT64_MAX, i);

        if (instance && instance->runtime->publish)
            instance->runtime->publish(instance, process);
    }
}

bool runtimes__step(struct walk *walk, int *end)
{
    for (size_t i = 0; i < MAX_RUNTIMES; i++) {
        struct runtime_instance *instance = instance_at(walk->process, walk->time_ns, i);

        if (instance && instance->runtime->step && instance->runtime->step(instance, walk, end))
            return true;
    }
    return false;
}

void runtimes__edit(struct walk *walk)
{
    for (size_t i = 0; i < MAX_RUNTIMES; i++) {
        struct runtime_instance *instance = instance_at(walk->process, walk->time_ns, i);

        if (!instance || !instance->runtime->edit)
            continue;
        atomic_store_explicit(&instance->generated->file.root.recent_pid, walk->process->pid,
                              memory_order_relaxed);
        instance->runtime->edit(instance, walk);
    }
}

void loaded_runtimes__inherit(struct loaded_runtimes *child, const struct loaded_runtimes *parent)
{
    *child = *parent;
    for (size_t i = 0; i < MAX_RUNTIMES; i++)
        if (child->instances[i])
            child->instances[i]->references++;
}

void loaded_runtimes__release(struct loaded_runtimes *loaded)
{
    for (size_t i = 0; i < MAX_RUNTIMES; i++) {
        struct runtime_instance *instance = loaded->instances[i];

        if (!instance || --instance->references)
            continue;
        if (instance->runtime->close)
            instance->runtime->close(instance);
        free_instance(instance);
    }
}
