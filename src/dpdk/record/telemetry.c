#include "dpdk/record/telemetry.h"

#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/idmap.h"
#include "base/vec.h"
#include "result/writer.h"

#define SOCKET_NAME "dpdk_telemetry.v2"
#define MAX_SUFFIX 255 /* processes that share a runtime folder add ":1", ":2" and so on */
#define QUESTION "/ethdev/stats"
#define LONGEST_ANSWER 16384 /* DPDK's own limit */

struct telemetry {
    struct writer *writer;
    pid_t pid;
    int fd; /* -1 once the process has hung up */
    bool greeted, from_zero, stale;
    s64 opened_ns, asked_ns;
    VEC(u16) asked; /* answers come in this order */
    size_t answered;
    struct idmap totals; /* for each port, its last dpdk_port_record, with running totals */
};

/* Under the process's own root, also where /var/run is an absolute link. */
static int open_socket_file(pid_t pid, const char *runtime_dir, int suffix)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "/proc/%d/root", pid);
    int root = open(path, O_PATH | O_CLOEXEC);

    if (root < 0)
        return fail_errno("cannot open %s", path);
    snprintf(path, sizeof(path), suffix ? "%s/" SOCKET_NAME ":%d" : "%s/" SOCKET_NAME, runtime_dir,
             suffix);
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

    if (fd < 0)
        fd = errno == ENOENT ? fail(-ENOENT, "it has no telemetry socket (--no-telemetry?)")
                             : fail_errno("cannot open its telemetry socket");
    close(root);
    return fd;
}

static void hang_up(struct telemetry *telemetry)
{
    if (telemetry->fd >= 0)
        close(telemetry->fd);
    telemetry->fd = -1;
}

static int connect_to(struct telemetry *telemetry, const char *runtime_dir, int suffix)
{
    struct sockaddr_un address = {AF_UNIX};
    struct ucred peer;
    socklen_t size = sizeof(peer);
    int file = open_socket_file(telemetry->pid, runtime_dir, suffix), err = 0;

    if (file < 0)
        return file;
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file);
    telemetry->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (telemetry->fd < 0 || connect(telemetry->fd, (struct sockaddr *)&address, sizeof(address)) ||
        getsockopt(telemetry->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
        err = fail_errno("cannot connect to its telemetry socket");
    else if (peer.pid != telemetry->pid)
        err = fail(-ENOENT, "its telemetry socket belongs to another process");
    close(file);
    if (err)
        hang_up(telemetry);
    return err;
}

/* The plain name is tried again at the end, since its failure is the one to tell of. */
static int find_socket(struct telemetry *telemetry, const char *runtime_dir)
{
    if (!connect_to(telemetry, runtime_dir, 0))
        return 0;
    for (int suffix = 1; suffix <= MAX_SUFFIX; suffix++) {
        if (!connect_to(telemetry, runtime_dir, suffix))
            return 0;
    }
    return connect_to(telemetry, runtime_dir, 0);
}

int telemetry__open(pid_t pid, const char *runtime_dir, bool from_zero, struct writer *writer,
                    struct telemetry **result)
{
    struct telemetry *telemetry = malloc(sizeof(*telemetry));

    if (!telemetry)
        return fail_memory();
    *telemetry = (struct telemetry){writer,
                                    pid,
                                    -1,
                                    .from_zero = from_zero,
                                    .opened_ns = clock__now(),
                                    .totals = IDMAP(struct dpdk_port_record)};
    int err = find_socket(telemetry, runtime_dir);

    if (err)
        telemetry__close(telemetry);
    else
        *result = telemetry;
    return err;
}

void telemetry__close(struct telemetry *telemetry)
{
    if (!telemetry)
        return;
    hang_up(telemetry);
    vec_free(&telemetry->asked);
    idmap__free(&telemetry->totals);
    free(telemetry);
}

/* A port that was stopped is left alone, because it may be about to close. */
void telemetry__ask(struct telemetry *telemetry, const struct shared_process *process)
{
    char question[32];

    if (telemetry->fd < 0 || telemetry->answered < telemetry->asked.count)
        return;
    telemetry->asked.count = telemetry->answered = 0;
    telemetry->asked_ns = clock__now();
    telemetry->stale = false;
    for (int port = 0; port < MAX_PORTS; port++) {
        if (!LOAD(process->running[port]) || vec_push(&telemetry->asked, port))
            continue;
        int length = snprintf(question, sizeof(question), QUESTION ",%d", port);

        if (send(telemetry->fd, question, length, MSG_NOSIGNAL) != length)
            telemetry->asked.count--;
    }
}

static u64 counter(const json_t *statistics, const char *name)
{
    double value = json_number_value(json_object_get(statistics, name));

    return value >= 0 && value < 0x1p63 ? (u64)value : 0;
}

static void record_port(struct telemetry *telemetry, u16 port, const json_t *statistics)
{
    struct dpdk_port_record now = {
        .time_ns = telemetry->asked_ns,
        .pid = telemetry->pid,
        .port = port,
        .packets = counter(statistics, "ipackets"),
        .missed = counter(statistics, "imissed"),
        .errors = counter(statistics, "ierrors"),
        .no_buffer = counter(statistics, "rx_nombuf"),
    };
    struct dpdk_port_record *last = idmap__put(&telemetry->totals, port), gain = now;

    if (!last)
        return;
    gain.time_ns = last->time_ns ?: telemetry->opened_ns;
    gain.duration_ns = now.time_ns - gain.time_ns;
    /* Otherwise the program has reset its statistics, and all that they hold is new. */
    if (now.packets >= last->packets && now.missed >= last->missed && now.errors >= last->errors &&
        now.no_buffer >= last->no_buffer) {
        gain.packets -= last->packets;
        gain.missed -= last->missed;
        gain.errors -= last->errors;
        gain.no_buffer -= last->no_buffer;
    }
    if (last->time_ns || telemetry->from_zero)
        writer__add(telemetry->writer, &dpdk_port_type, &gain);
    *last = now;
}

static void take_answer(struct telemetry *telemetry, const char *text, size_t size)
{
    if (!telemetry->greeted || telemetry->answered == telemetry->asked.count) {
        telemetry->greeted = true;
        return;
    }
    u16 port = telemetry->asked.items[telemetry->answered++];
    json_t *answer = json_loadb(text, size, JSON_DECODE_INT_AS_REAL, NULL);
    const json_t *statistics = json_object_get(answer, QUESTION);

    if (json_is_object(statistics) && !telemetry->stale)
        record_port(telemetry, port, statistics);
    json_decref(answer);
}

void telemetry__receive(struct telemetry *telemetry)
{
    char text[LONGEST_ANSWER];

    /* The greeting and the answers: a process that says more does not keep platio here. */
    for (size_t left = telemetry->asked.count + 1; left && telemetry->fd >= 0; left--) {
        ssize_t got = recv(telemetry->fd, text, sizeof(text), 0);

        if (got < 0 && errno == EAGAIN)
            return;
        if (got > 0)
            take_answer(telemetry, text, got);
        else
            hang_up(telemetry);
    }
}

void telemetry__restart(struct telemetry *telemetry)
{
    idmap__free(&telemetry->totals);
    telemetry->from_zero = false;
    telemetry->stale = true;
}
