#include "stacks/hotspot/methods.h"

#include <stdio.h>

#include "stacks/sites.h"

#define MAX_TABLE_BYTES (1 << 18)
#define HAS_LINES 1           /* in ConstMethod's flags */
#define HIDDEN_METHOD 8       /* in Method's flags, to 17 */
#define HIDDEN_CODE (1 << 12) /* in ConstMethod's flags, from 21 */
#define LOADER_CLASS_WORDS 3

void methods__free(struct methods *methods)
{
    struct java_function **function;
    struct java_method *method;

    idmap_each(method, &methods->by_address)
        vec_free(&method->lines);
    idmap_each(function, &methods->functions)
        free(*function);
    idmap__free(&methods->by_address);
    idmap__free(&methods->functions);
    pool__free(&methods->texts);
    *methods = METHODS(methods->vm, methods->counters);
}

/* Class files write a character beyond 16 bits as its two surrogates, of three bytes each. */
static void join_surrogates(u8 *text)
{
    u8 *to = text;

    while (*text) {
        if (text[0] != 0xed || (text[1] & 0xf0) != 0xa0 || !text[2] || text[3] != 0xed ||
            (text[4] & 0xf0) != 0xb0 || !text[5]) {
            *to++ = *text++;
            continue;
        }
        u32 code = 0x10000 + ((text[1] & 0xfU) << 16 | (text[2] & 0x3fU) << 10 |
                              (text[4] & 0xfU) << 6 | (text[5] & 0x3fU));

        *to++ = 0xf0 | code >> 18;
        for (int shift = 12; shift >= 0; shift -= 6)
            *to++ = 0x80 | (code >> shift & 0x3f);
        text += 6;
    }
    *to = 0;
}

/* Cut to fit. Returns false unless it looks like a Symbol. */
static bool read_symbol(struct vm *vm, u64 symbol, char text[JAVA_NAME_BYTES])
{
    size_t length = vm__get(vm, symbol, vm->layout.symbol_length);

    length = MIN(length, JAVA_NAME_BYTES - 1);
    vm__read(vm, symbol + vm->layout.symbol_body.at, text, length);
    text[length] = 0;
    bool sound = length && strlen(text) == length;

    join_surrogates((u8 *)text);
    return sound;
}

bool methods__constant(struct vm *vm, u64 pool, u64 index, char text[JAVA_NAME_BYTES])
{
    const struct vm_layout *layout = &vm->layout;

    return index && index < vm__get(vm, pool, layout->pool_length) &&
           read_symbol(vm, vm__pointer(vm, pool + layout->pool_bytes.at + index * sizeof(u64)),
                       text);
}

/*
 * The tables do not describe packages and modules. A class's package follows its annotations, and
 * is believed only if it has the right name. Until 17 both are entries of hash tables.
 */
static bool read_module(struct vm *vm, u64 klass, const char *class_name,
                        char text[JAVA_NAME_BYTES])
{
    const u64 module_name_at = 16, package_name_at = vm->version <= 17 ? 16 : 0;
    u64 package = vm__pointer(vm, klass + vm->layout.class_annotations.at + sizeof(u64));
    const char *slash = strrchr(class_name, '/');

    if (!package || !slash || !read_symbol(vm, vm__pointer(vm, package + package_name_at), text) ||
        strlen(text) != (size_t)(slash - class_name) ||
        strncmp(text, class_name, strlen(text)) != 0)
        return false;
    u64 module = vm__pointer(vm, package + package_name_at + sizeof(u64));
    u64 name = vm__pointer(vm, module + module_name_at);

    return name && read_symbol(vm, name, text);
}

/* The loader's class is in no table either. It lies a word or two after the link to the next. */
static bool is_lasting(struct vm *vm, u64 klass)
{
    const struct vm_layout *layout = &vm->layout;
    u64 data = vm__get(vm, klass, layout->class_loader_data);
    char name[JAVA_NAME_BYTES];

    /* A class from the archive has no loader until it is loaded. */
    if (!data || vm__get(vm, data, layout->loader_of_one_class) || vm->failed)
        return false;
    if (!vm__get(vm, data, layout->loader))
        return true;
    for (u64 i = 1; i <= LOADER_CLASS_WORDS; i++) {
        u64 loader_class = vm__pointer(vm, data + layout->loader_next.at + i * sizeof(u64));

        if (loader_class && read_symbol(vm, vm__get(vm, loader_class, layout->class_name), name) &&
            (!strcmp(name, "jdk/internal/loader/ClassLoaders$AppClassLoader") ||
             !strcmp(name, "jdk/internal/loader/ClassLoaders$PlatformClassLoader")))
            return true;
    }
    return false;
}

struct method_names {
    char method[JAVA_NAME_BYTES], class[JAVA_NAME_BYTES], file[JAVA_NAME_BYTES],
        module[JAVA_NAME_BYTES];
};

static struct java_function *add_function(struct methods *methods, const struct method_names *names)
{
    char qualified[2 * JAVA_NAME_BYTES], source[2 * JAVA_NAME_BYTES] = "";
    const char *slash = strrchr(names->class, '/');
    int package = slash ? (int)(slash + 1 - names->class) : 0;

