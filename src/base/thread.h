#pragma once

#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "base/error.h"

/* Starts a thread that leaves every signal to the main one. */
static inline int thread__start(pthread_t *thread, const char *name, void *(*run)(void *),
                                void *context)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int err = pthread_create(thread, NULL, run, context);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (err)
        return fail(-err, "cannot start a thread: %s", strerror(err));
    pthread_setname_np(*thread, name);
    return 0;
}
