/*
 * What a JVM says about its own code. An input is a byte that picks the version, and then the
 * memory of the process. The seeds are a small JVM with one compiled method, inlined into itself.
 */
#include <fcntl.h>
#include <unistd.h>

#include "fuzz.h"
#include "stacks/hotspot/bytecode.h"
#include "stacks/hotspot/jars.h"
#include "stacks/hotspot/layout.h"
#include "stacks/hotspot/places.h"

#define BASE 0x10000 /* the address of an input's first byte */
#define SEGMENT_SHIFT 7

/* Where the seeds have things, from BASE. Each field is a word; `layout` says which. */
enum {
    HEAPS = 8,
    PERF = 16,
    JAVA_HEAP = 24,
    ZERO = 32,
    LIST = 48,
    HEAP = 72,
    MAP = 112,
    METHOD = 128,
    CONST_METHOD = 144,
    BYTECODE = CONST_METHOD + 40,
    LINES = BYTECODE + 16,
    POOL = 216,
    CLASS = 264,
    SYMBOL = 296,
    TEXT = 312,
    BLOCK = 384,
    BLOB = BLOCK + 8,
    CODE = 640,
    METADATA = 704,
    SCOPES = 712,
    PCS = 728,
    END = 768,
    RETURN = CODE + 17,
};

#define WORD(number)                                                                               \
    {                                                                                              \
        8 * (number), 8                                                                            \
    }
#define STATIC(at)                                                                                 \
    {                                                                                              \
        BASE + (at), 8                                                                             \
    }
/* clang-format off */
static const struct vm_layout layout = {
    .heaps = STATIC(HEAPS), .perf_start = STATIC(PERF), .perf_top = STATIC(ZERO),
    .java_heap = STATIC(JAVA_HEAP), .interpreter = STATIC(ZERO), .flags = STATIC(ZERO),
    .flag_count = STATIC(PERF), .call_stub_return = STATIC(ZERO), .collections = WORD(0),
    .flag_name = WORD(0), .flag_value = WORD(1), .flag_bytes = WORD(2),
    .array_length = WORD(0), .array_data = WORD(1), .space_low = WORD(0), .space_high = WORD(1),
    .heap_memory = WORD(0), .heap_map = WORD(2), .heap_shift = WORD(4),
    .block_used = WORD(0), .block_bytes = WORD(1), .queue_buffer = WORD(0), .queue_end = WORD(1),
    .codelet_size = WORD(0), .codelet_name = WORD(1), .codelet_bytecode = WORD(2),
    .blob_name = WORD(0), .blob_size = WORD(1), .frame_words = WORD(2), .frame_complete = WORD(3),
    .code_begin = WORD(4), .code_offset = WORD(5), .root_method = WORD(6), .compile_id = WORD(7),
    .entry_bci = WORD(8), .osr_entry = WORD(9), .stub_offset = WORD(10), .original_pc_at = WORD(11),
    .verified_entry = WORD(12), .deopt_handler = WORD(13), .deopt_mh_handler = WORD(14),
    .scopes_begin = WORD(15), .pcs_offset = WORD(16), .pcs_end_offset = WORD(17),
    .metadata_offset = WORD(18), .immutable_data = WORD(19), .immutable_size = WORD(20),
    .mutable_data = WORD(21), .mutable_size = WORD(22), .relocation_size = WORD(23),
    .pc_offset = {0, 4}, .pc_scope = {4, 4}, .pc_bytes = WORD(1),
    .const_method = WORD(0), .method_flags = WORD(1), .constants = WORD(0), .const_words = WORD(1),
    .const_flags = WORD(2), .code_size = {24, 2}, .name_index = WORD(4),
    .const_method_bytes = WORD(5), .pool_holder = WORD(0), .pool_length = WORD(1),
    .source_index = WORD(2), .pool_bytes = WORD(3), .class_name = WORD(0),
    .class_loader_data = WORD(1), .class_annotations = WORD(2), .loader = WORD(0),
    .loader_of_one_class = WORD(1), .loader_next = WORD(2),
    .pool_cache = WORD(3), .cache_entries = WORD(0), .cache_bytes = WORD(1), .entry_bytes = WORD(3),
    .entry_index = WORD(2), .entry_f1 = WORD(0), .entry_f2 = WORD(1),
    .symbol_length = {0, 2}, .symbol_body = {2, 1},
};
/* clang-format on */

