#include "stacks/place_finder.h"

#include <malloc.h>

#include "base/clock.h"
#include "base/idle_work.h"
#include "base/log.h"
#include "stacks/saved_places.h"

/* Doubled each time that the module has to be read again. */
#define UNUSED_LIFE_NS (5 * NS_PER_S)
#define MOST_DOUBLINGS 5
#define MOST_BINARIES 4096
/* Of their places. Beyond this, the cache's files must serve. */
#define MOST_SAVED_BYTES (4 << 20)

struct known_binary {
    struct saved_places saved;
    struct binary *held; /* while its module is large and open */
    s64 used_ns;
    u32 releases;
};

struct place_finder {
    struct cache_folder *cache;
    struct idle_work idle;
    struct idmap binaries; /* struct known_binary, by key and root */
    size_t held;
    size_t saved_bytes; /* added since the binaries were last thinned out */
};

struct place_finder *place_finder__new(void)
{
    struct place_finder *finder = malloc(sizeof(*finder));

    if (finder)
        *finder = (struct place_finder){cache_folder__open("symbols"),
                                        .binaries = IDMAP(struct known_binary)};
    return finder;
}

static void forget_all(struct place_finder *finder)
{
    struct known_binary *known;

    idmap_each(known, &finder->binaries) {
        saved_places__save(&known->saved, finder->cache);
        saved_places__free(&known->saved);
        binary__release(known->held);
    }
    idmap__free(&finder->binaries);
    finder->held = finder->saved_bytes = 0;
}

/* Binaries come and go for weeks. One that is still in use reads its file of the cache again. */
static void forget_unheld(struct place_finder *finder)
{
    VEC(u64) keys = {0};
    struct known_binary *known;

    idmap_each(known, &finder->binaries) {
        if (known->held || vec_push(&keys, idmap__key(known)))
            continue;
        saved_places__save(&known->saved, finder->cache);
        saved_places__free(&known->saved);
    }
    vec_each(key, &keys)
        idmap__remove(&finder->binaries, *key);
    vec_free(&keys);
    finder->saved_bytes = 0;
}

void place_finder__free(struct place_finder *finder)
{
    if (!finder)
        return;
    forget_all(finder);
    cache_folder__close(finder->cache);
    free(finder);
}

/* NULL for a file that may be gone later, or that keeps its file system busy while it is read. */
static struct known_binary *know(struct place_finder *finder, struct binary *binary)
{
    if (!mapped_file__is_at_hand(&binary->file))
        return NULL;
    /* Another root may have other debug files for the same binary. */
    u64 key = hash_add(binary->key, binary->file.root.identity);
    struct known_binary *known = idmap__find(&finder->binaries, key);

    if (known)
        return known;
    if (finder->binaries.count == MOST_BINARIES || finder->saved_bytes > MOST_SAVED_BYTES)
        forget_unheld(finder);
    if (finder->binaries.count == MOST_BINARIES)
        forget_all(finder);
    known = idmap__put(&finder->binaries, key);
    /* Most services have a mount namespace of their own, and so may platio. */
    if (known && binary->file.root.is_own_directory) {
        saved_places__load(&known->saved, finder->cache, &binary->file);
        finder->saved_bytes += known->saved.entries.size;
    }
    return known;
}

static void *read_module(void *binary)
{
    module__read(binary);
    return NULL;
}

bool place_finder__find_in_module(struct place_finder *finder, struct binary *binary, u64 offset,
                                  struct code_place *place)
{
    struct known_binary *known = know(finder, binary);

    if (known && !binary->module) {
        log__debug("reading %s for the place at %#llx", binary->path, offset);
        idle_work__run(&finder->idle, read_module, binary);
    }
    if (!module__find(binary, offset, place))
        return false;
    if (!known || !module__is_large(binary->module))
        return true;
    size_t bytes_before = known->saved.entries.size;

    if (module__may_be_cached(binary->module))
        saved_places__add(&known->saved, offset, place);
    finder->saved_bytes += known->saved.entries.size - bytes_before;
    known->used_ns = clock__now();
    if (!known->held) {
        log__debug("holding the debug information of %s", binary->path);
        known->held = binary__hold(binary);
        finder->held++;
    }
    return true;
}

void place_finder__find(struct place_finder *finder, struct binary *binary, u64 offset,
                        struct code_place *place)
{
    const struct known_binary *known = know(finder, binary);

    if (!known || !saved_places__find(&known->saved, offset, place))
        place_finder__find_in_module(finder, binary, offset, place);
}

bool place_finder__holds_any(const struct place_finder *finder)
{
    return finder->held;
}

void place_finder__tidy(struct place_finder *finder, bool all)
{
    size_t held = finder->held;
    struct known_binary *known;

    if (all)
        forget_all(finder);
    if (!finder->held)
        return;
    idmap_each(known, &finder->binaries) {
        struct binary *binary = known->held;

        if (!binary || clock__now() - known->used_ns < UNUSED_LIFE_NS
                                                           << MIN(known->releases, MOST_DOUBLINGS))
            continue;
        saved_places__save(&known->saved, finder->cache);
        /* One that was deleted meanwhile may be beyond reading again. */
        if (mapped_file__is_at_hand(&binary->file)) {
            log__debug("letting go of the debug information of %s", binary->path);
            module__close(binary->module);
            binary->module = NULL;
        }
        binary__release(binary);
        known->held = NULL;
        known->releases++;
        finder->held--;
    }
    if (finder->held != held)
        malloc_trim(0);
}
