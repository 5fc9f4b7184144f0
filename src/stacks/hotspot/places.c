#include "stacks/hotspot/places.h"

#include <stdint.h>

#include "base/clock.h"
#include "stacks/hotspot/hoisted.h"
#include "stacks/hotspot/layout.h"
#include "stacks/hotspot/prologues.h"

#define MAX_OLDER 4
#define FIRST_RETURN_BYTECODE 172
#define LAST_RETURN_BYTECODE 177

/* In bytes from the frame pointer. These are in no table. */
#define INTERPRETER_BYTECODE_AT (UNWIND_ARM64 ? -72 : -64)
#define INTERPRETER_METHOD_AT (-24)
#define INTERPRETER_CALLER_SP_AT (-8)
#define ENTRY_BASE_AT (UNWIND_ARM64 ? -72 : -56)

/* A place while it is being described. */
struct draft {
    u64 address;
    bool after_call;
    const u64 *registers;
    struct blob blob;
    struct place *place; /* has room for MAX_SCOPES frames */
};

static void free_from(struct place *place)
{
    for (struct place *older; place; place = older) {
        older = place->older;
        free(place);
    }
}

void places__free(struct places *places)
{
    struct place **place;

    idmap_each(place, &places->by_address)
        free_from(*place);
    idmap__free(&places->by_address);
}

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

/* While a method is entered or left, the frame pointer is its caller's, or anything. */
static bool has_whole_frame(const struct codelet *codelet)
{
    if (codelet->bytecode < 0)
        return strstr(codelet->name, "return entry points");
    return (codelet->bytecode < FIRST_RETURN_BYTECODE ||
            codelet->bytecode > LAST_RETURN_BYTECODE) &&
           !strstr(codelet->name, "return");
}

static bool describe_interpreter(struct vm *vm, const struct draft *draft)
{
    struct place *place = draft->place;
    struct codelet codelet;

    if (!code_cache__find_codelet(vm, draft->address, &codelet))
        return false;
    if (!draft->after_call && !has_whole_frame(&codelet))
        return true;
    place->kind = PLACE_INTERPRETER;
    place->bytecode = codelet.bytecode;
    place->site = (struct unwind_site){
        .rule = UNWIND_FRAME_POINTER_RULE,
        .word_at =
            {[WORD_BYTECODE] = INTERPRETER_BYTECODE_AT, [WORD_METHOD] = INTERPRETER_METHOD_AT},
        .words = SITE_WORDS,
        .reads = SITE_WORDS,
        .caller_sp_at = INTERPRETER_CALLER_SP_AT,
    };
    return true;
}

static struct unwind_rule stopped_rule(struct vm *vm, const struct draft *draft,
                                       const struct nmethod *nmethod)
{
    u64 pc = draft->address, size = MIN(pc - nmethod->code, PROLOGUE_WINDOW_BYTES);
    u8 before[PROLOGUE_WINDOW_BYTES];

    if (pc <= nmethod->entry && !nmethod->on_stack_replacement)
        return UNWIND_LEAF_RULE;
    if (pc >= nmethod->stubs || !vm__read(vm, pc - size, before, size))
        return (struct unwind_rule){.kind = UNWIND_NONE};
    return prologue__rule(&(struct stopped_code){bytes__of(before, size), pc - nmethod->entry,
                                                 pc >= nmethod->frame_complete,
                                                 draft->blob.frame_bytes});
}

static bool describes_all(struct places *places)
{
    struct vm *vm = places->methods->vm;

    if (!places->flag_is_known) {
        places->describes_all = layout__flag(vm, "DebugNonSafepoints");
        places->flag_is_known = !vm->failed;
    }
    return places->describes_all;
}

static bool add_frames(struct methods *methods, struct place *place,
                       const struct java_scope *scopes, size_t count)
{
    place->lasting = true;
    for (size_t i = 0; i < count; i++) {
        const struct java_method *method = methods__now(methods, scopes[i].method);

        if (!method)
            return false;
        place->lasting &= method->lasting || method->hidden;
        /* Beyond this lie the frames of the thread that carries a virtual one. */
        if (!strcmp(method->function->name.function, "jdk.internal.vm.Continuation.enterSpecial"))
            place->site.rule = (struct unwind_rule){.kind = UNWIND_OUTERMOST};
        else if (!method->hidden)
            place->frames[place->count++] = (struct java_frame){
                method->function,
                scopes[i].bci == UNKNOWN_BCI ? 0 : java_lines__find(&method->lines, scopes[i].bci)};
    }
    return count;
}

