#include "stacks/hotspot/java_frames.h"

#define UNREADABLE STACK_UNREADABLE
#define SENSELESS STACK_UNKNOWN_CODE

struct editor {
    struct java_frames *java;
    u32 unloads;
    enum place_kind callee; /* PLACE_FOREIGN for native code too */
    bool past_java;         /* a Java frame has been met */
    size_t sure;            /* if not 0, the frames after these rest on a guess at one's size */
};

/* These return UNWIND_MORE, or why the stack ends before their frame. */
static int add(struct editor *editor, struct raw_frame frame)
{
    if (editor->java->frames.count == WALK_MAX_FRAMES)
        return STACK_TOO_DEEP;
    return vec_push(&editor->java->frames, frame) ? STACK_SHED : UNWIND_MORE;
}

static int add_named(struct editor *editor, const struct frame_name *name, u32 line, bool inlined)
{
    return add(editor,
               (struct raw_frame){FRAME_NAMED, editor->java->generated, line, name, inlined});
}

/*
 * The frame has its place in the bytecode only from when that last called a method or the JVM.
 * A stub that the interpreter calls without saying so, such as a barrier, finds an earlier one.
 */
static bool is_at_bytecode(const struct editor *editor, const struct place *place,
                           const struct site_frame *frame)
{
    struct vm *vm = editor->java->places->methods->vm;

    return frame->after_call &&
           (editor->past_java || place->bytecode < 0 ||
            (vm__number(vm, frame->words[WORD_BYTECODE], 1) == (u64)place->bytecode &&
             !vm->failed));
}

static int add_interpreted(struct editor *editor, const struct place *place,
                           const struct site_frame *frame)
{
    struct methods *methods = editor->java->places->methods;
    u64 bytecode = frame->words[WORD_BYTECODE];

    /* While frames are being deoptimized, their replacements are blank. */
    if (editor->callee == PLACE_TRAP || editor->callee == PLACE_LEAF_STUB)
        return SENSELESS;
    methods->vm->failed = false;
    const struct java_method *method =
        methods__running(methods, frame->words[WORD_METHOD], bytecode, editor->unloads);

    if (!method)
        return editor->sure || !frame->after_call ? SENSELESS : UNREADABLE;
    if (method->hidden)
        return UNWIND_MORE;
    return add_named(editor, &method->function->name,
                     is_at_bytecode(editor, place, frame)
                         ? java_lines__find(&method->lines, bytecode - method->code)
                         : 0,
                     false);
}

/*
 * Only the innermost Java frame can be anywhere but at a call that the JVM has described. A stub
 * is called from no such place, so one that seems to be has kept no frame pointer.
 */
static int add_compiled(struct editor *editor, const struct place *place)
{
    int end = UNWIND_MORE;

    if (place->at_call ? editor->callee == PLACE_LEAF_STUB && !editor->java->places->describes_all
                       : editor->past_java || editor->callee == PLACE_TRAP)
        return SENSELESS;
    for (size_t i = 0; i < place->count && end == UNWIND_MORE; i++)
        end = add_named(editor, &place->frames[i].function->name, place->frames[i].line,
                        i + 1 < place->count);
    if (!place->at_call && !editor->sure)
        editor->sure = editor->java->frames.count;
    return end;
}

static int add_deoptimized(struct editor *editor, const struct site_frame *frame)
{
    const struct place *place = places__of_frame(editor->java->places, frame->words[0] - 1, true,
                                                 (u64[SITE_WORDS]){frame->words[1]});

    return place && place->kind == PLACE_COMPILED ? add_compiled(editor, place) : UNREADABLE;
}

/* Those that only pass a call on are left out. */
static int add_stub(struct editor *editor, const struct place *place,
                    const struct site_frame *frame)
{
    struct java_frames *java = editor->java;

    if (editor->callee == PLACE_LEAF_STUB)
        return SENSELESS;
    if (frame->after_call || java->stub.function)
        return UNWIND_MORE;
    java->stub = (struct frame_name){0, LANGUAGE_NATIVE, place->stub_name, "", java->library};
    java->stub.key = frame_name__key(&java->stub);
    int end = add_named(editor, &java->stub, 0, false);

    editor->sure = editor->sure ?: java->frames.count;
    return end;
}

/* Native code calls Java only through an entry, but it does copy memory with the JVM's stubs. */
static int add_native(struct editor *editor, const struct raw_frame *raw)
{
    bool sensible = editor->callee == PLACE_FOREIGN || editor->callee == PLACE_ENTRY ||
                    editor->callee == PLACE_LEAF_STUB;

    editor->callee = PLACE_FOREIGN;
    return sensible ? add(editor, *raw) : SENSELESS;
}

static int add_generated(struct editor *editor, const struct raw_frame *raw,
                         const struct site_frame *frame)
{
    const struct place *place =
        places__of_frame(editor->java->places, frame->address, frame->after_call, frame->words);

    if (!place)
        return UNREADABLE;
    enum place_kind kind = place->kind;
    bool is_java = kind == PLACE_INTERPRETER || kind == PLACE_COMPILED || kind == PLACE_DEOPTIMIZED;
    int end = kind == PLACE_FOREIGN       ? add_native(editor, raw)
              : kind == PLACE_INTERPRETER ? add_interpreted(editor, place, frame)
              : kind == PLACE_COMPILED    ? add_compiled(editor, place)
              : kind == PLACE_DEOPTIMIZED ? add_deoptimized(editor, frame)
                                          : add_stub(editor, place, frame);

    editor->callee = kind;
    editor->past_java |= is_java;
    return end;
}

static int add_all(struct editor *editor, const struct walk *walk)
{
    const struct site_frame *site = walk->sites;
    int end = UNWIND_MORE;

    for (size_t i = 0; i < walk->count && end == UNWIND_MORE; i++) {
        const struct raw_frame *raw = &walk->frames[i];

        if (raw->kind != FRAME_GENERATED || raw->binary != editor->java->generated)
            end = add_native(editor, raw);
        else if (site < walk->sites + walk->site_count)
            end = add_generated(editor, raw, site++);
        else
            end = editor->sure ? SENSELESS : UNREADABLE;
    }
    return end == UNWIND_MORE ? (int)walk->end : end;
}

bool java_frames__edit(struct java_frames *java, struct walk *walk, u32 unloads)
{
    struct editor editor = {java, unloads};

    java->frames.count = 0;
    java->stub.function = NULL;
    int end = add_all(&editor, walk);
    bool read = end != UNREADABLE || walk->end == STACK_UNREADABLE;

    if (end == SENSELESS && editor.sure) {
        java->frames.count = editor.sure;
        end = STACK_NO_UNWIND_INFO;
    }
    walk->count = java->frames.count;
    walk->end = end;
    vec__copy(walk->frames, java->frames.items, walk->count * sizeof(*walk->frames));
    /* Files come last: the process may be about to end, and they will still be there. */
    vec_each(frame, &java->frames)
        if (frame->kind == FRAME_NAMED && frame->name->language == LANGUAGE_JAVA)
            class_path__place(java->class_path, java->places->methods,
                              (struct java_function *)frame->name);
    return read;
}
