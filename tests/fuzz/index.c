/* The words of an index, put beside the stored result with a right stamp and checksum. */
#include "diskio/report/index.h"

#include "base/pool.h"
#include "fuzz.h"
#include "ui/render/text.h"

static struct session *open_result(void)
{
    const char *path = fuzz__path("indexed");
    struct session *session;

    REQUIRE(!session__open(&path, 1, &session));
    return session;
}

static void run(const u8 *bytes, size_t size)
{
    static const char *const views[] = {"devices", "histogram", "slow", "code", "quality"};
    index_words words = {0};

    fuzz__copy_stored_result("indexed");
    struct session *session = open_result();

    REQUIRE(!vec_push(&words, 0) && !vec_append(&words, bytes, size / sizeof(u64)));
    REQUIRE(!index_file__write(session__reader(session, 0), &words));
    vec_free(&words);

    struct query query = {session, FILTER_ALL};
    struct text_style style = {.width = 80};
    size_t choice = hash_bytes(bytes, size) % (ARRAY_SIZE(views) + 1);
    FILE *stream = fopen("/dev/null", "w");

    REQUIRE(stream);
    REQUIRE(!(choice ? text__write_view(view__find(views[choice - 1]), &query, &style, stream)
                     : text__write_summary(&query, &style, stream)));
    fclose(stream);
    session__close(session);
}

static void make_seeds(seed_taker take)
{
    index_words words = {0};

    fuzz__copy_stored_result("indexed");
    struct session *session = open_result();

    REQUIRE(!request_totals__prepare(session, &FILTER_ALL));
    REQUIRE(!index__write(session, 0, &(chunk_numbers){0}));
    REQUIRE(!index_file__read(session__reader(session, 0), &words));
    session__close(session);
    take((const u8 *)(words.items + 1), (words.count - 1) * sizeof(u64));
    vec_free(&words);
}

/* Any change of length makes an index unfit, so most mutations stay within a word. */
static size_t mutate_word(u8 *bytes, size_t size, size_t room, u32 luck, byte_mutator mutate)
{
    if (luck % 8 == 0 || size < sizeof(u64))
        return mutate(bytes, size, room);
    mutate(bytes + luck / 8 % (size / sizeof(u64)) * sizeof(u64), sizeof(u64), sizeof(u64));
    return size;
}

const struct fuzz_target index_target = {"index", run, make_seeds, mutate_word};
