/* Properties of the result format: what is written is read back, and harm stays local. */
#include "results.h"

#include "result/format.h"
#include "result/reader.h"

#define SEGMENT "r/000000.plt"

struct sample_record {
    s64 time_ns;
    u64 serial;
    u8 tiny;
    u16 small;
    u32 medium;
    u64 large;
    s32 narrow;
    s64 wide, drifting, later_ns;
    u64 id;
    double real;
    const char *text;
    struct list numbers, ids;
};

/* clang-format off */
RECORD_TYPE(sample,
    FIELD(sample, time_ns, TIME, "ns"),
    FIELD(sample, serial, DELTA, ""),
    FIELD(sample, tiny, UINT, ""),
    FIELD(sample, small, UINT, ""),
    FIELD(sample, medium, UINT, ""),
    FIELD(sample, large, UINT, ""),
    FIELD(sample, narrow, INT, ""),
    FIELD(sample, wide, INT, ""),
    FIELD(sample, drifting, DELTA, ""),
    FIELD(sample, later_ns, TIME, "ns"),
    FIELD(sample, id, ID, ""),
    FIELD(sample, real, REAL, ""),
    FIELD(sample, text, TEXT, ""),
    FIELD(sample, numbers, LIST, ""),
    FIELD(sample, ids, IDS, ""));
/* clang-format on */

struct sample {
    struct sample_record record;
    char text[40];
    u64 numbers[6], ids[6];
};

static u64 base_seed;
/* If set, each field stays the same for up to this many rows, as most do in real records. */
static u64 longest_repeat;

static u64 any_word(void)
{
    static const u64 edges[] = {0, 1, UINT64_MAX, INT64_MAX, (u64)INT64_MIN, 255, 256};

    return random_below(8) ? random_magnitude(64) : edges[random_below(ARRAY_SIZE(edges))];
}

/* The same for the same serial, so that a reader can tell what it should have got. */
static void make_unique_sample(struct sample *sample, u64 serial)
{
    u64 saved = random_state;

    random_state = hash_add(base_seed, serial);
    *sample = (struct sample){{(s64)(serial * 1000 + random_below(5000)), serial}};
    struct sample_record *record = &sample->record;
    u64 bits = any_word();

    record->tiny = any_word();
    record->small = any_word();
    record->medium = any_word();
    record->large = any_word();
    record->narrow = (s32)any_word();
    /* Some chunks have only aligned values. */
    record->wide = (s64)(any_word() << serial / 512 % 20);
    record->drifting = (s64)(any_word() << serial / 512 % 20);
    record->later_ns = (s64)any_word();
    record->id = random_magnitude(ID_HOST_SHIFT);
    memcpy(&record->real, &bits, sizeof(bits));
    for (size_t i = 0, length = random_below(sizeof(sample->text)); i < length; i++)
        sample->text[i] = (char)(1 + random_below(255));
    record->text = sample->text;
    for (size_t i = 0; i < ARRAY_SIZE(sample->numbers); i++) {
        sample->numbers[i] = any_word();
        sample->ids[i] = random_magnitude(ID_HOST_SHIFT);
    }
    record->numbers = (struct list){sample->numbers, random_below(7)};
    record->ids = (struct list){sample->ids, random_below(7)};
    random_state = saved;
}

static void make_sample(struct sample *sample, u64 serial)
{
    make_unique_sample(sample, serial);
    for (size_t i = 2; longest_repeat && i < ARRAY_SIZE(sample_fields); i++) {
        const struct field *field = &sample_fields[i];
        u64 repeat = 1 + hash_add(base_seed, i) % longest_repeat;
        u8 *value = (u8 *)&sample->record + field->offset;
        struct sample earlier;

        make_unique_sample(&earlier, serial - serial % repeat);
        if (field->kind < FIELD_TEXT)
            memcpy(value, (u8 *)&earlier.record + field->offset, field->size);
        else if (field->kind > FIELD_TEXT && earlier.record.tiny % 2)
            ((struct list *)value)->count = 0;
    }
}

