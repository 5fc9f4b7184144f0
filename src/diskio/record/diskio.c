/* The collector of block requests. */
#include "base/clock.h"
#include "base/log.h"
#include "diskio/record/disk_set.h"
#include "diskio/record/flush.h"
#include "diskio/record/fuller_hooks.h"
#include "diskio/record/holders.h"
#include "diskio/record/hooks.h"
#include "diskio/record/inflight.h"
#include "diskio/record/recorder.h"
#include "diskio/record/remote/remote.h"
#include "diskio/record/stuck_io.h"
#include "diskio/record/swap.h"
#include "probe/probe.h"
#include "probe/trigger.h"
#include "result/held_ids.h"
#include "result/records/core.h"
#include "result/writer.h"

#include "diskio/record/diskio.skel.h"

/* How long requests in flight at the end are waited for. */
#define GRACE_NS NS_PER_S
/* From this age, a look checks that I/O really is in flight. */
#define CHECKED_AGE_NS (100 * NS_PER_MS)

struct diskio {
    struct collector_env *env;
    struct diskio_bpf *bpf;
    struct fuller_hooks fuller;
    struct inflight inflight;
    struct disk_set disks;
    struct recorder recorder;
    struct stuck_io stuck;
    struct dirty_data dirty;
    struct holders holders;
    struct flush *flush;
    struct remote *remote;
    struct idmap swap_areas; /* file ids by volume */
    s64 last_tick_ns, last_second_ns, look_ns;
    s64 over_ns;     /* when the run and its flush were over; 0 before */
    s64 detached_ns; /* 0 while the hooks run */
    bool recording, flush_begun;
};

static bool wanted(const struct collect_options *options)
{
    return options->block_tracing;
}

static void take_origin(void *context, const void *bytes, size_t size)
{
    struct diskio *diskio = context;
    const struct origin_event *event = bytes;
    struct origin_record origin = origin_record__unpack(event->record);
    u64 *area = origin.cause == CAUSE_SWAP ? idmap__put(&diskio->swap_areas, event->volume) : NULL;

    if (area)
        origin.file = *area = *area ? *area : swap__define_area(diskio->env->writer, event->volume);
    dirty_data__take(&diskio->dirty, event, size);
    holders__want(&diskio->holders, event);
    writer__add(diskio->env->writer, &origin_type, &origin);
}

static void take_request(void *context, const void *event, size_t size)
{
    struct diskio *diskio = context;

    short_path__note(&diskio->fuller.path, event);
    recorder__take(&diskio->recorder, event, size);
}

static void close_diskio(void *self)
{
    struct diskio *diskio = self;

    fuller_hooks__detach(&diskio->fuller);
    remote__close(diskio->remote);
    flush__free(diskio->flush);
    dirty_data__free(&diskio->dirty);
    holders__free(&diskio->holders);
    recorder__free(&diskio->recorder);
    stuck_io__free(&diskio->stuck);
    disk_set__free(&diskio->disks);
    idmap__free(&diskio->swap_areas);
    inflight__free(&diskio->inflight);
    if (diskio->bpf)
        probe__finish_load(diskio->env->probe, diskio->bpf->obj);
    diskio_bpf__destroy(diskio->bpf);
    free(diskio);
}

static void listen_to_probe(struct diskio *diskio, struct probe *probe)
{
    for (int kind = EVENT_ORIGIN_LIST; kind <= EVENT_STALL; kind++)
        probe__handle(probe, kind, recorder__take, &diskio->recorder);
    probe__handle(probe, EVENT_REQUEST, take_request, diskio);
    probe__handle(probe, EVENT_ORIGIN, take_origin, diskio);
    probe__handle(probe, EVENT_DIRTY_FORGOTTEN, dirty_data__take, &diskio->dirty);
    probe__handle(probe, EVENT_DISK_REPLACED, disk_set__forget_disk, &diskio->disks);
    if (diskio->env->options->flush)
        probe__watch_files(probe, flush__note_file, diskio->flush);
    probe__name_counter(probe, COUNTER_LOST_ORIGIN_LISTS, "lost_origin_lists");
    probe__name_counter(probe, COUNTER_LOST_FS_EVENTS, "lost_sync_events");
    probe__name_counter(probe, COUNTER_LOST_BIOS, "lost_bios");
    probe__name_counter(probe, COUNTER_LOST_COMPLETIONS, "lost_completions");
    probe__name_counter(probe, COUNTER_FORGOTTEN_FOLIOS, "forgotten_dirty_folios");
}

