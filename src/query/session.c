#include "query/session.h"

#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

#include "base/pool.h"
#include "base/vec.h"
#include "query/definitions.h"
#include "query/terms.h"
#include "result/directory.h"

#define MAX_DISKS 16384
/* Of the records that are held in memory. A few megabytes of chunks can unpack to more. */
#define MAX_HELD_RECORDS 100000000
#define MAX_HELD_GIB 8

struct host {
    const char *path;
    struct reader *reader;
    size_t chunks_read;
    u64 held_records, held_bytes;
    s64 zero_ns, begin_ns, run_end_ns, end_ns;
    bool in_parts;
    struct idmap facts;            /* const struct fact_record *, by the number of the name */
    struct idmap disks;            /* numbers in session->disks, likewise */
    struct idmap under_loops;      /* the same for DISK_UNDER_LOOP, which has its mount's name */
    VEC(struct mark_record) marks; /* by time; the user's are left out */
    VEC(void *) caches;            /* in the order of host_cache_table */
};

struct session {
    VEC(struct host) hosts;
    struct pool texts, facts;
    struct idmap unavailable; /* const char *, by the number of the topic */
    VEC(struct disk_record *) disks;
    struct idmap disk_numbers; /* size_t, by id */
    struct definitions *definitions;
    struct terms terms; /* borrowed */
};

/* Points each of the texts at the session's own copy. */
static int keep_texts(struct session *session, const char **const *texts)
{
    for (; *texts; texts++) {
        if (!(**texts = pool__text(&session->texts, **texts)))
            return -ENOMEM;
    }
    return 0;
}

static void *put_named(struct session *session, struct idmap *map, const char *name)
{
    long number = pool__add(&session->texts, name, strlen(name));

    return number < 0 ? NULL : idmap__put(map, number);
}

static void *find_named(const struct session *session, const struct idmap *map, const char *name,
                        size_t length)
{
    long number = pool__find(&session->texts, name, length);

    return number < 0 ? NULL : idmap__find(map, number);
}

static int take_fact(struct session *session, struct host *host, const void *record)
{
    struct fact_record fact = *(const struct fact_record *)record;

    if (keep_texts(session, (const char **const[]){&fact.name, &fact.text, NULL}))
        return -ENOMEM;
    long number = pool__add(&session->facts, &fact, sizeof(fact));
    const void **slot = number < 0 ? NULL : put_named(session, &host->facts, fact.name);

    if (!slot)
        return -ENOMEM;
    *slot = pool__get(&session->facts, number, NULL);
    return 0;
}

static int take_note(struct session *session, struct host *host UNUSED, const void *record)
{
    const struct note_record *note = record;

    if (note->level != NOTE_UNAVAILABLE)
        return 0;
    const char **reason = put_named(session, &session->unavailable, note->topic);

    return reason && (*reason = pool__text(&session->texts, note->text)) ? 0 : -ENOMEM;
}

static int take_mark(struct session *session, struct host *host, const void *record)
{
    struct mark_record mark = *(const struct mark_record *)record;

    if (mark.kind == MARK_USER)
        return 0;
    mark.text = pool__text(&session->texts, mark.text);
    return mark.text ? vec_push(&host->marks, mark) : -ENOMEM;
}

static int take_part(struct session *session UNUSED, struct host *host, const void *record)
{
    s64 time_ns = ((const struct part_record *)record)->time_ns;

    if (!host->in_parts)
        host->begin_ns = MIN(MAX(time_ns, host->zero_ns), MAX_TIME_NS);
    host->end_ns = MAX(host->end_ns, host->begin_ns);
    host->in_parts = true;
    return 0;
}

