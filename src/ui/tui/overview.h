/* The summary, with histograms whose buckets can be chosen. */
#pragma once

#include "ui/tui/chart.h"

int overview__add(struct canvas *canvas, const struct query *query, int width,
                  bucket_list *buckets);