/* Each call ends a chunk. */
static void write_samples(struct writer *writer, u64 first, u64 count)
{
    for (u64 serial = first; serial < first + count; serial++) {
        struct sample sample;

        make_sample(&sample, serial);
        assert_ok(writer__add(writer, &sample_type, &sample.record));
    }
    assert_ok(writer__flush(writer));
}

static void assert_same_list(struct list got, struct list wanted)
{
    assert_int_equal(got.count, wanted.count);
    for (size_t i = 0; i < got.count; i++)
        assert_int_equal(got.items[i], wanted.items[i]);
}

struct seen {
    u64 count, next_serial, damage;
};

static int check_sample(void *context, const void *record)
{
    const struct sample_record *got = record;
    struct seen *seen = context;
    struct sample wanted;

    make_sample(&wanted, got->serial);
    for (const struct field *field = sample_fields; field->kind < FIELD_TEXT; field++)
        assert_memory_equal((const u8 *)got + field->offset, (u8 *)&wanted.record + field->offset,
                            field->size);
    assert_string_equal(got->text, wanted.text);
    assert_same_list(got->numbers, wanted.record.numbers);
    assert_same_list(got->ids, wanted.record.ids);
    assert_true(got->serial >= seen->next_serial);
    seen->next_serial = got->serial + 1;
    seen->count++;
    return 0;
}

static struct seen read_samples(void)
{
    struct reader *reader = NULL;
    struct seen seen = {0};

    assert_ok(reader__open("r", &reader));
    assert_ok(reader__scan(reader, &sample_type, check_sample, &seen));
    seen.damage = reader__damage(reader);
    reader__close(reader);
    return seen;
}

static void test_every_kind_of_field_survives_in_chunks_of_any_size(void **state UNUSED)
{
    u64 written = 0;

    base_seed = random_word();
    for (int segment = 0; segment < 3; segment++) {
        struct writer *writer = begin_result("r", 0);

        for (int chunk = 0; chunk < 12; chunk++) {
            u64 count = chunk ? 1 + random_magnitude(12) : (u64)(CHUNK_ROWS + segment - 1);

            write_samples(writer, written, count);
            written += count;
        }
        assert_ok(writer__close(writer, 0));
    }
    struct seen seen = read_samples();

    assert_int_equal(seen.count, written);
    assert_int_equal(seen.damage, 0);
}

static void test_fields_that_seldom_change_survive(void **state UNUSED)
{
    struct writer *writer = begin_result("r", 0);
    u64 written = 0;

    base_seed = random_word();
    longest_repeat = 400;
    for (int chunk = 0; chunk < 60; chunk++) {
        u64 count = 1 + random_magnitude(9);

        write_samples(writer, written, count);
        written += count;
    }
    assert_ok(writer__close(writer, 0));
    struct seen seen = read_samples();

    longest_repeat = 0;
    assert_int_equal(seen.count, written);
    assert_int_equal(seen.damage, 0);
}

/* `sample` as another version might declare it: fields moved, widened, dropped and added. */
struct other_record {
    const char *text, *new_text;
    u64 tiny, new_number, serial;
    struct list new_list;
    double large; /* of another kind, and so another field */
};

/* clang-format off */
RECORD_TYPE(other,
    FIELD(other, text, TEXT, ""),
    FIELD(other, new_text, TEXT, ""),
    FIELD(other, tiny, UINT, ""),
    FIELD(other, new_number, UINT, ""),
    FIELD(other, serial, DELTA, ""),
    FIELD(other, new_list, LIST, ""),
    FIELD(other, large, REAL, ""));
/* clang-format on */

static int check_other(void *context, const void *record)
{
    const struct other_record *got = record;
    struct sample wanted;

    make_sample(&wanted, (*(u64 *)context)++);
    assert_int_equal(got->serial, wanted.record.serial);
    assert_int_equal(got->tiny, wanted.record.tiny);
    assert_string_equal(got->text, wanted.text);
    assert_string_equal(got->new_text, "");
    assert_true(!got->new_number && !got->new_list.count && got->large == 0);
    return 0;
}

