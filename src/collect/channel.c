#include "collect/channel.h"

#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/error.h"

/* Part of every name, so that versions whose messages differ never meet. */
#define PROTOCOL 1

static socklen_t make_address(u64 name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "platio-%d-%016llx",
                          PROTOCOL, name);

    return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

static bool is_trusted(int fd, uid_t owner, pid_t *pid)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
        return false;
    if (pid)
        *pid = peer.pid;
    return !peer.uid || peer.uid == owner || peer.uid == geteuid();
}

int channel__listen(u64 name)
{
    struct sockaddr_un address;
    socklen_t size = make_address(name, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0)
        return fail_errno("cannot make a socket");
    if (!bind(fd, (struct sockaddr *)&address, size) && !listen(fd, SOMAXCONN))
        return fd;
    int err = fail_errno("cannot listen on a socket");

    close(fd);
    return err;
}

int channel__accept(int listener, uid_t owner, pid_t *pid)
{
    /* An accept that finds nobody has made a socket all the same, at ten times the cost. */
    if (poll(&(struct pollfd){listener, POLLIN, 0}, 1, 0) <= 0)
        return -1;
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (fd < 0 || is_trusted(fd, owner, pid))
        return fd;
    close(fd);
    return -1;
}

int channel__connect(u64 name, uid_t owner)
{
    struct sockaddr_un address;
    socklen_t size = make_address(name, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), err;

    if (fd < 0)
        return fail_errno("cannot make a socket");
    if (connect(fd, (struct sockaddr *)&address, size))
        err = fail_errno("cannot reach the collection");
    else if (!is_trusted(fd, owner, NULL))
        err = fail(-EPERM, "the collection belongs to another user");
    else
        return fd;
    close(fd);
    return err;
}

int channel__send(int fd, const struct message *message)
{
    if (send(fd, message, sizeof(*message), MSG_NOSIGNAL) < 0)
        return fail(-EPIPE, "the collection has ended");
    return 0;
}

void channel__reply(int fd, int err, const char *text)
{
    struct message reply = {.numbers = {err}};

    snprintf(reply.text, sizeof(reply.text), "%s", text);
    send(fd, &reply, sizeof(reply), MSG_NOSIGNAL);
}

int channel__receive(int fd, struct message *message, int wait_ms)
{
    if (wait_ms && poll(&(struct pollfd){fd, POLLIN, 0}, 1, wait_ms) <= 0)
        return 0;
    ssize_t size = recv(fd, message, sizeof(*message), MSG_DONTWAIT);

    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (size != sizeof(*message))
        return fail(-EPIPE, "the collection has ended");
    message->text[sizeof(message->text) - 1] = '\0';
    return 1;
}
