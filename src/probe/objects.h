/* Loads and attaches BPF objects, and shares maps between them. Private to src/probe. */
#pragma once

#include <bpf/libbpf.h>
#include <pthread.h>

#include "base/vec.h"
#include "probe/shared.h"

struct writer;

struct shared_map {
    char name[64];
    int fd;
};

/* Holds descriptors of its own, so that it can outlive the object. */
struct attachment {
    const struct bpf_object *object;
    int link_fd; /* -1 if it is detached */
    int program_fd;
    char tally[64]; /* of its skipped runs */
    u64 misses;
};

/* An object that the verifier is checking on a thread of its own. */
struct background_load {
    struct bpf_object *object; /* NULL if there is none */
    pthread_t thread;
    bool running, done;
    int err;
    char message[1024];
};

struct objects {
    struct probe_config config; /* of the next object */
    VEC(struct shared_map) maps;
    VEC(struct attachment) attachments;
    struct background_load background;
    VEC(const char *) absent_modules; /* whose tracepoints some program wanted */
};

int objects__load(struct objects *objects, struct bpf_object *object);
int objects__begin_load(struct objects *objects, struct bpf_object *object);
void objects__await_load(struct objects *objects);
int objects__finish_load(struct objects *objects, struct bpf_object *object);
int objects__attach(struct objects *objects, struct bpf_object *object, const char *name);
/* Returns 1, or 0 if the program or the tracepoint is absent. With no `name` it has no tally. */
int objects__attach_to(struct objects *objects, struct bpf_object *object,
                       struct bpf_program *program, const char *tracepoint, u64 cookie,
                       const char *name);
int objects__tally_skips(struct objects *objects, struct bpf_object *object,
                         struct bpf_program *program, const char *name);
/* NULL detaches them all. */
void objects__detach(struct objects *objects, const struct bpf_object *object);
void objects__tally_misses(struct objects *objects, struct writer *writer);
/* Notes each of the absent modules that has been loaded since. */
void objects__note_late_modules(struct objects *objects, struct writer *writer);
/* Zeroes a shared array, if any object has it. */
void objects__clear(struct objects *objects, const char *name);
void objects__free(struct objects *objects);
