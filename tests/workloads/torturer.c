/*
 * torturer SECONDS GROUP <PLAN: starts platio and ends it, once for each line of the plan or until
 * the time is up, and tells of each cycle in the kernel's log. It is meant for a guest. A line is
 *
 *     loading|attaching|recording|finishing  stop|kill  FRACTION  ARGUMENT...
 *
 * The fraction says how far into the phase the end comes; the arguments follow `platio collect`.
 * Emulated time is dear, so the load (a process group) sleeps while the verifier works.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Seconds. */
#define POLL 0.05
#define BURST 0.15
#define SHORTEST_RECORDING 0.3
#define LONGEST_RECORDING 1.5
#define PATIENCE 400

enum phase {
    LOADING,
    ATTACHING,
    RECORDING,
    FINISHING
};
static const char *const phases[] = {"loading", "attaching", "recording", "finishing"};

/* How long the phases of an analysis are, as seen in its last whole cycle. */
struct extent {
    int programs, links;
    double finishing;
};

struct cycle {
    int number;
    enum phase phase;
    bool kill;
    double fraction;
    const char *arguments;
    struct extent *extent;

    pid_t pid;
    int log, status;
    bool ended, recorded;
    double began;
};

static pid_t load;
static FILE *kernel_log;
static int other_programs, other_links, other_maps;

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void rest(double seconds)
{
    usleep((useconds_t)(seconds * 1e6));
}

static int count_objects(enum bpf_cmd command)
{
    union bpf_attr query;
    int count = 0;

    memset(&query, 0, sizeof(query));
    for (; !syscall(SYS_bpf, command, &query, sizeof(query)); count++) {
        query.start_id = query.next_id;
        query.next_id = 0;
    }
    return count;
}

static int programs(void)
{
    return count_objects(BPF_PROG_GET_NEXT_ID) - other_programs;
}

static int links(void)
{
    return count_objects(BPF_LINK_GET_NEXT_ID) - other_links;
}

static int maps(void)
{
    return count_objects(BPF_MAP_GET_NEXT_ID) - other_maps;
}

static void set_load(bool on)
{
    static int was = -1;

    if (on != was && kill(-load, on ? SIGCONT : SIGSTOP))
        err(1, "the load");
    was = on;
}

/* The emulator runs one CPU at a time, so a steady load would delay each patch of kernel code. */
static void set_load_at_times(bool on)
{
    set_load(on && random() % 4 == 0);
}

static const char *output(const struct cycle *cycle)
{
    static char text[8192];
    ssize_t size = pread(cycle->log, text, sizeof(text) - 1, 0);

    text[size < 0 ? 0 : size] = '\0';
    return text;
}

static void fail(const struct cycle *cycle, const char *what)
{
    errx(1, "cycle %d (%s): %s; wait status %#x, %d programs, %d links, %d maps\n%s", cycle->number,
         cycle->arguments, what, cycle->status, programs(), links(), maps(), output(cycle));
}

static void wait_a_little(const struct cycle *cycle, const char *otherwise)
{
    if (now() - cycle->began > PATIENCE)
        fail(cycle, otherwise);
    rest(POLL);
}

static bool has_ended(struct cycle *cycle)
{
    return cycle->ended = cycle->ended || waitpid(cycle->pid, &cycle->status, WNOHANG) > 0;
}

static bool has_recorded(struct cycle *cycle)
{
    const char *text = output(cycle);

    return cycle->recorded = strstr(text, "recording into") || strstr(text, "turmoil runs");
}

static void start(struct cycle *cycle)
{
    char command[1024];

    snprintf(command, sizeof(command), "exec platio collect %s </dev/null", cycle->arguments);
    cycle->log = open(".", O_TMPFILE | O_RDWR | O_APPEND | O_CLOEXEC, 0600);
    cycle->began = now();
    if (cycle->log < 0 || (cycle->pid = fork()) < 0)
        err(1, "start");
    if (cycle->pid)
        return;
    setpgid(0, 0);
    dup2(cycle->log, STDOUT_FILENO);
    dup2(cycle->log, STDERR_FILENO);
    execl("/bin/sh", "sh", "-c", command, NULL);
    _exit(127);
}

