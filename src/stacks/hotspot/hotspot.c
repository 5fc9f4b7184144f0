/*
 * HotSpot, the JVM of OpenJDK. The kernel knows nothing of it: each place in its code becomes a
 * site when a copy of a stack first shows it, and frames are named from the process's memory.
 */
#include <unistd.h>

#include "base/clock.h"
#include "platform/process_memory.h"
#include "result/records/core.h"
#include "stacks/hotspot/java_frames.h"
#include "stacks/hotspot/layout.h"
#include "stacks/hotspot/mapped_files.h"

#define MAX_CACHED_BYTES (32 << 20)
/* For other code to run at a call's very address, the JVM has to free the old and compile anew. */
#define MAX_LATENESS_NS (2 * NS_PER_S)
/* Until Java 9, which split its code cache into heaps, HotSpot had version numbers of its own. */
#define NUMBER_IN_JAVA_8 25
/* Its tables cannot be read until the loader has relocated them, nor through a child after exec. */
#define MAX_FAULTS 64

enum jvm_state {
    JVM_STARTING, /* or nothing of it has been read yet */
    JVM_KNOWN,
    JVM_REFUSED, /* for good */
};

struct jvm {
    enum jvm_state state;
    u32 pid; /* of the process in hand */
    int read_error, faults;
    bool has_layout;
    struct vm vm;
    struct counters counters;
    struct methods methods;
    struct places places;
    struct class_path class_path;
    struct java_frames frames;
};

static bool read_process(void *context, u64 address, void *bytes, size_t size)
{
    struct jvm *jvm = context;

    errno = 0;
    if (process_memory__read(jvm->pid, address, bytes, size))
        return true;
    jvm->read_error = errno;
    return false;
}

static bool in_mapped_file(void *context, u64 address)
{
    return mapped_files__hold(((struct jvm *)context)->pid, address);
}

static int open_jvm(struct runtime_instance *instance,
                    UNUSED const struct followed_process *process)
{
    struct jvm *jvm = calloc(1, sizeof(*jvm));

    if (!jvm)
        return fail_memory();
    jvm->vm.read = read_process;
    jvm->vm.in_mapped_file = in_mapped_file;
    jvm->vm.context = jvm;
    jvm->methods = METHODS(&jvm->vm, &jvm->counters);
    jvm->places = PLACES(&jvm->methods);
    jvm->class_path = CLASS_PATH(&instance->generated->file.root);
    jvm->frames = (struct java_frames){&jvm->places, &jvm->class_path, instance->generated,
                                       instance->binary->path};
    instance->state = jvm;
    instance->generated->has_sites = true;
    /* It copies memory, and so takes faults on mapped files, with code written in assembly. */
    instance->binary->gaps_are_leaves = true;
    return 0;
}

static void close_jvm(struct runtime_instance *instance)
{
    struct jvm *jvm = instance->state;

    vec_free(&jvm->frames.frames);
    class_path__free(&jvm->class_path);
    places__free(&jvm->places);
    methods__free(&jvm->methods);
    free(jvm);
}

static enum jvm_state identify(struct runtime_instance *instance, struct jvm *jvm)
{
    const char *path = instance->binary->path, *missing;
    struct vm *vm = &jvm->vm;

    jvm->read_error = 0;
    jvm->has_layout = jvm->has_layout || layout__read(vm, instance->symbols);
    if (jvm->read_error == EPERM || (jvm->read_error == EFAULT && ++jvm->faults > MAX_FAULTS)) {
        runtime__note(instance,
                      "the memory of the JVM in %s cannot be read (%s), so its stacks "
                      "have no Java frames",
                      path, strerror(jvm->read_error));
        return JVM_REFUSED;
    }
    vm__begin(vm);
    vm->version = jvm->has_layout ? vm__get(vm, 0, vm->layout.version) : 0;
    if (!jvm->has_layout || (vm->layout.version.size && !vm->version))
        return JVM_STARTING;
    if (!vm->version)
        runtime__note(instance,
                      "%s does not say which version of HotSpot it is, so its stacks "
                      "have no Java frames",
                      path);
    else if (vm->version <= NUMBER_IN_JAVA_8 && !vm->layout.heaps.size)
        runtime__note(instance,
                      "%s is the HotSpot of Java %s, and platio knows only " LAYOUT_VERSIONS
                      ", so its stacks have no Java frames",
                      path, vm->version == NUMBER_IN_JAVA_8 ? "8" : "7 or older");
    else if (!layout__knows_version(vm->version))
        runtime__note(instance,
                      "%s is HotSpot %u, and platio knows only " LAYOUT_VERSIONS
                      ", so its stacks have no Java frames",
                      path, vm->version);
    else if ((missing = layout__missing(vm)))
        runtime__note(instance,
                      "%s is a HotSpot %u that does not describe %s, so its stacks have "
                      "no Java frames",
                      path, vm->version, missing);
    else
        return JVM_KNOWN;
    return JVM_REFUSED;
}