static void note_lacks(struct diskio *diskio)
{
    const struct diskio_bpf *bpf = diskio->bpf;

    if (!bpf_program__autoload(bpf->progs.on_uring_submit) &&
        !bpf_program__autoload(bpf->progs.on_uring_submit_sqe))
        record__note(diskio->env->writer, NOTE_INFO, "io_uring",
                     "this kernel does not show which call an io_uring worker serves");
    if (!bpf_program__autoload(bpf->progs.on_pause))
        record__note(diskio->env->writer, NOTE_UNAVAILABLE, "writer stalls",
                     "this kernel has no balance_dirty_pages tracepoint of a known form");
}

static int open_diskio(struct collector_env *env, void **self)
{
    struct diskio *diskio = calloc(1, sizeof(*diskio));

    if (!diskio)
        return fail_memory();
    diskio->env = env;
    diskio->swap_areas = IDMAP(u64);
    dirty_data__init(&diskio->dirty);
    recorder__init(&diskio->recorder, env->writer, disk_set__disk_id, &diskio->disks);
    diskio->recorder.trigger = env->trigger;
    diskio->flush = flush__new();
    int err = disk_set__init(&diskio->disks, env);

    if (!err && !diskio->flush)
        err = fail_memory();
    err = err ? err
              : hooks__open(diskio->disks.wanted.count > 0, env->options->folio_table_bytes,
                            &diskio->bpf);
    err = err ? err : probe__begin_load(env->probe, diskio->bpf->obj);
    err = err ? err : remote__open(env, diskio->bpf, &diskio->disks.wanted, &diskio->remote);
    diskio->disks.remote = diskio->recorder.remote = diskio->remote;
    if (err) {
        close_diskio(diskio);
        return err;
    }
    inflight__init(&diskio->inflight, diskio->bpf);
    listen_to_probe(diskio, env->probe);
    *self = diskio;
    return 0;
}

static void count_early_requests(struct diskio *diskio)
{
    disk_counts busy = {0};

    if (diskstats__read_busy(&busy))
        record__note(diskio->env->writer, NOTE_UNAVAILABLE, "stalls from before collection", "%s",
                     error__text());
    stuck_io__init(&diskio->stuck, &busy, clock__now());
    vec_free(&busy);
}

static int start(void *self)
{
    struct diskio *diskio = self;
    struct probe *probe = diskio->env->probe;
    int err =
        probe__finish_load(probe, diskio->bpf->obj) ?: disk_set__bind(&diskio->disks, diskio->bpf);

    if (err)
        return err;
    note_lacks(diskio);
    count_early_requests(diskio);
    remote__start(diskio->remote);
    return hooks__attach(probe, diskio->bpf)
               ?: fuller_hooks__start(&diskio->fuller, diskio->env, diskio->bpf);
}

static void set_recording(void *self, bool on)
{
    ((struct diskio *)self)->recording = on;
}

/* The rings were drained after the last tick, so nothing from before it is still to come. */
static void tick(void *self, s64 now_ns)
{
    struct diskio *diskio = self;

    recorder__settle(&diskio->recorder, diskio->last_tick_ns);
    diskio->last_tick_ns = now_ns;
    holders__tick(&diskio->holders, diskio->env->writer, now_ns);
    if (!diskio->detached_ns) {
        fuller_hooks__tick(&diskio->fuller, now_ns);
        remote__tick(diskio->remote, now_ns);
    }
    if (now_ns - diskio->last_second_ns >= UNRECORDED_INTERVAL_NS) {
        disk_set__write_unrecorded(&diskio->disks);
        fuller_hooks__write_tally(&diskio->fuller);
        diskio->last_second_ns = now_ns;
    }
}

