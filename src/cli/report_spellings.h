/* VTune's spellings for `platio report`, put into platio's. */
#pragma once

#include "base/buffer.h"
#include "cli/input.h"
#include "cli/row_terms.h"

struct report_spellings {
    struct buffer sort, group_by;
    struct row_terms terms;
    struct row_term source_object; /* it has no value unless one was given */
    bool loops, warned_of_search, warned_of_finalization;
};

int report_spellings__add_sort(struct report_spellings *spellings, const char *list,
                               const char *sign);
int report_spellings__add_filter(struct report_spellings *spellings, const char *term);
int report_spellings__set_source_object(struct report_spellings *spellings, const char *term);
int report_spellings__set_loop_mode(struct report_spellings *spellings, const char *mode);
void report_spellings__ignore_search(struct report_spellings *spellings);
void report_spellings__ignore_finalization(struct report_spellings *spellings);

/* After parsing: finds the view, which is NULL for the summary, and completes the query. */
int report_spellings__apply(struct report_spellings *spellings, const char *view_name,
                            struct input *input, const struct view **view);
void report_spellings__free(struct report_spellings *spellings);
