/* What has no completion: the end of any trace, and all of one that shows none. */
#include <stdint.h>

#include "formats/blktrace/assembly.h"
#include "result/writer.h"

/* By this, the request that was last seen to begin or to end at a sector is found. */
static u64 edge_key(struct blk_event event, u64 sector, bool is_end)
{
    event.sector = sector;
    return hash_add(blk_event__key(&event), is_end);
}

static u64 end_sector(const struct blk_event *event)
{
    return event->sector + event->bytes / SECTOR_BYTES;
}

/* The request that a bio which was never issued had merged with, or NO_IO. */
static u32 find_neighbour(struct assembly *assembly, const struct idmap *edges,
                          const struct blk_event *bio)
{
    bool unseen_merge = bio->action == BLK_QUEUE && shows(assembly, bio, 1 << BLK_GET_REQUEST) &&
                        !shows(assembly, bio, SHOWS_MERGES | SHOWS_REQUESTS);
    const u32 *before = idmap__find(edges, edge_key(*bio, bio->sector, true));
    const u32 *after = idmap__find(edges, edge_key(*bio, end_sector(bio), false));

    if (before && (unseen_merge || bio->action == BLK_BACK_MERGE))
        return *before;
    return after && (unseen_merge || bio->action == BLK_FRONT_MERGE) ? *after : NO_IO;
}

/* Returns the bio's request if that is a new one. */
static u32 join_request(struct assembly *assembly, struct idmap *edges, u32 bio)
{
    struct pending_io io = *io_at(assembly, bio);
    u32 number = io.event.bytes ? find_neighbour(assembly, edges, &io.event) : NO_IO;
    bool joins = number && io.event.bytes <= UINT32_MAX - io_at(assembly, number)->bytes;

    if (!joins)
        number = pending__new(&assembly->pending, (struct pending_io){io.event, .is_request = true,
                                                                      .start_seen = io.start_seen,
                                                                      .sector = io.event.sector});
    struct pending_io *request = io_at(assembly, number);

    if (joins) {
        idmap__remove(edges, edge_key(io.event, request->sector, false));
        idmap__remove(edges, edge_key(io.event, end_sector(&request->event), true));
    }
    request->event.sector = request->sector = MIN(request->sector, io.event.sector);
    request->event.bytes = request->bytes += io.event.bytes;
    io_at(assembly, bio)->next = request->bios;
    request->bios = bio;
    for (int is_end = 0; is_end < 2; is_end++) {
        u32 *edge = idmap__put(
            edges,
            edge_key(io.event, is_end ? end_sector(&request->event) : request->sector, is_end));

        if (edge)
            *edge = number;
        else
            assembly->pending.err = fail_memory();
    }
    return joins ? NO_IO : number;
}

/* Whether a bio that is left over is part of a request that was written. */
static bool was_served(struct assembly *assembly, const struct pending_io *bio)
{
    struct disk_state *disk = &assembly->disks[bio->event.disk];

    if (is_empty_write(&bio->event)) {
        disk->empty_writes += bio->flushed || !shows(assembly, &bio->event, SHOWS_REQUESTS);
        return bio->flushed;
    }
    if (blk_event__op(&bio->event) != OP_DISCARD || bio->event.action != BLK_QUEUE ||
        bio->event.bytes > disk->unclaimed_discard_bytes)
        return false;
    disk->unclaimed_discard_bytes -= bio->event.bytes;
    return true;
}

/* How long an unfinished request took is unknown if its completion could have been missed. */
static u16 unfinished_flags(const struct assembly *assembly, const struct pending_io *request)
{
    if (!shows(assembly, &request->event, 1 << BLK_COMPLETE))
        return REQUEST_BAD_TIME;
    if (assembly->trace->lost_events || request->stage == STAGE_PARKED)
        return REQUEST_UNFINISHED | REQUEST_BAD_TIME;
    return !request->issue_seen && shows(assembly, &request->event, 1 << BLK_ISSUE)
               ? REQUEST_UNFINISHED | REQUEST_NOT_ISSUED
               : REQUEST_UNFINISHED;
}

void assembly__write_unfinished(struct assembly *assembly, u64 end_ns)
{
    struct idmap edges = IDMAP(u32);
    io_numbers left = {0};

    pending__take_all(&assembly->pending, &left);
    vec_each(number, &left) {
        const struct pending_io *io = io_at(assembly, *number);

        if (!io->is_request && !assembly->pending.err)
            *number = was_served(assembly, io) ? NO_IO : join_request(assembly, &edges, *number);
    }
    vec_each(number, &left) {
        if (*number && !assembly->pending.err)
            request_writer__add(&assembly->out, &assembly->pending, *number, end_ns,
                                unfinished_flags(assembly, io_at(assembly, *number)));
    }
    for (size_t i = 0; i < assembly->trace->disks.count; i++) {
        if (assembly->disks[i].empty_writes)
            writer__add(
                assembly->out.writer, &unrecorded_type,
                &(struct unrecorded_record){(s64)end_ns, assembly->out.disk_ids[i], OP_WRITE,
                                            .empty_writes = assembly->disks[i].empty_writes});
    }
    vec_free(&left);
    idmap__free(&edges);
}
