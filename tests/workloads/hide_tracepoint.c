/*
 * Preloaded into platio, it leaves the tracepoint $HIDDEN_TRACEPOINT without any program, and
 * refuses to attach one to $REFUSED_TRACEPOINT.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int bpf_raw_tracepoint_open(const char *name, int program);

int bpf_raw_tracepoint_open(const char *name, int program)
{
    int (*attach)(const char *, int) = dlsym(RTLD_NEXT, __func__);
    const char *hidden = getenv("HIDDEN_TRACEPOINT"), *refused = getenv("REFUSED_TRACEPOINT");

    if (name && refused && !strcmp(name, refused)) {
        errno = EPERM;
        return -EPERM;
    }
    return name && hidden && !strcmp(name, hidden) ? dup(program) : attach(name, program);
}
