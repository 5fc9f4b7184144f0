/*
 * Steering a running collection. While it runs, a file in its result names its channel. Only root
 * and the result's owner can read that file, and only they are answered.
 */
#pragma once

#include "base/vec.h"
#include "collect/channel.h"
#include "result/directory.h"

enum control_command {
    CONTROL_PAUSE = 1,
    CONTROL_RESUME,
    CONTROL_STOP,
    CONTROL_STATUS,
    CONTROL_MARK,
};

struct control;

/* Acts on a command, and writes the answer. Returns 0, or -errno with a message. */
typedef int (*control_handler)(void *context, enum control_command command, const char *text,
                               char answer[MESSAGE_TEXT_BYTES]);

/* Commands wait from now on, until control__serve is called. `dir` must outlive it. */
int control__open(const struct result_dir *dir, uid_t owner, struct control **control);
/* Does not block. Accepts NULL. */
void control__serve(struct control *control, control_handler handle, void *context);
/* It is ready when a client waits to be served; -1 for NULL. */
int control__listener(const struct control *control);
bool control__has_clients(const struct control *control);
/* Those who sent a stop are answered now, when the result is whole. Accepts NULL. */
void control__close(struct control *control);

/* The other side: sends a command to the collection that is writing `path`, and waits. */
int control__send(const char *path, enum control_command command, const char *text,
                  char answer[MESSAGE_TEXT_BYTES]);
