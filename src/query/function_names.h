/* Demangled names of functions, made fit to read and to match. */
#pragma once

#include "base/buffer.h"

/* Appends the name with "..." for each long list of template arguments or parameters. */
void function__shorten(struct buffer *out, const char *name);

struct bare_name {
    char text[256];
};

/*
 * The qualified name alone: "db::Table::get" for "int db::Table<K>::get(K) const", and "get" for
 * the compiler's copy "get.part.0". Anonymous namespaces are left out, and a long name is cut.
 */
struct bare_name function__bare(const char *name);
