/*
 * The first code that runs in a process that platio attaches to. It runs from a plain mapping of
 * the library's file, before anything is relocated: so it can use no constant, variable or function
 * by name, only what platio put into the region.
 */
#include <dlfcn.h>
#include <pthread.h>

#include "dpdk/record/library/library.h"

void *platio_dpdk_load(void *region)
{
    struct load_request *load = &((struct region *)region)->load;
    void *(*find)(void *, const char *) = (void *)load->dlsym;
    void *(*open_library)(const char *, int) = find(RTLD_DEFAULT, load->names.dlopen);
    const char *(*last_error)(void) = find(RTLD_DEFAULT, load->names.dlerror);
    int (*close_fd)(int) = find(RTLD_DEFAULT, load->names.close);
    int (*detach)(pthread_t) = find(RTLD_DEFAULT, load->names.detach);
    int (*unmap)(void *, size_t) = find(RTLD_DEFAULT, load->names.munmap);
    /* An earlier collection may have left the library here. */
    void (*attach)(void *) = find(RTLD_DEFAULT, load->names.attach);
    void *library = attach ? NULL : open_library(load->path, RTLD_NOW | RTLD_GLOBAL);

    if (library)
        attach = find(library, load->names.attach);
    const volatile char *error = attach ? NULL : last_error();

    for (size_t i = 0; error && error[i] && i + 1 < sizeof(load->error); i++)
        load->error[i] = error[i];
    close_fd(load->library_fd);
    detach(load->thread);
    if (attach)
        attach(region);
    else
        PUBLISH(load->status, LOAD_FAILED);
    if (LOAD(load->status) != LOAD_DONE) /* no callback has seen it */
        unmap(region, sizeof(struct region));
    return NULL;
}