/* Only once it has generated code: until then, its tables may not have been filled in. */
static struct jvm *look_at(struct runtime_instance *instance,
                           const struct followed_process *process)
{
    struct jvm *jvm = instance->state;

    jvm->pid = jvm->class_path.pid = process->pid;
    if (jvm->state == JVM_STARTING)
        jvm->state = identify(instance, jvm);
    if (jvm->state == JVM_KNOWN)
        counters__update(&jvm->counters, &jvm->vm);
    return jvm;
}

/* Reading the tables now leaves less to do when a stack comes, perhaps just before the end. */
static void publish(struct runtime_instance *instance, const struct followed_process *process)
{
    vec_each(mapping, &process->space->mappings) {
        if (mapping->binary == instance->generated) {
            look_at(instance, process);
            return;
        }
    }
}

/* Their count when the stack was taken, or 0. */
static u32 unloads_at(const struct jvm *jvm, const struct walk *walk)
{
    u32 now = counted_unloads(jvm->counters.now), none = 1;

    if (counted_unloads(walk->counters))
        return counted_unloads(walk->counters);
    return now == none || jvm->counters.unloaded_ns <= walk->time_ns ? now : 0;
}

/* Whether the code that is at a place now is what was there when the stack was copied. */
static bool was_there(const struct jvm *jvm, const struct walk *walk, const struct place *place)
{
    u32 unloads = unloads_at(jvm, walk);

    if (!place->site.guard || place->since_ns <= walk->time_ns)
        return true;
    if (counted_code(walk->counters) && walk->counters == jvm->counters.now)
        return true;
    return place->since_ns - walk->time_ns < MAX_LATENESS_NS &&
           (place->lasting || (unloads && unloads == counted_unloads(jvm->counters.now)));
}

static const struct place *place_in_copy(struct jvm *jvm, const struct walk *walk, u64 address)
{
    const struct place *place = places__known(&jvm->places, address, walk->cursor.after_call);

    if (place && place->seen_with && place->seen_with == counted_code(walk->counters))
        return place;
    return places__now(&jvm->places, address, walk->cursor.after_call,
                       walk->count == 1 ? walk->general_registers : NULL);
}

static bool step(struct runtime_instance *instance, struct walk *walk, int *end)
{
    static const struct unwind_site by_frame_pointer = {.rule = UNWIND_FRAME_POINTER_RULE};
    const struct raw_frame *frame = &walk->frames[walk->count - 1];
    struct jvm *jvm = instance->state;

    if (frame->binary != instance->generated)
        return false;
    if (!walk->site_count)
        look_at(instance, walk->process);
    if (jvm->state == JVM_REFUSED) {
        walk__teach_site(walk, &by_frame_pointer, jvm->counters.at);
        *end = walk__step_site(walk, &by_frame_pointer);
        return true;
    }
    const struct place *place =
        jvm->state == JVM_KNOWN ? place_in_copy(jvm, walk, frame->location) : NULL;

    if (place)
        walk__teach_site(walk, &place->site, jvm->counters.at);
    /* Without a site, the frame tells `edit` that it could not be read. */
    *end = place && was_there(jvm, walk, place) ? walk__step_site(walk, &place->site)
                                                : STACK_UNKNOWN_RUNTIME;
    return true;
}

static bool has_generated_code(const struct runtime_instance *instance, const struct walk *walk)
{
    for (size_t i = 0; i < walk->count; i++)
        if (walk->frames[i].kind == FRAME_GENERATED &&
            walk->frames[i].binary == instance->generated)
            return true;
    return false;
}

static void edit(struct runtime_instance *instance, struct walk *walk)
{
    if (!has_generated_code(instance, walk))
        return;
    struct jvm *jvm = look_at(instance, walk->process);

    /* A perf map may yet name its frames, but it calls each interpreted one "Interpreter". */
    if (jvm->state == JVM_REFUSED)
        walk->end = STACK_UNKNOWN_RUNTIME;
    if (jvm->state == JVM_REFUSED || (jvm->state == JVM_STARTING && !jvm->read_error))
        return;
    if (jvm->methods.bytes > MAX_CACHED_BYTES) {
        class_path__free(&jvm->class_path);
        places__free(&jvm->places);
        methods__free(&jvm->methods);
    }
    if (!java_frames__edit(&jvm->frames, walk, unloads_at(jvm, walk)))
        runtime__note(instance, "some Java stacks end early: their JVM had ended, or may have "
                                "replaced their code, before platio could read it");
}

const struct runtime hotspot_runtime = {
    .symbols = layout_symbols,
    .open = open_jvm,
    .close = close_jvm,
    .publish = publish,
    .step = step,
    .edit = edit,
};
