/* platio top: a flight recorder in a temporary folder, and a screen that reads it. */
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "base/user.h"
#include "cli/collect_options.h"
#include "cli/input.h"
#include "cli/view.h"
#include "collect/collection.h"
#include "platform/privilege.h"
#include "query/blame.h"
#include "ui/tui/live.h"
#include "ui/tui/screen.h"

#define LONGEST_WINDOW_NS (60 * NS_PER_S)
#define OUTPUT_SUFFIX ".log"

extern const struct command top_command;

struct top {
    struct live_source source;
    struct collect_options options;
    struct input input; /* only for its terms */
    struct collection *collection;
    atomic_bool quit, ended, wants_snapshot;
    _Atomic s64 snapshot_ns;
    const char *end_reason; /* if the collection ended by itself */
    int finish_status;
    char folder[PATH_MAX], result[PATH_MAX + 16];
    char output[PATH_MAX]; /* the file that takes the command's output, or empty */
};

static int set_window(void *settings, const char *value)
{
    s64 *ns = &((struct top *)settings)->source.window_ns;
    int err = units__parse_duration(value, NS_PER_S, ns);

    return err || (*ns >= NS_PER_S && *ns <= LONGEST_WINDOW_NS)
               ? err
               : fail(-EINVAL, "it must be from 1 to 60 seconds");
}

static const struct option_row top_options[] = {
    {"window", 'w', "SECONDS", "how far back the figures reach (default: 1)", set_window},
    {0},
};

static const char *temporary_folder(const char *usual)
{
    const char *chosen = getenv("TMPDIR");

    return chosen && *chosen ? chosen : access(usual, W_OK) ? "/tmp" : usual;
}

/* In memory where possible, so that top adds nothing to the disks that it shows. */
static int make_folder(struct top *top)
{
    const char *parent = temporary_folder("/dev/shm");

    snprintf(top->folder, sizeof(top->folder), "%s/platio-top.XXXXXX", parent);
    if (!mkdtemp(top->folder)) {
        top->folder[0] = '\0';
        return fail_errno("cannot make a temporary folder in %s", parent);
    }
    snprintf(top->result, sizeof(top->result), "%s/result", top->folder);
    top->options.result_dir = top->result;
    return 0;
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED,
                        struct FTW *place UNUSED)
{
    return remove(path);
}

static void remove_folder(const struct top *top)
{
    if (top->folder[0] && nftw(top->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS))
        log__warn("cannot remove %s: %s", top->folder, strerror(errno));
}

/* The screen is top's. A file, unlike a pipe, still serves a command that outlives it. */
static int open_output(struct top *top)
{
    const char *parent = temporary_folder("/tmp");
    struct user owner = user__invoking();

    if (!isatty(STDERR_FILENO)) {
        top->options.command_output = STDERR_FILENO;
        return 0;
    }
    snprintf(top->output, sizeof(top->output), "%s/platio-top.XXXXXX" OUTPUT_SUFFIX, parent);
    int fd = mkostemps(top->output, strlen(OUTPUT_SUFFIX), O_CLOEXEC);

    if (fd < 0) {
        top->output[0] = '\0';
        return fail_errno("cannot make a file for the command's output in %s", parent);
    }
    top->options.command_output = fd;
    return fchown(fd, owner.uid, owner.gid) ? fail_errno("cannot hand over %s", top->output) : 0;
}

static void close_output(const struct top *top, bool in_use)
{
    struct stat status;

    if (!top->output[0])
        return;
    if (!in_use && !fstat(top->options.command_output, &status) && !status.st_size)
        unlink(top->output);
    else
        log__info("the command's output is in %s", top->output);
    close(top->options.command_output);
}

static int publish(struct live_source *source, s64 *until_ns)
{
    struct top *top = (struct top *)source;

    source->path = collection__path(top->collection);
    top->wants_snapshot = true;
    while (top->wants_snapshot && !top->ended)
        clock__sleep(NS_PER_MS);
    *until_ns = top->snapshot_ns;
    return collection__publish(top->collection);
}

static bool has_ended(struct live_source *source)
{
    return ((struct top *)source)->ended;
}

static int report_failure(void)
{
    log__error("%s", error__text());
    return EXIT_COLLECT_FAILED;
}

