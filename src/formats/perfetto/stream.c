#include "formats/perfetto/stream.h"

#include "formats/exporting.h"
#include "formats/proto.h"

/* clang-format off */
enum { TRACE_PACKET = 1 };
enum { PACKET_TIME = 8, PACKET_SEQUENCE = 10, PACKET_EVENT, PACKET_INTERNED, PACKET_FLAGS,
       PACKET_TRACK = 60 };
enum { STATE_CLEARED = 1, STATE_NEEDED = 2 };
enum { TRACK_ID = 1, TRACK_NAME, TRACK_PROCESS, TRACK_THREAD, TRACK_PARENT, TRACK_COUNTER = 8 };
enum { TASK_PID = 1, TASK_TID, THREAD_NAME = 5, PROCESS_NAME };
enum { COUNTER_UNIT = 6 };
enum { EVENT_ANNOTATION = 4, EVENT_TYPE = 9, EVENT_NAME_ID, EVENT_TRACK, EVENT_REAL = 44,
       EVENT_FLOW = 47, EVENT_FLOW_END, EVENT_STACK_ID = 56 };
enum { ANNOTATION_KEY_ID = 1, ANNOTATION_NUMBER = 4, ANNOTATION_TEXT = 6 };
enum { DATA_NAME = 2, DATA_KEY, DATA_FUNCTION = 5, DATA_FRAME, DATA_STACK, DATA_BUILD_ID = 16,
       DATA_MODULE_PATH, DATA_SOURCE, DATA_MAPPING };
enum { ENTRY_ID = 1, ENTRY_TEXT };
enum { MAPPING_BUILD_ID = 2, MAPPING_PATH = 7 };
enum { FRAME_FUNCTION = 2, FRAME_MAPPING, FRAME_ADDRESS, FRAME_SOURCE, FRAME_LINE };
enum { STACK_FRAME = 2 };
/* clang-format on */

#define NO_BUILD_ID 1

static size_t begin_packet(struct perfetto *perfetto)
{
    size_t start = proto__begin(&perfetto->out, TRACE_PACKET);

    proto__number(&perfetto->out, PACKET_SEQUENCE, 1);
    return start;
}

static void add_entry(struct buffer *data, u32 field, u64 id, const char *text)
{
    size_t start = proto__begin(data, field);

    proto__number(data, ENTRY_ID, id);
    proto__text(data, ENTRY_TEXT, text);
    proto__end(data, start);
}

void perfetto__open(struct perfetto *perfetto, const struct export_job *job)
{
    *perfetto = (struct perfetto){job};
    size_t packet = begin_packet(perfetto);

    proto__number(&perfetto->out, PACKET_FLAGS, STATE_CLEARED);
    proto__end(&perfetto->out, packet);
    add_entry(&perfetto->interned, DATA_BUILD_ID, NO_BUILD_ID, "");
}

int perfetto__flush(struct perfetto *perfetto)
{
    if (!perfetto->err && (perfetto->event.err || perfetto->interned.err))
        perfetto->err = fail_memory();
    if (!perfetto->err)
        perfetto->err = buffer__flush(&perfetto->out, perfetto->job->stream);
    return perfetto->err;
}

void perfetto__free(struct perfetto *perfetto)
{
    buffer__free(&perfetto->out);
    buffer__free(&perfetto->event);
    buffer__free(&perfetto->interned);
    for (size_t kind = 0; kind < INTERNED_KINDS; kind++)
        pool__free(&perfetto->known[kind]);
}

/* Where a track's packet and its descriptor begin. */
struct open_track {
    size_t packet, descriptor;
};

static struct open_track begin_track(struct perfetto *perfetto)
{
    struct open_track track = {begin_packet(perfetto)};

    track.descriptor = proto__begin(&perfetto->out, PACKET_TRACK);
    proto__number(&perfetto->out, TRACK_ID, ++perfetto->tracks);
    return track;
}

