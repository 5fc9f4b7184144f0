/*
 * One or more results, opened as one, with their definitions resolved. Things that were defined
 * under several ids become one object, so equal pointers mean equal things. Objects last as long
 * as the session.
 */
#pragma once

#include <sys/stat.h>

#include "result/reader.h"
#include "result/records/block.h"
#include "result/records/core.h"
#include "result/records/definitions.h"

/* A record's times are held within this, about 36 years, so that sums and differences fit. */
#define MAX_TIME_NS (1LL << 60)

struct session;
struct terms;

struct stack {
    const struct frame_record *const *frames; /* innermost first */
    size_t depth;
    enum stack_end end;
    /* Some of its frames, which query/blame.h chooses. At most one of the last two is set. */
    const struct frame_record *site;   /* the one to blame */
    const struct frame_record *via;    /* the library or I/O layer through which that did it */
    const struct frame_record *caller; /* what called it, if it is only a thin wrapper */
    bool reaches_own_code;             /* `site` is the program's, and no library's or runtime's */
};

/* Each pointer is NULL where it is unknown. */
struct origin {
    const struct task_record *task;
    const struct stack *stack, *kernel_stack;
    const struct file_record *file;
    enum cause cause;
    enum basis basis;
    u32 atime, sampling; /* as in its record; they fill a word, as origins are compared as bytes */
};

/* One origin's share of a request. A request's parts add up to its bytes and its latency. */
struct request_part {
    const struct origin *origin; /* never NULL */
    u64 origin_id;
    u64 bytes, latency_ns;
    s64 offset;   /* in the origin's file, or -1 */
    bool largest; /* of all of the request's parts, whether they pass the filter or not */
};

/* With no paths, opens the highest-numbered result in the current directory. */
int session__open(const char *const *paths, size_t count, struct session **session);
/* As reader__open_file. */
int session__open_file(const char *name, int fd, struct session **session);
/*
 * For query/stretches.h. Takes the reader, which was narrowed from a host's, also after a failure.
 * The data begins at `begin_ns`, and lasts at least until `end_ns`.
 */
int session__open_narrowed(const struct session *whole, u32 host, struct reader *reader,
                           s64 begin_ns, s64 end_ns, struct session **session);
void session__close(struct session *session);
/* Call it before any file is looked up. What `terms` holds must outlast the session. */
void session__set_terms(struct session *session, const struct terms *terms);
const struct terms *session__terms(const struct session *session);
/* Takes in what a running collection has written since. */
int session__refresh(struct session *session);
/*
 * Whether --keep-last has removed a part that the session still holds. To follow such a result in
 * bounded memory and disk, open it anew then; times keep their meaning.
 */
bool session__is_outdated(const struct session *session);

/* A host is one of the results, numbered from 0. */
u32 session__host_count(const struct session *session);
const char *session__host_name(const struct session *session, u32 host);
const char *session__path(const struct session *session, u32 host);
/* The host whose result is this folder, or -1. */
long session__host_at(const struct session *session, const struct stat *folder);
struct reader *session__reader(const struct session *session, u32 host);

/*
 * When the run ended: the target exited, or collection was told to stop. Block requests are
 * recorded for a little longer, up to session__end: the end mark, or else the last record.
 */
s64 session__duration(const struct session *session);
s64 session__end(const struct session *session);
/* When the data begins: at 0, unless --keep-last removed the start. */
s64 session__begin(const struct session *session);
/* When a host's collection began. With several, time 0 is the earliest beginning. */
s64 session__zero(const struct session *session, u32 host);
/* When one host's data begins, and its run ends. */
void session__span(const struct session *session, u32 host, s64 *begin_ns, s64 *end_ns);
/*
 * Where a time range ends for rates and shares: with the host's run, or with its recording if the
 * range begins after the run.
 */
s64 session__clip_to_run(const struct session *session, u32 host, s64 from_ns, s64 to_ns);
/* How much of [from_ns, to_ns) a host recorded, after its run too, less its pauses. */
s64 session__recorded_ns(const struct session *session, u32 host, s64 from_ns, s64 to_ns);
/* The last mark of a kind, or NULL. Without MARK_END a collection still runs, or was killed. */
const struct mark_record *session__mark(const struct session *session, u32 host,
                                        enum mark_kind kind);