static bool is_buffer_access(const struct java_function *function)
{
    const char *method = strrchr(function->name.function, '.') + 1;

    if (!strcmp(function->class_name, "jdk/internal/foreign/AbstractMemorySegmentImpl"))
        return !strcmp(method, "get") || !strcmp(method, "set") || strstr(method, "etAtIndex");
    return starts_with(function->class_name, "java/nio/") &&
           strstr(function->class_name, "Buffer") && !strstr(function->class_name, "Heap") &&
           (starts_with(method, "get") || starts_with(method, "put"));
}

/*
 * A buffer's get or put checks its index and then accesses memory, and the compilers move nothing
 * else that is outside the heap between the two. Returns how many scopes lead to that get or put.
 */
static size_t find_checked_access(struct methods *methods, struct decoder *decoder, u64 address,
                                  struct java_scope *scopes)
{
    u64 scope = accesses__scope_before(decoder, address);
    size_t count = nmethod__scopes(methods->vm, decoder->nmethod, scope, scopes);

    for (size_t i = count; i-- > 0;) {
        const struct java_method *method = methods__now(methods, scopes[i].method);

        if (method && is_buffer_access(method->function)) {
            memmove(scopes, scopes + i, (count - i) * sizeof(*scopes));
            scopes[0].bci = UNKNOWN_BCI;
            return count - i;
        }
    }
    return 0;
}

static size_t find_access(struct places *places, const struct draft *draft,
                          const struct nmethod *nmethod, struct java_scope *scopes)
{
    struct vm *vm = places->methods->vm;
    struct decoder decoder;

    if (vm->failed || !decoder__open(&decoder, vm, nmethod))
        return 0;
    size_t count = find_checked_access(places->methods, &decoder, draft->address, scopes);

    if (!count && draft->registers && !draft->after_call)
        count =
            hoisted__scopes(places->methods, &decoder, draft->address, draft->registers, scopes);
    decoder__close(&decoder);
    /* The method is still known without them. */
    count = vm->failed ? 0 : count;
    vm->failed = false;
    return count;
}

/*
 * Between the places that the compiler describes, it moves instructions freely. The nearest one
 * would often name another line, or another inlined method, so only the outermost is given.
 */
static bool describe_frames(struct places *places, const struct draft *draft,
                            const struct nmethod *nmethod)
{
    struct methods *methods = places->methods;
    struct java_scope scopes[MAX_SCOPES];
    u64 scope, next = nmethod__next_described(methods->vm, nmethod, draft->address + 1, &scope);
    bool exact = draft->after_call && next == draft->address + 1;
    bool native = starts_with(draft->blob.name, "native");

    draft->place->at_call = exact || (draft->after_call && native);
    if (exact || (next && draft->address < nmethod->stubs && describes_all(places)))
        return add_frames(methods, draft->place, scopes,
                          nmethod__scopes(methods->vm, nmethod, scope, scopes));
    size_t count = native ? 0 : find_access(places, draft, nmethod, scopes);

    if (!count)
        scopes[count++] = (struct java_scope){nmethod->method, UNKNOWN_BCI};
    return add_frames(methods, draft->place, scopes, count);
}

/* Freeing a blob clears its flag, and may leave its compile id in place beside newer code. */
static bool describe_compiled(struct places *places, const struct draft *draft)
{
    struct vm *vm = places->methods->vm;
    struct unwind_site *site = &draft->place->site;
    struct nmethod nmethod;

    if (!nmethod__read(vm, &draft->blob, &nmethod))
        return false;
    *site = (struct unwind_site){
        .rule = draft->after_call ? prologue__whole_rule(draft->blob.frame_bytes)
                                  : stopped_rule(vm, draft, &nmethod),
        .watched_at = {nmethod.id_at, draft->blob.used_at},
        .guard = site_pair(vm__number(vm, nmethod.id_at, sizeof(u32)) + 1,
                           vm__number(vm, draft->blob.used_at, sizeof(u32)) + 1),
        .words = 1,
    };
    if (!draft->after_call || (draft->address + 1 != nmethod.deopt_handlers[0] &&
                               draft->address + 1 != nmethod.deopt_handlers[1])) {
        draft->place->kind = PLACE_COMPILED;
        return describe_frames(places, draft, &nmethod);
    }
    draft->place->kind = PLACE_DEOPTIMIZED;
    site->word_at[0] = (s16)nmethod.original_pc_at;
    site->words = 2;
    site->reads = 1;
    return nmethod.original_pc_at <= INT16_MAX;
}