static void
test_unknown_fields_and_types_are_skipped_and_missing_ones_are_empty(void **state UNUSED)
{
    struct record_type renamed = other_type;
    struct writer *writer = begin_result("r", 0);
    struct reader *reader = NULL;
    u64 count = 0;

    for (u64 chunk = 0; chunk < 3; chunk++) {
        ADD(writer, other, .text = "of a type that the reader does not ask for");
        write_samples(writer, chunk * 100, 100);
    }
    assert_ok(writer__close(writer, 0));
    renamed.name = sample_type.name;
    assert_ok(reader__open("r", &reader));
    assert_ok(reader__scan(reader, &renamed, check_other, &count));
    assert_int_equal(count, 300);
    assert_int_equal(reader__damage(reader), 0);
    reader__close(reader);
}

enum {
    CHUNKS = 5,
    ROWS = 3
};

/* ends[i] is the file's size with i chunks of samples; the first follows its type's description. */
static void write_small_chunks(off_t ends[CHUNKS + 1])
{
    struct writer *writer = begin_result("r", 0);

    for (u64 chunk = 0; chunk <= CHUNKS; chunk++) {
        ends[chunk] = size_of_file(SEGMENT);
        write_samples(writer, chunk * ROWS, chunk < CHUNKS ? ROWS : 0);
    }
    assert_ok(writer__close(writer, 0));
}

static void test_a_tail_torn_anywhere_costs_only_its_chunk(void **state UNUSED)
{
    off_t ends[CHUNKS + 1];
    u64 whole = CHUNKS;

    write_small_chunks(ends);
    for (off_t size = ends[CHUNKS]; size >= ends[0]; size -= 1 + (off_t)random_below(3)) {
        whole -= size < ends[whole];
        assert_ok(truncate(SEGMENT, size));
        assert_int_equal(read_samples().count, whole * ROWS);
    }
    assert_int_equal(whole, 0);
}

static void test_any_damaged_byte_costs_only_its_chunk_and_is_counted(void **state UNUSED)
{
    off_t ends[CHUNKS + 1];

    write_small_chunks(ends);
    for (off_t at = ends[1]; at < ends[CHUNKS]; at += 1 + (off_t)random_below(3)) {
        flip_byte(SEGMENT, at);
        struct seen seen = read_samples();

        assert_int_equal(seen.count, (CHUNKS - 1) * ROWS);
        assert_int_equal(seen.damage, 1);
        flip_byte(SEGMENT, at);
    }
}

static void test_a_newer_version_says_so(void **state UNUSED)
{
    struct reader *reader = NULL;

    assert_ok(writer__close(begin_result("r", 0), 0));
    flip_byte(SEGMENT, offsetof(struct segment_header, version));
    assert_int_equal(reader__open("r", &reader), -ENOTSUP);
    assert_non_null(strstr(error__text(), "format version"));
}

static void test_a_live_result_grows_and_changes_its_fingerprint(void **state UNUSED)
{
    struct writer *writer = begin_result("r", 0);
    struct reader *reader = NULL;
    struct seen seen = {0};

    write_samples(writer, 0, 10);
    assert_ok(reader__open("r", &reader));
    u64 fingerprint = reader__fingerprint(reader);

    write_samples(writer, 10, 10);
    assert_ok(reader__refresh(reader));
    assert_ok(reader__scan(reader, &sample_type, check_sample, &seen));
    assert_int_equal(seen.count, 20);
    assert_int_not_equal(reader__fingerprint(reader), fingerprint);
    reader__close(reader);
    assert_ok(writer__close(writer, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_every_kind_of_field_survives_in_chunks_of_any_size),
        SCRATCH_TEST(test_fields_that_seldom_change_survive),
        SCRATCH_TEST(test_unknown_fields_and_types_are_skipped_and_missing_ones_are_empty),
        SCRATCH_TEST(test_a_tail_torn_anywhere_costs_only_its_chunk),
        SCRATCH_TEST(test_any_damaged_byte_costs_only_its_chunk_and_is_counted),
        SCRATCH_TEST(test_a_newer_version_says_so),
        SCRATCH_TEST(test_a_live_result_grows_and_changes_its_fingerprint),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
