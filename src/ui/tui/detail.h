/* All that is known of one row: its values, its stack, and the source around a frame. */
#pragma once

#include "ui/tui/canvas.h"

struct detail {
    struct session *session;
    const struct table *table;
    size_t row;
};

/* The row's user stack, or NULL. */
const struct stack *detail__stack(struct detail detail);
/* The position of the frame to blame. */
int detail__blamed_frame(struct detail detail);

/* The detail below the grid, with the source of the stack's frame at the position `frame`. */
void detail__draw(struct detail detail, int frame, struct area area);
/* The same in full: every column, and every frame with its source. */
void detail__add_whole(struct detail detail, struct canvas *canvas, int width);