/* Returns at the chosen point of the start, or when recording has begun. */
static void follow_start(struct cycle *cycle)
{
    double busy_until = 0;

    for (int seen = 0; !has_recorded(cycle); wait_a_little(cycle, "it never began to record")) {
        int attached = links();

        if (has_ended(cycle) && !has_recorded(cycle))
            fail(cycle, "it ended by itself");
        if ((cycle->phase == LOADING && programs() > cycle->fraction * cycle->extent->programs) ||
            (cycle->phase == ATTACHING && attached > cycle->fraction * cycle->extent->links))
            return;
        if (attached != seen)
            busy_until = now() + BURST;
        seen = attached;
        set_load_at_times(now() < busy_until);
    }
    cycle->extent->programs = programs();
    cycle->extent->links = links();
}

static bool ended_well(const struct cycle *cycle)
{
    int status = cycle->status;

    if (WIFSIGNALED(status))
        return WTERMSIG(status) == (cycle->kill ? SIGKILL : SIGTERM);
    return WEXITSTATUS(status) == 0 || WEXITSTATUS(status) == 128 + SIGTERM;
}

static void run(struct cycle *cycle)
{
    enum phase met = cycle->phase;

    fprintf(kernel_log, "<4>torture: start %d: %s\n", cycle->number, cycle->arguments);
    start(cycle);
    follow_start(cycle);
    set_load(true);
    if (cycle->recorded) {
        rest(SHORTEST_RECORDING + cycle->fraction * (LONGEST_RECORDING - SHORTEST_RECORDING));
        met = met < RECORDING ? RECORDING : met;
    } else {
        rest(POLL * drand48());
    }
    if (met == FINISHING && !has_ended(cycle)) {
        kill(cycle->pid, SIGTERM);
        rest(cycle->fraction * cycle->extent->finishing);
    }
    int attached = links();
    double signalled = now();

    if (!has_ended(cycle))
        kill(cycle->pid, cycle->kill ? SIGKILL : SIGTERM);
    for (double detached = 0; !has_ended(cycle); wait_a_little(cycle, "it does not end")) {
        if (links())
            detached = now();
        set_load_at_times(now() < detached + BURST);
        if (met == RECORDING && !cycle->kill && detached)
            cycle->extent->finishing = detached + BURST - signalled;
    }
    kill(-cycle->pid, SIGKILL); /* its command */
    if (!ended_well(cycle))
        fail(cycle, "it failed");
    for (; links() || programs() || maps(); set_load_at_times(true))
        wait_a_little(cycle, "it left BPF objects behind");
    set_load(true);
    rest(BURST); /* their memory is freed a grace period later */
    set_load(false);
    fprintf(kernel_log, "<4>torture: end %d: %s while %s, %d links, after %.1f s\n", cycle->number,
            cycle->status == SIGKILL ? "kill" : "stop", phases[met], attached,
            signalled - cycle->began);
    close(cycle->log);
}

int main(int argc, char **argv)
{
    struct extent hotspots = {0}, disk_io = {0};
    char line[512];

    if (argc != 3)
        errx(2, "usage: torturer SECONDS GROUP <PLAN");
    double deadline = now() + strtod(argv[1], NULL);

    load = (pid_t)strtol(argv[2], NULL, 10);
    if (load <= 1 || !(kernel_log = fopen("/dev/kmsg", "we")))
        errx(2, "it needs a process group and /dev/kmsg");
    setlinebuf(kernel_log);
    other_programs = programs();
    other_links = links();
    other_maps = maps();
    for (int number = 1; now() < deadline && fgets(line, sizeof(line), stdin); number++) {
        const char *phase = strtok(line, " "), *end = strtok(NULL, " ");
        struct cycle cycle = {.number = number, .kill = !strcmp(end, "kill")};

        while (cycle.phase < FINISHING && strcmp(phase, phases[cycle.phase]))
            cycle.phase++;
        cycle.fraction = strtod(strtok(NULL, " "), NULL);
        cycle.arguments = strtok(NULL, "\n");
        cycle.extent = strstr(cycle.arguments, "hotspots") ? &hotspots : &disk_io;
        run(&cycle);
    }
    set_load(true);
    return 0;
}
