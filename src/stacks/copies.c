#include "stacks/copies.h"

void copies__add_page(struct copies *copies, const struct stack_event *event, const u64 *payload)
{
    struct copy *copy = idmap__put(&copies->by_sender, event->sender);

    if (!copy)
        return;
    /* The sender's last copy was finished, or given up when the ring filled. */
    if (copy->id != event->id)
        copy->pieces.count = copy->bytes.count = 0;
    copy->id = event->id;
    if (!vec_reserve(&copy->pieces, copy->pieces.count + 1) &&
        !vec_append(&copy->bytes, payload + 1, STACK_PAGE_BYTES))
        copy->pieces.items[copy->pieces.count++] =
            (struct stack_piece){payload[0], STACK_PAGE_BYTES};
}

const struct stack_piece *copies__take(struct copies *copies, const struct stack_event *event,
                                       size_t *count)
{
    struct copy *copy = idmap__find(&copies->by_sender, event->sender);

    *count = copy && copy->id == event->id ? copy->pieces.count : 0;
    for (size_t i = 0; i < *count; i++)
        copy->pieces.items[i].bytes = copy->bytes.items + i * STACK_PAGE_BYTES;
    return *count ? copy->pieces.items : NULL;
}

void copies__free(struct copies *copies)
{
    struct copy *copy;

    idmap_each(copy, &copies->by_sender) {
        vec_free(&copy->pieces);
        vec_free(&copy->bytes);
    }
    idmap__free(&copies->by_sender);
}
