/* What platio takes from a Python process: line tables, names, and stacks of frames. */
#include "fuzz.h"

#include "stacks/python/interleave.h"

#define OFFSETS_TRIED 64

/* The part of a table that has come may give no line, but never another. */
static void check_lines(unsigned minor, s32 first_line, struct bytes table)
{
    struct python_lines whole = {table, true, first_line};
    struct python_lines cut = {bytes__of(table.at, bytes__left(&table) / 2), false, first_line};

    for (s64 i = -1; i < OFFSETS_TRIED; i++) {
        s32 offset = (s32)(i * i * i);
        u32 line = python_lines__find(&whole, minor, offset);
        u32 early = python_lines__find(&cut, minor, offset);

        REQUIRE(line <= INT32_MAX && (!early || early == line));
    }
}

/* Each event is its size, its key, whether it is a stack, and its payload. */
static void add_events(struct python_definitions *definitions, struct bytes input)
{
    while (bytes__left(&input)) {
        u64 size = bytes__unsigned(&input, 1), key = bytes__unsigned(&input, 1);
        u64 end = bytes__unsigned(&input, 1);
        struct stack_event event = {end ? STACK_EVENT_PYTHON_STACK : STACK_EVENT_PYTHON_CODE,
                                    (end - 1) % STACK_UNKNOWN_CODE, .id = key};

        python_definitions__add(definitions, &event, bytes__take(&input, size));
    }
}

/* Each bit of `calls` says whether a native frame is the evaluator's. */
static void check_stack(const struct python_definitions *definitions, unsigned minor, u8 calls)
{
    static struct python_interleaver interleaver;
    static struct walk walk;
    const struct python_stack *stack = python_definitions__stack(definitions, 1);
    struct python_build build = {.layout.minor = minor, .evaluator = {{{1, 2}}, 1}};
    struct binary binary = {.path = "python"};
    size_t named = 0;

    fuzz__refusals += !stack;
    if (!stack)
        return;
    interleaver.definitions = definitions;
    interleaver.build = &build;
    interleaver.binary = interleaver.generated = &binary;
    walk.end = STACK_COMPLETE;
    for (walk.count = 0; walk.count < 8; walk.count++)
        walk.frames[walk.count] =
            (struct raw_frame){FRAME_IN_FILE, &binary, calls >> walk.count & 1};
    fuzz__refusals += !python_interleaver__run(&interleaver, stack, &walk);
    for (const struct raw_frame *frame = walk.frames; frame < walk.frames + walk.count; frame++) {
        named += frame->kind == FRAME_NAMED;
        REQUIRE(frame->kind != FRAME_NAMED || frame->name->key == frame_name__key(frame->name));
    }
    REQUIRE(named <= stack->count && walk.count <= 8 + named);
}

static void run_python(const u8 *bytes, size_t size)
{
    struct bytes input = bytes__of(bytes, size);
    unsigned minor =
        PYTHON_OLDEST + bytes__unsigned(&input, 1) % (PYTHON_NEWEST - PYTHON_OLDEST + 1);
    u8 calls = bytes__unsigned(&input, 1);
    struct python_definitions definitions;
    struct python_layout layout;
    u64 era = 0;

    check_lines(minor, calls == 0xff ? INT32_MAX : calls, input);
    python_layout__find(minor, input, &layout);
    python_definitions__init(&definitions, &era);
    add_events(&definitions, input);
    check_stack(&definitions, minor, calls);
    python_definitions__free(&definitions);
}

static void add_part(fuzz_bytes *seed, struct python_part part, const void *data)
{
    u8 event[] = {sizeof(part) + part.size, 7, 0};

    REQUIRE(!vec_append(seed, event, sizeof(event)) && !vec_append(seed, &part, sizeof(part)) &&
            !vec_append(seed, data, part.size));
}

static void make_python_seeds(seed_taker take)
{
    static const u8 table[] = {0x80, 0, 0xd8, 4, 5, 0xf0, 0x46, 1, 0, 5, 9, 0xf8, 0xe8, 3};
    static const struct python_frame frames[] = {
        {7, .offset = 4}, {7, 0, 2, true}, {.is_entry = 1}};

    for (u8 version = 0; version <= PYTHON_NEWEST - PYTHON_OLDEST; version++) {
        u8 start[] = {version, 0x12, sizeof(frames), 1, 1};
        fuzz_bytes seed = {0};

        REQUIRE(!vec_append(&seed, start, sizeof(start)) &&
                !vec_append(&seed, frames, sizeof(frames)));
        add_part(&seed, (struct python_part){PYTHON_NAME, 1, 0, 4, true, 10}, "caf\xe9");
        add_part(&seed, (struct python_part){PYTHON_FILE, 2, 0, 4, true, 10}, "\x70\x65\xff\xdc");
        add_part(&seed, (struct python_part){PYTHON_TABLE, 1, 0, sizeof(table), true, 10}, table);
        take(seed.items, seed.count);
        vec_free(&seed);
    }
}

const struct fuzz_target python_target = {"python", run_python, make_python_seeds};