static u64 end_track(struct perfetto *perfetto, struct open_track track)
{
    proto__end(&perfetto->out, track.descriptor);
    proto__end(&perfetto->out, track.packet);
    return perfetto->tracks;
}

u64 perfetto__track(struct perfetto *perfetto, u64 parent, const char *name, const char *unit)
{
    struct open_track track = begin_track(perfetto);
    struct buffer *out = &perfetto->out;

    proto__text(out, TRACK_NAME, name);
    if (parent)
        proto__number(out, TRACK_PARENT, parent);
    if (unit) {
        size_t counter = proto__begin(out, TRACK_COUNTER);

        if (*unit)
            proto__text(out, COUNTER_UNIT, unit);
        proto__end(out, counter);
    }
    return end_track(perfetto, track);
}

static u64 describe_task(struct perfetto *perfetto, u32 field, u32 pid, u32 tid, const char *name)
{
    struct open_track track = begin_track(perfetto);
    struct buffer *out = &perfetto->out;
    size_t task = proto__begin(out, field);

    proto__number(out, TASK_PID, pid);
    if (field == TRACK_THREAD)
        proto__number(out, TASK_TID, tid);
    proto__text(out, field == TRACK_THREAD ? THREAD_NAME : PROCESS_NAME, name);
    proto__end(out, task);
    return end_track(perfetto, track);
}

u64 perfetto__process(struct perfetto *perfetto, u32 pid, const char *name)
{
    return describe_task(perfetto, TRACK_PROCESS, pid, 0, name);
}

u64 perfetto__thread(struct perfetto *perfetto, u32 pid, u32 tid, const char *name)
{
    return describe_task(perfetto, TRACK_THREAD, pid, tid, name);
}

u64 perfetto__lane(struct perfetto *perfetto, struct lanes *lanes, s64 begin_ns, s64 end_ns)
{
    vec_each(lane, &lanes->list) {
        if (lane->free_ns < begin_ns) {
            lane->free_ns = end_ns;
            return lane->track;
        }
    }
    struct lane lane = {perfetto__track(perfetto, lanes->parent, lanes->name, NULL), end_ns};

    if (vec_push(&lanes->list, lane))
        perfetto->err = -ENOMEM;
    return lane.track;
}

/* Sets the id, which counts from 1. Returns whether it has yet to be defined. */
static bool intern(struct perfetto *perfetto, enum interned_kind kind, const void *key, size_t size,
                   u64 *id)
{
    size_t known = pool__count(&perfetto->known[kind]);
    long number = pool__add(&perfetto->known[kind], key, size);

    if (number < 0)
        perfetto->err = fail_memory();
    *id = number + 1;
    return (size_t)number == known;
}

static u64 text_id(struct perfetto *perfetto, enum interned_kind kind, u32 field, const char *text)
{
    u64 id;

    if (intern(perfetto, kind, text, strlen(text), &id))
        add_entry(&perfetto->interned, field, id, text);
    return id;
}

static u64 mapping_id(struct perfetto *perfetto, const char *module)
{
    struct buffer *data = &perfetto->interned;
    u64 id;

    if (!intern(perfetto, INTERNED_MODULE, module, strlen(module), &id))
        return id;
    /* A path is a list of parts, and the reader puts a slash before each. */
    add_entry(data, DATA_MODULE_PATH, id, *module ? module + (*module == '/') : "unknown");
    size_t start = proto__begin(data, DATA_MAPPING);

    proto__number(data, ENTRY_ID, id);
    proto__number(data, MAPPING_BUILD_ID, NO_BUILD_ID);
    proto__number(data, MAPPING_PATH, id);
    proto__end(data, start);
    return id;
}