/* In the order in which an id travels, so that none slips from a later place to an earlier one. */
static void hold(void *self, struct held_ids *held)
{
    struct diskio *diskio = self;
    const u64 *area;

    dirty_data__hold(&diskio->dirty, diskio->bpf, diskio->env->probe, held);
    inflight__hold(&diskio->inflight, held);
    probe__drain(diskio->env->probe);
    recorder__hold(&diskio->recorder, held);
    holders__hold(&diskio->holders, held);
    idmap_each(area, &diskio->swap_areas)
        held_ids__add(held, *area);
}

static void write_stuck(void *self, const struct io *io, u8 flags, s64 waited_ns)
{
    struct diskio *diskio = self;

    if (diskio->recording)
        recorder__stuck(&diskio->recorder, io, diskio->look_ns, flags, waited_ns);
}

static void write_early(void *self, const struct disk_count *disk, u64 count, s64 since_ns)
{
    struct diskio *diskio = self;
    s64 age_ns = diskio->look_ns - since_ns;
    struct stuck_record stuck = {
        .time_ns = diskio->look_ns,
        .age_ns = age_ns,
        .kind = STUCK_REQUEST,
        .flags = STUCK_AT_LEAST | STUCK_NO_DETAIL,
        .count = count,
        .disk = disk_set__named_disk_id(&diskio->disks, disk->device, disk->name.text),
    };

    if (!diskio->recording || !stuck.disk)
        return;
    writer__add(diskio->env->writer, &stuck_type, &stuck);
    trigger__offer_stuck(diskio->env->trigger, &stuck, age_ns);
}

static void look(void *self, s64 now_ns, bool all)
{
    struct diskio *diskio = self;
    s64 stuck_ns = trigger__stuck_ns(diskio->env->trigger);
    disk_counts before = {0}, busy = {0};
    io_list ios = {0};

    remote__reap(diskio->remote, &diskio->inflight.table, now_ns - MIN(stuck_ns, CHECKED_AGE_NS));
    if (diskio->stuck.has_early)
        diskstats__read_busy(&before);
    if (!inflight__look(&diskio->inflight, now_ns - MIN(stuck_ns, CHECKED_AGE_NS), &ios)) {
        /* Without the counts, only requests are believed. */
        if (stuck_io__needs_counts(&diskio->stuck, &ios))
            diskstats__read_busy(&busy);
        diskio->look_ns = now_ns;
        stuck_io__look(&diskio->stuck, &(struct io_look){now_ns, stuck_ns, &ios, &before, &busy,
                                                         all, write_stuck, write_early, diskio});
    }
    vec_free(&before);
    vec_free(&busy);
    vec_free(&ios);
}

static void detach(struct diskio *diskio)
{
    if (diskio->detached_ns)
        return;
    diskio->bpf->bss->frozen = true;
    remote__detach(diskio->remote);
    probe__detach(diskio->env->probe, diskio->bpf->obj);
    fuller_hooks__detach(&diskio->fuller);
    diskio->detached_ns = clock__now();
    if (!diskio->over_ns)
        diskio->over_ns = diskio->detached_ns;
}

static void begin_flush(struct diskio *diskio)
{
    probe__drain(diskio->env->probe);
    flush__begin(diskio->flush, &diskio->dirty, diskio->bpf);
    diskio->flush_begun = true;
}

static bool has_io_in_flight(struct diskio *diskio)
{
    io_list ios = {0};
    bool any = false;

    inflight__list(&diskio->inflight, diskio->over_ns, &ios);
    vec_each(io, &ios) {
        /* A server may be silent for good, or hold a request for a lock. */
        bool given_up =
            io->flags & REQUEST_REMOTE && diskio->over_ns - (s64)io__begin_ns(io) > STUCK_NS;

        any |= !given_up && disk_set__disk_id(&diskio->disks, io->device) != 0;
    }
    vec_free(&ios);
    return any;
}

