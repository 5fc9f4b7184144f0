#pragma once

#include "ui/tui/canvas.h"

/* The keys of `platio view`. */
void help__add_keys(struct canvas *canvas, int width);
