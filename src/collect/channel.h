/*
 * Messages between platio processes of one user on one host. The sockets have abstract names, so
 * they work whatever the result's path and file system, and nothing stays behind after a crash.
 * Anyone can reach such a name, so each end checks who the other is.
 */
#pragma once

#include <sys/types.h>

#include "base/types.h"

#define MESSAGE_TEXT_BYTES 1024

struct message {
    u32 kind; /* 0 in a reply */
    s32 numbers[2];
    char text[MESSAGE_TEXT_BYTES];
};

/* Returns a socket that does not block, or -EADDRINUSE if the name is taken. */
int channel__listen(u64 name);
/*
 * The next waiting connection of root, this process's user or `owner`, or -1. Any other is
 * dropped. `pid` may be NULL.
 */
int channel__accept(int listener, uid_t owner, pid_t *pid);
/* Returns a socket, -ECONNREFUSED if nobody listens, or -EPERM if another user does. */
int channel__connect(u64 name, uid_t owner);

int channel__send(int fd, const struct message *message);
/* A reply holds 0 or -errno, and a text. */
void channel__reply(int fd, int err, const char *text);
/* 1 for a message, 0 if none came in time, -EPIPE once the other end is gone. -1 ms is forever. */
int channel__receive(int fd, struct message *message, int wait_ms);