/* NULL if the result does not have it. */
const struct fact_record *session__fact(const struct session *session, u32 host, const char *name);
/* The reason in the NOTE_UNAVAILABLE about a topic, or NULL. */
const char *session__unavailable(const struct session *session, const char *topic);

/* Whether `monitor` recorded the host. */
bool session__is_monitored(const struct session *session, u32 host);
/* Whether any origin's stack was left to chance. */
bool session__has_sampled_stacks(const struct session *session);
/* Whether block requests were traced on any host. */
bool session__has_block_tracing(const struct session *session);

/* Every host's disks, numbered from 0. A refresh only adds to them. */
size_t session__disk_count(const struct session *session);
const struct disk_record *session__disk_at(const struct session *session, size_t number);
/* The recorded remote mount that holds a file, or NULL. Accepts a NULL file. */
const struct disk_record *session__mount_of(const struct session *session,
                                            const struct file_record *file);
/* The number of the disk with this id, or with this kernel name; -1 if there is none. */
long session__disk_number(const struct session *session, u64 id);
long session__disk_named(const struct session *session, u32 host, const char *name, size_t length);

/* NULL for 0, and for an id whose definition is missing. Any thread may call these. */
const struct task_record *session__task(const struct session *session, u64 id);
const struct file_record *session__file(const struct session *session, u64 id);
const struct frame_record *session__frame(const struct session *session, u64 id);
const struct stack *session__stack(const struct session *session, u64 id);
const struct disk_record *session__disk(const struct session *session, u64 id);
/* Never NULL: a missing origin is all unknown. */
const struct origin *session__origin(const struct session *session, u64 id);
/* A stored line of source text, or NULL. */
const char *session__source_line(struct session *session, const char *path, u32 line);

/* Of a file that a session gave: the user's name for it, or else its path. */
const char *file__name(const struct file_record *file);
/* Its parent, cut to the user's depth; "" if it has none. Equal texts are equal pointers. */
const char *file__directory(const struct file_record *file);

/* Whether a process chose this title to tell what it does, as in "postgres: checkpointer". */
bool title__is_role(const char *title);
/* Such a title, or else the process's name. Equal texts are equal pointers. */
const char *task__role(const struct task_record *task);
/* Which of two tasks stands for both: the later, unless only the earlier has a title. */
const struct task_record *task__later(const struct task_record *earlier,
                                      const struct task_record *later);

/* Why the origin has no user stack, in a few words; NULL if it has one. */
const char *origin__why_no_stack(const struct origin *origin);
bool origin__is_target(const struct origin *origin);

/* Whether its stack was left to chance, and not taken. */
static inline bool origin__is_unsampled(const struct origin *origin)
{
    return origin->sampling && !origin->stack;
}

/* The function's name, or else "module+0xoffset". It lasts as long as the frame's session. */
const char *frame__name(const struct frame_record *frame);
/* "native", "python" or "java"; "" for one that a later release recorded. */
const char *frame__language(const struct frame_record *frame);

/* The frame to blame. NULL for a stack that is NULL or empty. */
static inline const struct frame_record *stack__site(const struct stack *stack)
{
    return stack ? stack->site : NULL;
}

/* Why it does not reach the start of its thread; NULL if it does. */
const char *stack__why_cut(const struct stack *stack);

/* Returns 0 to go on, a positive number to stop, or -errno. */
typedef int (*session_visitor)(void *context, const void *record, u32 host);
/* Visits every record of a type, host by host, in the order written. */
int session__scan(struct session *session, const struct record_type *type, session_visitor visit,
                  void *context);
/* The same, but may skip chunks whose times all lie outside [from_ns, to_ns). */
int session__scan_between(struct session *session, const struct record_type *type, s64 from_ns,
                          s64 to_ns, session_visitor visit, void *context);

/*
 * What a subject keeps about each host for as long as the session. To add one, define `const struct
 * host_cache NAME_host_cache` and put NAME into HOST_CACHES.
 */
struct host_cache {
    size_t size;
    /* Called once the host's reader is open, and after each refresh. `cache` starts zeroed. */
    int (*update)(void *cache, struct reader *reader, u32 host);
    void (*free)(void *cache);
};

/* Ends with NULL. */
extern const struct host_cache *const host_cache_table[];

void *session__cache(struct session *session, u32 host, const struct host_cache *kind);