static const u32 versions[] = {11, 17, 21, 25};

/* As in a process, the rest of the last page can be read too. */
static bool read_input(void *context, u64 address, void *bytes, size_t size)
{
    const struct bytes *input = context;
    struct bytes rest = bytes__from(*input, address - BASE);

    memset(bytes, 0, size);
    vec__copy(bytes, rest.at, MIN(size, bytes__left(&rest)));
    return !rest.bad;
}

static bool anywhere(UNUSED void *context, UNUSED u64 address)
{
    return true;
}

static void check_place(const struct place *place)
{
    REQUIRE(place->site.reads <= place->site.words && place->site.words <= SITE_WORDS);
    REQUIRE(place->site.rule.kind <= UNWIND_FROM_FP && place->site.rule.cfa >= 0);
    for (size_t i = 0; i < place->count; i++)
        REQUIRE(strchr(place->frames[i].function->name.function, '.') &&
                place->frames[i].line <= 0xffff);
}

static void run_hotspot(const u8 *bytes, size_t size)
{
    static struct vm vm;
    struct bytes input = bytes__of(bytes, size);
    struct counters counters = {0};
    struct methods methods = METHODS(&vm, &counters);
    struct places places = PLACES(&methods);
    const struct place *place;
    u64 symbols[16], registers[UNWIND_GENERAL_REGISTERS] = {0};

    vm.read = read_input;
    vm.in_mapped_file = anywhere;
    vm.context = &input;
    vm.version = versions[size ? bytes[0] % ARRAY_SIZE(versions) : 0];
    vm.layout = layout;
    counters__update(&counters, &vm);
    for (u64 address = BASE + CODE; address < BASE + METADATA; address++)
        if ((place = places__now(&places, address, false, registers)))
            check_place(place);
    if ((place = places__now(&places, BASE + RETURN - 1, true, NULL)))
        check_place(place);
    fuzz__refusals += !place || place->count != 2 || place->frames[0].line != 300 ||
                      place->frames[1].line != 7 ||
                      strcmp(place->frames[0].function->name.function, "get.get") != 0 ||
                      !methods__running(&methods, BASE + METHOD, BASE + BYTECODE, 1);
    places__free(&places);
    methods__free(&methods);

    for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
        symbols[i] = BASE + HEAPS + i * sizeof(u64);
    if (layout__read(&vm, symbols))
        layout__missing(&vm);
}

static void put(u8 *memory, u64 at, const u64 *words, size_t size)
{
    memcpy(memory + at, words, size);
}

#define PUT(at, ...) put(memory, at, (u64[]){__VA_ARGS__}, sizeof((u64[]){__VA_ARGS__}))

