/* Prometheus's text format. */
#pragma once

#include "base/buffer.h"

/* Adds name="value", after a comma if need be. Any bytes become a short text of valid UTF-8. */
void metric__add_label(struct buffer *labels, const char *name, const char *value, size_t length);

/* The lines that open a metric. `name` lacks the prefix "platio_", here and below. */
void metric__begin(struct buffer *out, const char *name, const char *type, const char *help);

enum metric_unit {
    AS_COUNT,
    NS_AS_SECONDS,
};

/* Either list of labels may be "". */
void metric__add_sample(struct buffer *out, const char *name, const char *labels, const char *more,
                        enum metric_unit unit, u64 value);