/* A disk is known by its name, under however many ids. */
static int take_disk(struct session *session, struct host *host, const void *record)
{
    struct disk_record disk = *(const struct disk_record *)record;

    if (!disk.id)
        return 0;
    disk.kind = disk.kind < DEVICE_KINDS ? disk.kind : DEVICE_CALLS;
    if (keep_texts(session, (const char **const[]){&disk.name, &disk.aliases, &disk.lower,
                                                   &disk.type, &disk.server, &disk.commands, NULL}))
        return -ENOMEM;
    struct idmap *names = disk.flags & DISK_UNDER_LOOP ? &host->under_loops : &host->disks;
    size_t *known = find_named(session, names, disk.name, strlen(disk.name));

    if (!known) {
        if (session->disks.count == MAX_DISKS)
            return fail(-E2BIG, "it has more than %d disks", MAX_DISKS);
        struct disk_record *added = malloc(sizeof(*added));

        if (!added || vec_push(&session->disks, added)) {
            free(added);
            return fail_memory();
        }
        *added = disk;
        if (!(known = put_named(session, names, disk.name)))
            return -ENOMEM;
        *known = session->disks.count - 1;
    }
    size_t *number = idmap__put(&session->disk_numbers, disk.id);

    if (!number)
        return -ENOMEM;
    *number = *known;
    disk.id = session->disks.items[*known]->id;
    *session->disks.items[*known] = disk;
    return 0;
}

static int read_chunk(struct session *session, struct host *host, size_t chunk,
                      struct cursor *cursor)
{
    static const struct {
        const struct record_type *type;
        int (*take)(struct session *session, struct host *host, const void *record);
    } takers[] = {
        {&fact_type, take_fact}, {&note_type, take_note}, {&mark_type, take_mark},
        {&disk_type, take_disk}, {&part_type, take_part},
    };
    struct chunk_info info = reader__chunk(host->reader, chunk);
    int err = 0;

    if (info.first_ns != INT64_MIN)
        host->end_ns = MAX(host->end_ns, MIN(info.last_ns, MAX_TIME_NS));
    for (size_t i = 0; i < ARRAY_SIZE(takers); i++) {
        const struct record_type *type = takers[i].type;
        const void *records = NULL;

        if (strcmp(info.type, type->name) != 0)
            continue;
        long rows = reader__decode(host->reader, chunk, type, cursor, &records);

        err = (int)MIN(rows, 0);
        for (long row = 0; !err && row < rows; row++)
            err = takers[i].take(session, host, (const u8 *)records + row * type->size);
    }
    return err;
}

/* Goes by the headers of the new chunks, so that nothing is unpacked before a refusal. */
static int check_size(struct host *host)
{
    static const char *const held[] = {"fact", "note",  "mark",  "disk",   "task",
                                       "file", "frame", "stack", "origin", "source"};

    for (size_t chunk = host->chunks_read; chunk < reader__chunk_count(host->reader); chunk++) {
        struct chunk_info info = reader__chunk(host->reader, chunk);

        for (size_t i = 0; i < ARRAY_SIZE(held); i++) {
            if (!strcmp(info.type, held[i])) {
                host->held_records += info.rows;
                host->held_bytes += info.raw_bytes;
            }
        }
    }
    if (host->held_records > MAX_HELD_RECORDS)
        return fail(-E2BIG, "it has more than %d definitions, notes and marks", MAX_HELD_RECORDS);
    if (host->held_bytes > (u64)MAX_HELD_GIB << 30)
        return fail(-E2BIG, "its names and stacks unpack to more than %d GiB", MAX_HELD_GIB);
    return 0;
}

static int by_time(const void *a, const void *b)
{
    const struct mark_record *x = a, *y = b;

    return x->time_ns != y->time_ns ? COMPARE(x->time_ns, y->time_ns) : COMPARE(x->kind, y->kind);
}

static int update_caches(struct host *host, u32 number)
{
    int err = 0;

    for (size_t i = 0; !err && host_cache_table[i]; i++) {
        if (i == host->caches.count) {
            void *cache = calloc(1, host_cache_table[i]->size);

            if (!cache || vec_push(&host->caches, cache)) {
                free(cache);
                return fail_memory();
            }
        }
        err = host_cache_table[i]->update(host->caches.items[i], host->reader, number);
    }
    return err;
}

