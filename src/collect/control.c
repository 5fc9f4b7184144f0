#include "collect/control.h"

#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define CONTROL_FILE "control"
#define MAX_CLIENTS 64

struct client {
    int fd;
    bool awaits_end;
};

struct control {
    const struct result_dir *dir;
    uid_t owner;
    int listener;
    VEC(struct client) clients;
};

static int publish_name(const struct control *control, u64 name)
{
    int fd = openat(control->dir->fd, CONTROL_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int err = 0;

    if (fd < 0 || dprintf(fd, "%016llx\n", name) < 0 ||
        (!geteuid() && control->owner && fchown(fd, control->owner, -1)))
        err = fail_errno("cannot write %s/" CONTROL_FILE, control->dir->path);
    if (fd >= 0)
        close(fd);
    return err;
}

int control__open(const struct result_dir *dir, uid_t owner, struct control **result)
{
    u64 name;

    if (getrandom(&name, sizeof(name), GRND_INSECURE) != sizeof(name))
        return fail_errno("cannot choose a name for the channel");
    struct control *control = malloc(sizeof(*control));

    if (!control)
        return fail_memory();
    *control = (struct control){dir, owner, channel__listen(name)};
    int err = control->listener < 0 ? control->listener : publish_name(control, name);

    if (err)
        control__close(control);
    else
        *result = control;
    return err;
}

/* Returns whether the client is done with. */
static bool serve_client(struct client *client, control_handler handle, void *context)
{
    char answer[MESSAGE_TEXT_BYTES] = "";
    struct message request;
    int got = channel__receive(client->fd, &request, 0);

    if (got <= 0)
        return got < 0;
    int err = handle(context, request.kind, request.text, answer);

    client->awaits_end = !err && request.kind == CONTROL_STOP;
    if (!client->awaits_end)
        channel__reply(client->fd, err, err ? error__text() : answer);
    return !client->awaits_end;
}

void control__serve(struct control *control, control_handler handle, void *context)
{
    if (!control)
        return;
    while (control->clients.count < MAX_CLIENTS) {
        struct client client = {.fd = channel__accept(control->listener, control->owner, NULL)};

        if (client.fd < 0)
            break;
        if (vec_push(&control->clients, client))
            close(client.fd);
    }
    size_t kept = 0;

    vec_each(client, &control->clients) {
        if (serve_client(client, handle, context))
            close(client->fd);
        else
            control->clients.items[kept++] = *client;
    }
    control->clients.count = kept;
}

int control__listener(const struct control *control)
{
    return control ? control->listener : -1;
}

bool control__has_clients(const struct control *control)
{
    return control && control->clients.count;
}

void control__close(struct control *control)
{
    if (!control)
        return;
    unlinkat(control->dir->fd, CONTROL_FILE, 0);
    vec_each(client, &control->clients) {
        if (client->awaits_end)
            channel__reply(client->fd, 0, "");
        close(client->fd);
    }
    vec_free(&control->clients);
    if (control->listener >= 0)
        close(control->listener);
    free(control);
}

static int read_name(int dir_fd, const char *path, u64 *name)
{
    char text[32] = "";
    int fd = openat(dir_fd, CONTROL_FILE, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (fd < 0 && errno == EACCES)
        return fail(-EACCES, "only its owner can control the collection in %s", path);
    bool found = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0;

    if (fd >= 0)
        close(fd);
    *name = strtoull(text, NULL, 16);
    return found ? 0 : fail(-ESRCH, "no collection is running in %s", path);
}

static int connect_to(const char *path)
{
    int dir_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat dir;
    u64 name;

    if (dir_fd < 0)
        return fail_errno("cannot open %s", path);
    int err = fstat(dir_fd, &dir) ? fail_errno("cannot open %s", path) : 0;

    if (!err)
        err = read_name(dir_fd, path, &name);
    close(dir_fd);
    int fd = err ? err : channel__connect(name, dir.st_uid);

    if (fd == -ECONNREFUSED)
        return fail(-ESRCH,
                    "no collection is running in %s: it was killed, or runs on another host or in "
                    "another network namespace",
                    path);
    return fd;
}

int control__send(const char *path, enum control_command command, const char *text,
                  char answer[MESSAGE_TEXT_BYTES])
{
    struct message message = {.kind = command};

    if (strlen(text) >= sizeof(message.text))
        return fail(-EINVAL, "the text is longer than %zu bytes", sizeof(message.text) - 1);
    memcpy(message.text, text, strlen(text));
    int fd = connect_to(path);

    if (fd < 0)
        return fd;
    int got = channel__send(fd, &message);

    while (!got)
        got = channel__receive(fd, &message, -1);
    close(fd);
    if (got < 0)
        return fail(got, "the collection in %s has ended, or belongs to another user", path);
    if (message.numbers[0] < 0)
        return fail(message.numbers[0], "%s", message.text);
    memcpy(answer, message.text, MESSAGE_TEXT_BYTES);
    return 0;
}
