/* The running kernel's types, and those of the modules that platio traces. Private to src/probe. */
#pragma once

#include "base/types.h"

struct btf;

/* The kernel's own types; NULL if it has no BTF. */
const struct btf *kernel_types__get(void);
/* Adds those of modules that were loaded since. */
void kernel_types__read_new_modules(void);
/* Frees them, until they are next needed. */
void kernel_types__forget(void);
/* As probe__has_type. */
bool kernel_types__has(const char *name);
/* As probe__tracepoint_arguments. */
int kernel_types__tracepoint_arguments(const char *name);
/* The module that has this tracepoint unless it is built in; or NULL. */
const char *kernel_types__module_of(const char *tracepoint);
/* False for one that is built in. */
bool kernel_types__is_loaded(const char *module);
/* As probe__enumerator. */
u32 kernel_types__enumerator(const char *module, const char *name);
/* Whether a tracepoint may exist though no type tells of it: before Linux 5.11, a module's. */
bool kernel_types__may_hide(const char *tracepoint);

/*
 * Writes a BTF file with just the kernel's types that `local` names. libbpf fits an object to that
 * in a thirtieth of the time that it takes with all of them, and without the CAP_SYS_ADMIN that it
 * needs to search modules.
 */
int kernel_types__write_subset(const struct btf *local, int fd);