static void find_ends(struct session *session, u32 number)
{
    struct host *host = &session->hosts.items[number];
    const struct mark_record *end = session__mark(session, number, MARK_END);
    const struct mark_record *exit = session__mark(session, number, MARK_TARGET_EXIT);
    const struct fact_record *stop = session__fact(session, number, RUN_END_FACT);

    if (end)
        host->end_ns = MAX(host->begin_ns, MIN(end->time_ns, MAX_TIME_NS));
    s64 run_end_ns = exit ? MIN(exit->time_ns, host->end_ns) : host->end_ns;

    if (stop)
        run_end_ns = MIN(run_end_ns, host->zero_ns + MIN(stop->number, MAX_TIME_NS));
    host->run_end_ns = MAX(run_end_ns, host->begin_ns);
}

static int read_hosts(struct session *session)
{
    struct cursor *cursor = cursor__new();
    int err = cursor ? 0 : -ENOMEM;

    for (u32 number = 0; !err && number < session->hosts.count; number++) {
        struct host *host = &session->hosts.items[number];

        err = check_size(host);
        while (!err && host->chunks_read < reader__chunk_count(host->reader))
            err = read_chunk(session, host, host->chunks_read++, cursor);
        err = err ? err : update_caches(host, number);
        if (err)
            error__prefix("cannot read %s", host->path);
        vec_sort(&host->marks, by_time);
        find_ends(session, number);
    }
    cursor__free(cursor);
    return err;
}

long session__host_at(const struct session *session, const struct stat *folder)
{
    vec_each(host, &session->hosts) {
        struct stat own;

        if (!fstat(reader__dir_fd(host->reader), &own) && own.st_dev == folder->st_dev &&
            own.st_ino == folder->st_ino)
            return host - session->hosts.items;
    }
    return -1;
}

/* `fd` is as for session__open_file, or -1. */
static int add_host(struct session *session, const char *path, int fd)
{
    struct host host = {
        .path = pool__text(&session->texts, path),
        .facts = IDMAP(const void *),
        .disks = IDMAP(size_t),
        .under_loops = IDMAP(size_t),
    };
    struct stat folder;
    long same = fd >= 0 || stat(path, &folder) ? -1 : session__host_at(session, &folder);

    if (same >= 0)
        return fail(-EINVAL, "%s and %s are the same result, which would be counted twice",
                    session__path(session, same), path);
    if (!host.path || vec_reserve(&session->hosts, session->hosts.count + 1))
        return -ENOMEM;
    int err = fd < 0 ? reader__open(path, &host.reader) : reader__open_file(path, fd, &host.reader);

    return err ? err : vec_push(&session->hosts, host);
}

/* NULL, with a message, when out of memory. */
static struct session *new_session(void)
{
    struct session *session = calloc(1, sizeof(*session));

    if (!session || !(session->definitions = definitions__new(session))) {
        free(session);
        error__set_memory();
        return NULL;
    }
    session->unavailable = IDMAP(const char *);
    session->disk_numbers = IDMAP(size_t);
    return session;
}

static int add_newest(struct session *session)
{
    char path[PATH_MAX];
    int err = result_dir__latest(path);

    return err ? err : add_host(session, path, -1);
}

static s64 wall_start(const struct host *host)
{
    s64 start_ns, start_wall_ns;

    reader__start(host->reader, &start_ns, &start_wall_ns);
    return start_wall_ns;
}

static void place_hosts(struct session *session)
{
    s64 earliest = INT64_MAX;

    vec_each(host, &session->hosts)
        earliest = MIN(earliest, wall_start(host));
    vec_each(host, &session->hosts) {
        host->zero_ns = (s64)MIN((u64)wall_start(host) - (u64)earliest, (u64)MAX_TIME_NS);
        host->begin_ns = host->end_ns = host->zero_ns;
        reader__place(host->reader, host - session->hosts.items, host->zero_ns);
    }
}

