/* CPython as a runtime. The kernel walks its frames: see frames.bpf.h. */
#include "stacks/python/interleave.h"
#include "stacks/runtime.h"
#include "stacks/unwinder_maps.h"

#define MAX_BUILDS 1024

enum {
    SYMBOL_EVALUATE,
    SYMBOL_RUNTIME,
    SYMBOL_CODE_TYPE
};

static const char *const symbols[] = {
    [SYMBOL_EVALUATE] = "PyEval_EvalFrameEx", /* which every version has */
    [SYMBOL_RUNTIME] = "_PyRuntime",
    [SYMBOL_CODE_TYPE] = "PyCode_Type",
    NULL,
};

struct python {
    struct idmap builds; /* by the key of their binary */
    struct python_definitions definitions;
    struct python_interleaver interleaver;
};

static void *start(struct unwinder_maps *maps)
{
    struct python *python = calloc(1, sizeof(*python));

    if (!python)
        return NULL;
    python->builds = IDMAP(struct python_build);
    python_definitions__init(&python->definitions,
                             maps ? &unwinder_maps__arrays(maps)->settings->interpreted_era : NULL);
    python->interleaver.definitions = &python->definitions;
    return python;
}

static void stop(void *shared)
{
    struct python *python = shared;

    idmap__free(&python->builds);
    python_definitions__free(&python->definitions);
    free(python);
}

static int open_instance(struct runtime_instance *instance, const struct followed_process *process)
{
    struct python *python = instance->shared;
    struct python_build *known = idmap__find(&python->builds, instance->binary->key);
    struct python_build *build = instance->state = malloc(sizeof(*build));

    if (!build)
        return fail_memory();
    if (known) {
        *build = *known;
        return 0;
    }
    atomic_store_explicit(&instance->binary->file.root.recent_pid, process->pid,
                          memory_order_relaxed);
    if (python_build__read(build, instance->binary) && python->builds.count < MAX_BUILDS &&
        (known = idmap__put(&python->builds, instance->binary->key)))
        *known = *build;
    return 0;
}

static void close_instance(struct runtime_instance *instance)
{
    free(instance->state);
}

static bool describe(const struct runtime_instance *instance, struct stack_interpreter *interpreter)
{
    const struct python_build *build = instance->state;

    interpreter->language = LANGUAGE_PYTHON;
    interpreter->python = (struct python_process){
        instance->symbols[SYMBOL_RUNTIME], instance->symbols[SYMBOL_CODE_TYPE], build->layout};
    return !*build->problem;
}

static void take_event(void *shared, const struct stack_event *event, const u64 *payload,
                       size_t words)
{
    struct python *python = shared;

    python_definitions__add(&python->definitions, event, bytes__of(payload, words * sizeof(u64)));
}

/* Without a problem, the stack was taken before platio had seen the interpreter start. */
static void explain_absence(struct runtime_instance *instance)
{
    const struct python_build *build = instance->state;

    if (*build->problem)
        runtime__note(instance, "Python %s (%s) %s, so its stacks have only native frames",
                      build->version, instance->binary->path, build->problem);
    else if (!instance->maps)
        runtime__note(instance,
                      "the frames of Python %s are read with BPF, so without it its stacks have "
                      "only native frames",
                      build->version);
}

static void edit(struct runtime_instance *instance, struct walk *walk)
{
    struct python *python = instance->shared;
    struct python_interleaver *interleaver = &python->interleaver;
    const struct python_stack *stack =
        python_definitions__stack(&python->definitions, walk->interpreted);

    interleaver->build = instance->state;
    interleaver->binary = instance->binary;
    interleaver->generated = instance->generated;
    bool calls = python_interleaver__count_calls(interleaver, walk);

    if (!stack || *interleaver->build->problem) {
        if (calls) {
            walk->end = STACK_UNKNOWN_RUNTIME;
            explain_absence(instance);
        }
    } else if ((calls || stack->count) && !python_interleaver__run(interleaver, stack, walk)) {
        walk->end = STACK_UNKNOWN_RUNTIME;
        runtime__note(instance,
                      "some frames of Python %s could not be read, as when they are paged out, so "
                      "some stacks lack them or their names",
                      interleaver->build->version);
    }
}

const struct runtime python_runtime = {
    .symbols = symbols,
    .usual_name = "python",
    .start = start,
    .stop = stop,
    .open = open_instance,
    .close = close_instance,
    .describe = describe,
    .take_event = take_event,
    .edit = edit,
};