    snprintf(qualified, sizeof(qualified), "%s.%s", names->class, names->method);
    for (int i = 0; i < package; i++)
        if (qualified[i] == '/')
            qualified[i] = '.';
    if (*names->file)
        snprintf(source, sizeof(source), "%.*s%s", package, names->class, basename(names->file));
    u64 key =
        frame_name__key(&(struct frame_name){0, LANGUAGE_JAVA, qualified, source, names->module});
    struct java_function **known = idmap__put(&methods->functions, key);

    if (!known || *known)
        return known ? *known : NULL;
    struct java_function function = {
        {key, LANGUAGE_JAVA, pool__text(&methods->texts, qualified),
         pool__text(&methods->texts, source), pool__text(&methods->texts, names->module)},
        pool__text(&methods->texts, names->class),
    };

    if (!function.name.function || !function.name.source || !function.name.module ||
        !function.class_name || !(*known = malloc(sizeof(function)))) {
        error__set_memory();
        return NULL;
    }
    methods->bytes += sizeof(function) + 3 * strlen(qualified);
    return memcpy(*known, &function, sizeof(function));
}

static bool read_names(struct methods *methods, struct java_method *method)
{
    struct vm *vm = methods->vm;
    const struct vm_layout *layout = &vm->layout;
    u64 pool = method->constants, klass = vm__get(vm, pool, layout->pool_holder);
    u64 file = vm__get(vm, vm->version <= 11 ? klass : pool, layout->source_index);
    struct method_names names;

    if (!methods__constant(vm, pool, vm__get(vm, method->const_method, layout->name_index),
                           names.method) ||
        !read_symbol(vm, vm__get(vm, klass, layout->class_name), names.class))
        return false;
    if (!methods__constant(vm, pool, file, names.file))
        *names.file = 0;
    if (vm->failed)
        return false;
    method->lasting = is_lasting(vm, klass);
    if (!read_module(vm, klass, names.class, names.module))
        *names.module = 0;
    vm->failed = false; /* those two follow guesses */
    method->function = add_function(methods, &names);
    return method->function;
}

/* The table follows the bytecode, and other tables follow it up to the end of the ConstMethod. */
static bool read_lines(struct vm *vm, struct java_method *method)
{
    u64 start = method->code + method->code_size;
    u64 end = method->const_method +
              vm__get(vm, method->const_method, vm->layout.const_words) * sizeof(u64);
    size_t size = MIN(end - start, MAX_TABLE_BYTES);
    u8 *table = start < end ? malloc(size) : NULL;
    bool read = table && vm__read(vm, start, table, size) &&
                !stream__lines(bytes__of(table, size), vm->version, &method->lines);

    free(table);
    return read;
}

static bool read_method(struct methods *methods, u64 address, struct java_method *method)
{
    struct vm *vm = methods->vm;
    const struct vm_layout *layout = &vm->layout;
    u64 inner = vm__get(vm, address, layout->const_method);
    u64 flags = vm__get(vm, inner, layout->const_flags);

    *method = (struct java_method){
        .hidden = vm->version <= 17 ? vm__get(vm, address, layout->method_flags) & HIDDEN_METHOD
                                    : flags & HIDDEN_CODE,
        .unloads = counted_unloads(methods->counters->now),
        .const_method = inner,
        .constants = vm__get(vm, inner, layout->constants),
        .code = inner + layout->const_method_bytes.at,
        .code_size = vm__get(vm, inner, layout->code_size),
    };
    return !vm->failed && (!(flags & HAS_LINES) || read_lines(vm, method)) &&
           read_names(methods, method);
}

static const struct java_method *load(struct methods *methods, u64 address)
{
    struct java_method method, *kept = NULL;

    if (read_method(methods, address, &method)) {
        u64 after = counters__read_pair(methods->vm, (u64[2]){methods->counters->at[0]});

        /* Its class may have been unloaded while it was being read. */
        if (method.lasting || (method.unloads && counted_unloads(after) == method.unloads))
            kept = idmap__put(&methods->by_address, address);
    }
    if (!kept) {
        vec_free(&method.lines);
        return NULL;
    }
    vec_free(&kept->lines);
    *kept = method;
    methods->bytes += sizeof(method) + method.lines.capacity * sizeof(struct java_line);
    return kept;
}

/* An agent that redefines a class frees its methods, and gives it another constant pool. */
const struct java_method *methods__now(struct methods *methods, u64 address)
{
    const struct java_method *known = idmap__find(&methods->by_address, address);
    struct vm *vm = methods->vm;

    if (known && (known->lasting || known->unloads == counted_unloads(methods->counters->now)) &&
        vm__get(vm, address, vm->layout.const_method) == known->const_method &&
        vm__get(vm, known->const_method, vm->layout.constants) == known->constants)
        return known;
    return load(methods, address);
}

static bool holds(const struct java_method *method, u64 bytecode)
{
    return method->code_size ? bytecode - method->code < method->code_size
                             : !bytecode || bytecode == method->code;
}

const struct java_method *methods__running(struct methods *methods, u64 address, u64 bytecode,
                                           u32 unloads)
{
    const struct java_method *method = idmap__find(&methods->by_address, address);

    if (method && holds(method, bytecode) && (method->lasting || method->unloads == unloads))
        return method;
    method = methods__now(methods, address);
    return method && holds(method, bytecode) &&
                   (method->lasting || method->hidden || method->unloads == unloads)
               ? method
               : NULL;
}