static int open_session(const char *const *paths, size_t count, int fd, struct session **result)
{
    if (count > MAX_HOSTS)
        return fail(-E2BIG, "at most %d results can be read as one", MAX_HOSTS);
    struct session *session = new_session();
    int err = !session ? -ENOMEM : count ? 0 : add_newest(session);

    for (size_t i = 0; !err && i < count; i++)
        err = add_host(session, paths[i], fd);
    if (!err) {
        place_hosts(session);
        err = read_hosts(session);
    }
    if (err)
        session__close(session);
    else
        *result = session;
    return err;
}

int session__open(const char *const *paths, size_t count, struct session **session)
{
    return open_session(paths, count, -1, session);
}

int session__open_file(const char *name, int fd, struct session **session)
{
    return open_session(&name, 1, fd, session);
}

int session__open_narrowed(const struct session *whole, u32 host, struct reader *reader,
                           s64 begin_ns, s64 end_ns, struct session **result)
{
    const struct host only = {
        .path = session__path(whole, host),
        .reader = reader,
        .begin_ns = begin_ns,
        .end_ns = MAX(begin_ns, end_ns),
        .in_parts = true,
        .facts = IDMAP(const void *),
        .disks = IDMAP(size_t),
        .under_loops = IDMAP(size_t),
    };
    struct session *session = new_session();
    int err = session ? vec_push(&session->hosts, only) : -ENOMEM;

    if (err)
        reader__close(reader);
    else
        session->terms = whole->terms;
    err = err ? err : read_hosts(session);
    if (err)
        session__close(session);
    else
        *result = session;
    return err;
}

void session__close(struct session *session)
{
    if (!session)
        return;
    vec_each(host, &session->hosts) {
        reader__close(host->reader);
        idmap__free(&host->facts);
        idmap__free(&host->disks);
        idmap__free(&host->under_loops);
        vec_free(&host->marks);
        for (size_t i = 0; i < host->caches.count; i++) {
            host_cache_table[i]->free(host->caches.items[i]);
            free(host->caches.items[i]);
        }
        vec_free(&host->caches);
    }
    vec_each(disk, &session->disks)
        free(*disk);
    vec_free(&session->hosts);
    vec_free(&session->disks);
    idmap__free(&session->disk_numbers);
    idmap__free(&session->unavailable);
    pool__free(&session->texts);
    pool__free(&session->facts);
    definitions__free(session->definitions);
    free(session);
}

void session__set_terms(struct session *session, const struct terms *terms)
{
    session->terms = *terms;
}

const struct terms *session__terms(const struct session *session)
{
    return &session->terms;
}

int session__refresh(struct session *session)
{
    definitions__expire(session->definitions);
    vec_each(host, &session->hosts) {
        int err = reader__refresh(host->reader);

        if (err)
            return err;
    }
    return read_hosts(session);
}

bool session__is_outdated(const struct session *session)
{
    vec_each(host, &session->hosts) {
        if (reader__holds_removed(host->reader))
            return true;
    }
    return false;
}

struct definitions *session__definitions(const struct session *session)
{
    return session->definitions;
}

void *session__cache(struct session *session, u32 host, const struct host_cache *kind)
{
    size_t place = 0;

    while (host_cache_table[place] != kind)
        place++;
    return session->hosts.items[host].caches.items[place];
}

u32 session__host_count(const struct session *session)
{
    return session->hosts.count;
}

const char *session__host_name(const struct session *session, u32 host)
{
    const struct fact_record *name = session__fact(session, host, "hostname");

    return name && *name->text ? name->text : session__path(session, host);
}

const char *session__path(const struct session *session, u32 host)
{
    return session->hosts.items[host].path;
}

struct reader *session__reader(const struct session *session, u32 host)
{
    return session->hosts.items[host].reader;
}

s64 session__duration(const struct session *session)
{
    s64 duration = 0;

    vec_each(host, &session->hosts)
        duration = MAX(duration, host->run_end_ns);
    return duration;
}