static void describe_stub(struct vm *vm, const struct draft *draft)
{
    const char *name = draft->blob.name;
    struct place *place = draft->place;
    u8 next[PROLOGUE_AHEAD_BYTES];

    if (draft->after_call && draft->address + 1 == vm__get(vm, 0, vm->layout.call_stub_return)) {
        place->kind = PLACE_ENTRY;
        place->site.rule = UNWIND_FRAME_POINTER_RULE;
        place->site.rule.base_at = (s16)(ENTRY_BASE_AT - place->site.rule.cfa);
    } else if (draft->after_call && starts_with(name, "upcall_stub")) {
        place->kind = PLACE_ENTRY;
        place->site.rule = UNWIND_FRAME_POINTER_RULE;
    } else if (draft->after_call) {
        if (!strcmp(name, "SafepointBlob") || !strcmp(name, "DeoptimizationBlob") ||
            !strcmp(name, "UncommonTrapBlob"))
            place->kind = PLACE_TRAP;
        place->site.rule = prologue__whole_rule(draft->blob.frame_bytes);
    } else if (!strcmp(name, "vtable chunks") || !strcmp(name, "InlineCacheBuffer")) {
        place->site.rule = UNWIND_LEAF_RULE;
    } else if (starts_with(name, "StubRoutines") &&
               vm__read(vm, draft->address, next, sizeof(next))) {
        place->kind = PLACE_LEAF_STUB;
        place->site.rule = prologue__stub_rule(next);
    }
}

static bool describe(struct places *places, struct draft *draft)
{
    struct vm *vm = places->methods->vm;
    struct place *place = draft->place;

    vm__begin(vm);
    enum blob_search found = code_cache__find(vm, draft->address, &draft->blob);

    if (found != BLOB_FOUND) {
        place->site.rule = UNWIND_FRAME_POINTER_RULE;
        return found == BLOB_OUTSIDE;
    }
    if (!strcmp(draft->blob.name, "nmethod") || !strcmp(draft->blob.name, "native nmethod"))
        return describe_compiled(places, draft);
    place->kind = PLACE_STUB;
    if (!(place->stub_name = pool__text(&places->methods->texts, draft->blob.name)))
        return false;
    if (!strcmp(draft->blob.name, "Interpreter"))
        return describe_interpreter(vm, draft);
    describe_stub(vm, draft);
    return true;
}

static bool is_still_there(struct vm *vm, const struct place *place)
{
    return !place->site.guard ||
           counters__read_pair(vm, place->site.watched_at) == place->site.guard;
}

static u64 key_of(u64 address, bool after_call)
{
    return address << 1 | after_call;
}

static struct place *add(struct places *places, u64 address, bool after_call, const u64 *registers)
{
    struct draft draft = {address, after_call, registers};
    struct vm *vm = places->methods->vm;
    struct place **newest = NULL;

    draft.place = calloc(1, sizeof(struct place) + MAX_SCOPES * sizeof(struct java_frame));
    if (!draft.place)
        error__set_memory();
    else if (describe(places, &draft) && !vm->failed && is_still_there(vm, draft.place))
        newest = idmap__put(&places->by_address, key_of(address, after_call));
    if (!newest) {
        free(draft.place);
        return NULL;
    }
    size_t size = sizeof(struct place) + draft.place->count * sizeof(struct java_frame);
    struct place *place = realloc(draft.place, size) ?: draft.place, *last = place;

    places->methods->bytes += size;
    place->since_ns = clock__now();
    place->older = *newest;
    for (int i = 0; i < MAX_OLDER && last->older; i++)
        last = last->older;
    free_from(last->older);
    last->older = NULL;
    return *newest = place;
}

static struct place *newest_at(const struct places *places, u64 address, bool after_call)
{
    struct place **newest = idmap__find(&places->by_address, key_of(address, after_call));

    return newest ? *newest : NULL;
}

const struct place *places__known(const struct places *places, u64 address, bool after_call)
{
    return newest_at(places, address, after_call);
}

const struct place *places__now(struct places *places, u64 address, bool after_call,
                                const u64 *registers)
{
    struct place *place = newest_at(places, address, after_call);

    if (!place || !is_still_there(places->methods->vm, place))
        place = add(places, address, after_call, registers);
    if (place)
        place->seen_with = counted_code(places->methods->counters->now);
    return place;
}

static bool gave_words(const struct place *place, const u64 words[SITE_WORDS])
{
    return !place->site.guard || words[place->site.reads] == (u32)place->site.guard;
}

const struct place *places__of_frame(struct places *places, u64 address, bool after_call,
                                     const u64 words[SITE_WORDS])
{
    const struct place *place = newest_at(places, address, after_call);

    while (place && !gave_words(place, words))
        place = place->older;
    if (!place)
        place = places__now(places, address, after_call, NULL);
    return place && gave_words(place, words) ? place : NULL;
}