/* On a thread of its own, so that a slow query or terminal does not make the rings overflow. */
static void *record(void *context)
{
    struct top *top = context;

    while (!top->quit && !(top->end_reason = collection__end_reason(top->collection))) {
        collection__step(top->collection, COLLECTION_TICK_NS);
        if (top->wants_snapshot) {
            top->snapshot_ns = collection__snapshot(top->collection);
            top->wants_snapshot = false;
        }
    }
    top->ended = true;
    while (!top->quit) /* the screen may still be publishing */
        clock__sleep(COLLECTION_TICK_NS);
    top->finish_status = collection__finish(top->collection) ? report_failure() : 0;
    return NULL;
}

/* Priority and capabilities belong to a thread, and only the recorder needs them. */
static int show(struct top *top, int usual_nice)
{
    setpriority(PRIO_PROCESS, 0, usual_nice);
    int err =
        privilege__drop_added() ? fail_errno("cannot give up capabilities") : screen__open(false);

    err = err ? err : live__run(&top->source);
    screen__close();
    return err;
}

/* Returns 0, or the exit status for a failure. */
static int watch(struct top *top)
{
    int usual_nice = getpriority(PRIO_PROCESS, 0);
    pthread_t recorder;

    if (collection__open(&top->options, NULL, &top->collection))
        return report_failure();
    if (collection__start(top->collection)) {
        int failed = report_failure(), status = collection__start_status(top->collection);

        return status ? status : failed;
    }
    int status = pthread_create(&recorder, NULL, record, top);

    if (status) {
        log__error("cannot start a thread: %s", strerror(status));
        collection__finish(top->collection);
        return EXIT_COLLECT_FAILED;
    }
    status = show(top, usual_nice) ? report_failure() : 0;
    top->quit = true;
    pthread_join(recorder, NULL);
    if (!status && top->end_reason)
        log__info("%s", top->end_reason);
    return status ? status : top->finish_status;
}

static int monitor(struct top *top)
{
    int err = screen__check(), status = 0;
    bool command_runs = false;

    if (err)
        error__prefix("for files and pipes, use 'platio collect'");
    err = err ? err : make_folder(top);
    if (!err && top->options.command)
        err = open_output(top);
    int failed = err ? report_failure() : watch(top);

    remove_folder(top);
    if (top->collection) {
        status = collection__await_command(top->collection);
        command_runs = collection__command_runs(top->collection);
    }
    collection__close(top->collection);
    close_output(top, command_runs);
    return failed ? failed : status;
}

static const char *describe_targets(const struct collect_options *options)
{
    if (options->system_wide)
        return "all processes";
    const struct container_choice *containers = &options->containers;
    const char *name = options->process_name ?: options->cgroup ?: containers->container ?: containers->pod ?: containers->namespace;

    if (name)
        return name;
    return options->command && !options->pids.count ? basename(options->command[0])
                                                    : "chosen processes";
}

static int parse(struct top *top, struct arguments *arguments, int argc, char **argv)
{
    struct collect_options *options = &top->options;
    void *const settings[] = {options, top, &top->input};
    const struct terms *terms = &top->input.terms;
    int err = options__parse(&top_command, argc, argv, settings, arguments);

    if (!err && arguments->words.count)
        err = fail(-EINVAL, "unexpected argument '%s': a command goes after --",
                   arguments->words.items[0]);
    err = err ? err : target_options__finish(options, arguments->rest);
    if (err)
        return err;
    options->system_wide |= !options->command && !collect_options__attaches(options);
    options->calls = CALLS_NONE;
    options->essentials_only = options->no_source = true;
    options->keep_last_ns = top->source.window_ns + NS_PER_S;
    top->source.subject = describe_targets(options);
    top->source.terms = terms;
    blame__set_globs(terms->skip.items, terms->skip.count, terms->own.items, terms->own.count);
    return 0;
}

static int run(int argc, char **argv)
{
    struct top top = {
        {.window_ns = NS_PER_S, .publish = publish, .has_ended = has_ended, .narrow = cli__narrow},
        collect_options__defaults(),
        INPUT_INIT};
    struct arguments arguments = {0};
    int parsed = parse(&top, &arguments, argc, argv);
    int status = parsed ? command__parse_status(&top_command, parsed) : monitor(&top);

    vec_free(&arguments.words);
    collect_options__free(&top.options);
    input__close(&top.input);
    return parsed < 0 ? EXIT_COLLECT_FAILED : status; /* 2 could be the command's own */
}

const struct command top_command = {
    .name = "top",
    .usage = "[options] [-- COMMAND...]",
    .help = "show devices, stalls, latencies and the busiest processes, files and lines, live",
    .examples = "platio top\n"
                "platio top --device nvme0n1 --window 10\n"
                "platio top -p 1234\n"
                "platio top -- ./app\n",
    .options = {target_option_rows, top_options, term_options},
    .run = run,
};
