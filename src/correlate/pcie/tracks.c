/* The tracks of PCIe and DRAM traffic. */
#include "query/tracks.h"
#include "correlate/pcie/derived.h"

struct meter_tracks {
    struct track *of_metric[METRIC_COUNT];
};

struct track_builder {
    struct traffic traffic;
    struct tracks *tracks;
    struct meter_tracks *drawn; /* for each meter */
};

static int draw_sample(void *context, const void *record, u32 host)
{
    const struct traffic_record *sample = record;
    struct track_builder *builder = context;
    const struct meter_total *meter = traffic__meter(&builder->traffic, sample->meter);
    struct span span = span__of(sample->time_ns, sample->duration_ns);

    if (!meter || sample->metric >= METRIC_COUNT || !sample->coverage ||
        meter_total__is_vacant(meter))
        return 0;
    struct track **track =
        &builder->drawn[meter - builder->traffic.meters.items].of_metric[sample->metric];

    if (!*track)
        *track = tracks__get(builder->tracks, host, "B/s", "%s_%s:%s",
                             sample->metric < METRIC_MEMORY_READ ? "pcie" : "memory",
                             metric_names[sample->metric], meter_total__label(meter).text);
    if (!*track)
        return -ENOMEM;
    tracks__add_amount(builder->tracks, *track, span.begin_ns, span.end_ns, (double)sample->bytes);
    return 0;
}

static int fill(struct session *session, const struct filter *filter, struct tracks *tracks)
{
    struct track_builder builder = {.tracks = tracks};
    int err = traffic__open(&builder.traffic, session, filter) ?: traffic__sum(&builder.traffic);

    if (!err && !(builder.drawn = calloc(builder.traffic.meters.count + 1, sizeof(*builder.drawn))))
        err = fail_memory();
    if (!err)
        err = spans__scan(session, &traffic_type, filter, draw_sample, &builder);
    if (!err)
        err = derived__draw(&builder.traffic, tracks);
    free(builder.drawn);
    traffic__free(&builder.traffic);
    return err;
}

const struct track_source bandwidth_track_source = {TRACKS_DERIVED, fill};