static u64 frame_id(struct perfetto *perfetto, const struct frame_record *frame)
{
    struct buffer *data = &perfetto->interned;
    u64 id;

    if (!intern(perfetto, INTERNED_FRAME, &(uintptr_t){(uintptr_t)frame}, sizeof(uintptr_t), &id))
        return id;
    u64 function = text_id(perfetto, INTERNED_FUNCTION, DATA_FUNCTION, frame__name(frame));
    u64 source =
        *frame->source ? text_id(perfetto, INTERNED_SOURCE, DATA_SOURCE, frame->source) : 0;
    u64 mapping = mapping_id(perfetto, frame->module);
    size_t start = proto__begin(data, DATA_FRAME);

    proto__number(data, ENTRY_ID, id);
    proto__number(data, FRAME_FUNCTION, function);
    proto__number(data, FRAME_MAPPING, mapping);
    proto__number(data, FRAME_ADDRESS, frame->address);
    if (source) {
        proto__number(data, FRAME_SOURCE, source);
        proto__number(data, FRAME_LINE, frame->line);
    }
    proto__end(data, start);
    return id;
}

void perfetto__stack(struct perfetto *perfetto, const struct stack *stack)
{
    struct buffer *data = &perfetto->interned;
    u64 id;

    if (!stack || !stack->depth)
        return;
    if (intern(perfetto, INTERNED_STACK, &(uintptr_t){(uintptr_t)stack}, sizeof(uintptr_t), &id)) {
        /* Frames cannot be defined in the midst of their stack. */
        for (size_t i = 0; i < stack->depth; i++)
            frame_id(perfetto, stack->frames[i]);
        size_t start = proto__begin(data, DATA_STACK);

        proto__number(data, ENTRY_ID, id);
        for (size_t i = stack->depth; i--;)
            proto__number(data, STACK_FRAME, frame_id(perfetto, stack->frames[i]));
        proto__end(data, start);
    }
    proto__number(&perfetto->event, EVENT_STACK_ID, id);
}

void perfetto__name(struct perfetto *perfetto, const char *name)
{
    proto__number(&perfetto->event, EVENT_NAME_ID,
                  text_id(perfetto, INTERNED_NAME, DATA_NAME, name));
}

static size_t begin_annotation(struct perfetto *perfetto, const char *key)
{
    size_t start = proto__begin(&perfetto->event, EVENT_ANNOTATION);

    proto__number(&perfetto->event, ANNOTATION_KEY_ID,
                  text_id(perfetto, INTERNED_KEY, DATA_KEY, key));
    return start;
}

void perfetto__text(struct perfetto *perfetto, const char *key, const char *text)
{
    if (!text || !*text)
        return;
    size_t start = begin_annotation(perfetto, key);

    proto__text(&perfetto->event, ANNOTATION_TEXT, text);
    proto__end(&perfetto->event, start);
}

void perfetto__number(struct perfetto *perfetto, const char *key, s64 number)
{
    size_t start = begin_annotation(perfetto, key);

    proto__number(&perfetto->event, ANNOTATION_NUMBER, number);
    proto__end(&perfetto->event, start);
}

void perfetto__flow(struct perfetto *perfetto, u64 id, bool ends)
{
    proto__fixed64(&perfetto->event, ends ? EVENT_FLOW_END : EVENT_FLOW, id);
}

void perfetto__value(struct perfetto *perfetto, double value)
{
    proto__double(&perfetto->event, EVENT_REAL, value);
}

static void move_into(struct buffer *out, u32 field, struct buffer *message)
{
    size_t start = proto__begin(out, field);

    buffer__add(out, buffer__text(message), message->size);
    proto__end(out, start);
    buffer__reset(message);
}

void perfetto__send(struct perfetto *perfetto, enum event_type type, u64 track, s64 time_ns)
{
    struct buffer *out = &perfetto->out;
    size_t packet = begin_packet(perfetto);

    proto__number(out, PACKET_TIME, export_job__clock(perfetto->job, time_ns));
    proto__number(out, PACKET_FLAGS, STATE_NEEDED);
    if (perfetto->interned.size)
        move_into(out, PACKET_INTERNED, &perfetto->interned);
    proto__number(&perfetto->event, EVENT_TYPE, type);
    proto__number(&perfetto->event, EVENT_TRACK, track);
    move_into(out, PACKET_EVENT, &perfetto->event);
    proto__end(out, packet);
}