s64 session__end(const struct session *session)
{
    s64 end = 0;

    vec_each(host, &session->hosts)
        end = MAX(end, host->end_ns);
    return end;
}

s64 session__begin(const struct session *session)
{
    s64 begin = MAX_TIME_NS;

    vec_each(host, &session->hosts)
        begin = MIN(begin, host->begin_ns);
    return begin;
}

s64 session__zero(const struct session *session, u32 host)
{
    return session->hosts.items[host].zero_ns;
}

void session__span(const struct session *session, u32 host, s64 *begin_ns, s64 *end_ns)
{
    *begin_ns = session->hosts.items[host].begin_ns;
    *end_ns = session->hosts.items[host].run_end_ns;
}

s64 session__clip_to_run(const struct session *session, u32 number, s64 from_ns, s64 to_ns)
{
    const struct host *host = &session->hosts.items[number];

    return MIN(to_ns, from_ns < host->run_end_ns ? host->run_end_ns : host->end_ns);
}

s64 session__recorded_ns(const struct session *session, u32 number, s64 from_ns, s64 to_ns)
{
    const struct host *host = &session->hosts.items[number];
    s64 since = MAX(from_ns, host->begin_ns), end = MIN(to_ns, host->end_ns), recorded = 0;
    bool paused = false;

    if (since >= end)
        return 0;
    vec_each(mark, &host->marks) {
        if (mark->kind != MARK_PAUSE && mark->kind != MARK_RESUME)
            continue;
        s64 at = MIN(MAX(mark->time_ns, since), end);

        recorded += paused ? 0 : at - since;
        since = at;
        paused = mark->kind == MARK_PAUSE;
    }
    return recorded + (paused ? 0 : end - since);
}

const struct mark_record *session__mark(const struct session *session, u32 host,
                                        enum mark_kind kind)
{
    const struct mark_record *last = NULL;

    vec_each(mark, &session->hosts.items[host].marks)
        last = mark->kind == kind ? mark : last;
    return last;
}

const struct fact_record *session__fact(const struct session *session, u32 host, const char *name)
{
    const struct fact_record **fact =
        find_named(session, &session->hosts.items[host].facts, name, strlen(name));

    return fact ? *fact : NULL;
}

const char *session__unavailable(const struct session *session, const char *topic)
{
    const char **reason = find_named(session, &session->unavailable, topic, strlen(topic));

    return reason ? *reason : NULL;
}

bool session__is_monitored(const struct session *session, u32 host)
{
    const struct fact_record *analysis = session__fact(session, host, "analysis");

    return analysis && !strcmp(analysis->text, "monitor");
}

bool session__has_block_tracing(const struct session *session)
{
    for (u32 host = 0; host < session__host_count(session); host++) {
        const struct fact_record *tracing = session__fact(session, host, "block_tracing");

        if (tracing && tracing->number)
            return true;
    }
    return false;
}

size_t session__disk_count(const struct session *session)
{
    return session->disks.count;
}

const struct disk_record *session__disk_at(const struct session *session, size_t number)
{
    return session->disks.items[number];
}

const struct disk_record *session__mount_of(const struct session *session,
                                            const struct file_record *file)
{
    for (size_t i = 0; file && i < session->disks.count; i++) {
        const struct disk_record *disk = session->disks.items[i];

        if (disk->kind != DEVICE_DISK && disk->device == file->device &&
            id__host(disk->id) == id__host(file->id))
            return disk;
    }
    return NULL;
}

long session__disk_number(const struct session *session, u64 id)
{
    const size_t *number = idmap__find(&session->disk_numbers, id);

    return number ? (long)*number : -1;
}

long session__disk_named(const struct session *session, u32 host, const char *name, size_t length)
{
    const size_t *number = find_named(session, &session->hosts.items[host].disks, name, length);

    return number ? (long)*number : -1;
}

const struct disk_record *session__disk(const struct session *session, u64 id)
{
    long number = session__disk_number(session, id);

    return number < 0 ? NULL : session->disks.items[number];
}
