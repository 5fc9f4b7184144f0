/*
 * Other tools' formats. To add one, define `const struct exporter NAME_exporter` or `const struct
 * importer NAME_importer`, and put NAME into EXPORTERS or IMPORTERS in its Makemodule.am.
 */
#pragma once

#include <stdio.h>

#include "query/view.h"

struct interval;
struct writer;

struct export_job {
    struct query query;
    const char *view;   /* --view, for formats that can hold any view; or NULL */
    const char *metric; /* --metric, for profiles; or NULL */
    const char *path;   /* of the output, for its ending; NULL for standard output */
    FILE *stream;
    const struct interval *interval; /* where `monitor` writes as it goes; or NULL */
};

enum export_option {
    TAKES_METRIC = 1 << 0,
    TAKES_INTERVAL = 1 << 1,
    TAKES_VIEW = 1 << 2,
    TAKES_LIMIT = 1 << 3,
    TAKES_COLUMNS = 1 << 4, /* with --group-by and --sort */
};

struct exporter {
    const char *name, *help;
    bool binary;        /* not for a terminal */
    bool writes_folder; /* it gets that as `path`, and no stream */
    u32 takes;          /* enum export_option values; the other options are refused */
    /* Optional: refuses wrong values of those options, before any result is opened. */
    int (*check)(const struct export_job *job);
    int (*run)(const struct export_job *job);
};

struct import_job {
    const char *const *paths; /* all of the files that this importer recognised */
    size_t path_count;
    struct session *session; /* the result that is added to; NULL for a new one */
    struct writer *writer;   /* for a new result, the importer calls writer__begin */
    char decimal_mark;       /* --decimal-mark: '.' or ','; or 0 */
};

struct importer {
    const char *name, *help;
    bool makes_result; /* else it adds to an existing one */
    /* Judges a file by its first bytes. NULL for the importer that takes all other files. */
    bool (*recognise)(const u8 *head, size_t size);
    int (*run)(const struct import_job *job);
};

/* Each ends with NULL. */
extern const struct exporter *const exporter_table[];
extern const struct importer *const importer_table[];