/* The hooks go while recording is still on, so each request is either recorded or in a table. */
static bool settling(void *self, UNUSED s64 waited_ns)
{
    struct diskio *diskio = self;

    if (diskio->env->options->flush && !diskio->flush_begun)
        begin_flush(diskio);
    if (flush__busy(diskio->flush)) {
        log__progress("writing out the target's dirty files");
        return true;
    }
    if (!diskio->over_ns)
        diskio->over_ns = clock__now();
    if (diskio->detached_ns)
        return false;
    inflight__reap(&diskio->inflight, diskio->over_ns);
    remote__reap(diskio->remote, &diskio->inflight.table, diskio->over_ns);
    if (clock__now() - diskio->over_ns < GRACE_NS && has_io_in_flight(diskio))
        return true;
    detach(diskio);
    return false;
}

static void write_leftovers(struct diskio *diskio)
{
    io_list ios = {0};

    if (inflight__list(&diskio->inflight, diskio->over_ns, &ios))
        record__note(diskio->env->writer, NOTE_UNAVAILABLE, "unfinished I/O", "%s", error__text());
    recorder__leftovers(&diskio->recorder, ios.items, ios.count, diskio->detached_ns);
    vec_free(&ios);
}

static void write_dirty(struct diskio *diskio)
{
    struct writer *writer = diskio->env->writer;
    dirty_list list = {0};

    if (dirty_data__list(&diskio->dirty, diskio->bpf, &list)) {
        record__note(writer, NOTE_UNAVAILABLE, "dirty data", "there was no memory to list it");
        writer__add(writer, &dirty_type, &(struct dirty_record){.at_least = true});
    }
    vec_each(dirty, &list)
        writer__add(writer, &dirty_type,
                    &(struct dirty_record){dirty->origin, dirty->bytes, dirty->at_least});
    vec_free(&list);
}

static void stop(void *self)
{
    struct diskio *diskio = self;

    detach(diskio);
    recorder__settle(&diskio->recorder, diskio->detached_ns + NS_PER_S);
    write_leftovers(diskio);
    write_dirty(diskio);
    flush__report(diskio->flush, diskio->env->writer);
    if (diskio->bpf->bss->io_thread_had_no_caller)
        record__note(diskio->env->writer, NOTE_UNAVAILABLE, "some io_uring stacks",
                     "a polling or worker thread has no user stack; process and file are kept");
    disk_set__write_unrecorded(&diskio->disks);
    fuller_hooks__write_tally(&diskio->fuller);
    remote__stop(diskio->remote);
    record__tally(diskio->env->writer, "forgotten_origin_lists", diskio->recorder.lists.missing);
    record__tally(diskio->env->writer, "lost_for_want_of_memory", diskio->recorder.dropped);
}

static void check_feature(struct checklist *list, const char *name, const char *tracepoint,
                          const char *older, const char *fix)
{
    const char *found = probe__tracepoint_arguments(tracepoint) >= 0       ? tracepoint
                        : older && probe__tracepoint_arguments(older) == 2 ? older
                                                                           : NULL;

    list->add(list, name, found, found ? found : "its tracepoint is missing", found ? NULL : fix);
}

static void check(struct checklist *list)
{
    bool traceable = !probe__check_tracepoints();

    list->add(list, "block requests", traceable, traceable ? "block tracepoints" : error__text(),
              traceable ? NULL : "boot a distribution kernel of version 5.10 or later");
    check_feature(list, "writeback origins", "writeback_dirty_folio", "writeback_dirty_page",
                  "boot a kernel built with CONFIG_EVENT_TRACING");
    check_feature(list, "io_uring origins", "io_uring_submit_req", "io_uring_submit_sqe",
                  "boot Linux 6.0 or later, built with CONFIG_IO_URING");
    check_feature(list, "throttled AIO origins", "iomap_dio_rw_begin", NULL,
                  "boot Linux 6.4 or later");
    remote__check(list);
}

const struct collector diskio_collector = {
    .name = "block requests",
    .bpf = BPF_NEEDED,
    .essential = wanted,
    .wanted = wanted,
    .open = open_diskio,
    .start = start,
    .set_recording = set_recording,
    .tick = tick,
    .find_stuck = look,
    .hold = hold,
    .settling = settling,
    .stop = stop,
    .close = close_diskio,
    .check = check,
};
