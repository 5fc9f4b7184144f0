#pragma once

#include "query/filter.h"

/* The filters of the command line, typed on the screen: `narrow` of struct browser_settings. */
int cli__narrow(struct session *session, struct filter *filter, const char *term);