static void make_seed(u8 choice, seed_taker take)
{
    /* A prologue, a check, an access, a call and an epilogue, of x86-64. */
    static const u8 code[] = {0x55, 0x48, 0x83, 0xec, 0x10, 0x73, 0x05, 0x8b,
                              0x06, 0x90, 0x90, 0x90, 0xe8, 0,    0,    0,
                              0,    0x48, 0x83, 0xc4, 0x10, 0x5d, 0xc3};
    u8 memory[END] = {choice}, x = versions[choice] >= 20;
    bool apart = versions[choice] > 21;
    /* Line 7 from bci 0, and 300 from bci 9; a scope at bci 2, and one within it at bci 9. */
    const u8 lines[] = {7, 0xff, 18 + x, 202 + x, 6 + x, 0};
    const u8 scopes[] = {0, x, 1 + x, 3 + x, 1 + x, 1 + x, 10 + x};
    u64 pcs = apart ? SCOPES : PCS, scopes_at = apart ? PCS + 8 : SCOPES;

    PUT(HEAPS, BASE + LIST, 0, BASE + ZERO);
    PUT(LIST, 1, BASE + LIST + 16, BASE + HEAP);
    PUT(HEAP, BASE + BLOCK, BASE + END, BASE + MAP, 0, SEGMENT_SHIFT, 0x020100);
    PUT(METHOD, BASE + CONST_METHOD, 0, BASE + POOL, 8, 1, LINES - BYTECODE, 1);
    memcpy(memory + LINES, lines, sizeof(lines));
    PUT(POOL, BASE + CLASS, 2, 1, 0, BASE + SYMBOL);
    PUT(CLASS, BASE + SYMBOL, BASE + ZERO, 1);
    memcpy(memory + SYMBOL, "\3\0get", 6);
    memcpy(memory + TEXT, "nmethod", 8);
    PUT(BLOCK, 1, BASE + TEXT, END - BLOB, 4, 5, BASE + CODE, CODE - BLOB, BASE + METHOD, 42, -1ULL,
        0, METADATA - BLOB, 0, apart ? 0 : BASE + CODE, 0, 0, BASE + SCOPES, pcs - BLOB,
        pcs + 24 - BLOB, METADATA - BLOB, BASE + BLOB, END - BLOB, BASE + METADATA, 8, 0);
    memcpy(memory + CODE, code, sizeof(code));
    PUT(METADATA, BASE + METHOD);
    memcpy(memory + scopes_at, scopes, sizeof(scopes));
    PUT(pcs, 0xffffffff, (RETURN - CODE) | 4ULL << 32, 0x7fffffff);
    take(memory, sizeof(memory));
}

static void make_hotspot_seeds(seed_taker take)
{
    for (size_t choice = 0; choice < ARRAY_SIZE(versions); choice++)
        make_seed(choice, take);
}

static void run_jar(const u8 *bytes, size_t size)
{
    struct jars jars = JARS;

    fuzz__write("app.jar", bytes, size);
    int fd = open(fuzz__path("app.jar"), O_RDONLY);

    jars__read(&jars, fd, size, 1);
    fuzz__refusals += !jars.classes.count;
    REQUIRE(jars.classes.count <= size);
    jars__free(&jars);
    close(fd);
}

/* A directory of one entry, and its end. */
static void make_jar_seed(seed_taker take)
{
    u8 jar[46 + 7 + 22] = {'P', 'K', 1,   2,   [28] = 7, [46] = 'A', '.', 'c',           'l',
                           'a', 's', 's', 'P', 'K',      5,          6,   [53 + 12] = 53};

    take(jar, sizeof(jar));
}

static void run_bytecode(const u8 *bytes, size_t size)
{
    struct bytes code = bytes__of(bytes, MIN(size, UINT16_MAX));
    struct bci_range loop = {3, 3};
    struct bytecode next;
    u32 bci = 0;

    while (bytecode__next(code, &bci, &next))
        REQUIRE(next.bci < bci && bci <= size);
    fuzz__refusals += !bytecode__loop_around(code, size & 1, &loop);
    REQUIRE(loop.first <= 3 && loop.last >= 3 && loop.last <= MAX(size, 3));
}

/* A loop of a load, a call, a wide increment and a switch without cases. */
static void make_bytecode_seed(seed_taker take)
{
    static const u8 code[] = {0, 42, 184, 1, 0, 196, 132, 0, 1, 0, 1, 171, [20] = 167, 0xff, 0xed};

    take(code, sizeof(code));
}

const struct fuzz_target bytecode_target = {"bytecode", run_bytecode, make_bytecode_seed};
const struct fuzz_target hotspot_target = {"hotspot", run_hotspot, make_hotspot_seeds};
const struct fuzz_target jar_target = {"jar", run_jar, make_jar_seed};
