#include "collect/custom.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "collect/launch.h"
#include "result/records/core.h"

#define PATIENCE_S 5
/* Scripts written for VTune keep their logs in $AMPLXE_DATA_DIR/../log. */
#define LOG_FOLDER "log"

/* VTune's manuals use both. */
static const char *const prefixes[] = {"AMPLXE_", "VTUNE_"};

struct custom {
    const char *command;
    const struct result_dir *dir;
    struct writer *writer;
    const struct inherited *inherited;
    char data_path[PATH_MAX], host[HOST_NAME_MAX + 1], target[16];

    VEC(const char *) events; /* the first is the one being told */
    struct launch run;
    s64 deadline_ns;
};

static int make_folder(const struct result_dir *dir, const char *name)
{
    int fd = result_dir__folder(dir, name);

    return fd < 0 ? fd : close(fd);
}

int custom__open(const char *command, pid_t target, const struct result_dir *dir,
                 struct writer *writer, const struct inherited *inherited, struct custom **result)
{
    struct custom *custom = malloc(sizeof(*custom));
    char path[PATH_MAX + sizeof(CUSTOM_DATA_FOLDER)];

    if (!custom)
        return fail_memory();
    *custom = (struct custom){command, dir, writer, inherited};
    gethostname(custom->host, sizeof(custom->host) - 1);
    if (target)
        snprintf(custom->target, sizeof(custom->target), "%d", target);
    snprintf(path, sizeof(path), "%s/" CUSTOM_DATA_FOLDER, dir->path);
    int err = make_folder(dir, CUSTOM_DATA_FOLDER);

    if (!err)
        err = make_folder(dir, LOG_FOLDER);
    if (!err && !realpath(path, custom->data_path))
        err = fail_errno("cannot find %s", path);
    if (err)
        custom__close(custom);
    else
        *result = custom;
    return err;
}

static void warn(struct custom *custom, const char *what)
{
    const char *event = custom->events.items[0];

    log__warn("the custom collector's '%s' %s", event, what);
    record__note(custom->writer, NOTE_WARNING, "custom collector", "its '%s' %s", event, what);
}

static int begin_run(struct custom *custom)
{
    const char *const settings[][2] = {
        {"COLLECT_CMD", custom->events.items[0]},
        {"DATA_DIR", custom->data_path},
        {"HOSTNAME", custom->host},
        {"COLLECT_PID", custom->target},
    };
    char texts[ARRAY_SIZE(settings) * ARRAY_SIZE(prefixes)][PATH_MAX + 32];
    char *variables[ARRAY_SIZE(texts)], *argv[] = {"/bin/sh", "-c", (char *)custom->command, NULL};

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        const char *const *setting = settings[i / ARRAY_SIZE(prefixes)];

        snprintf(texts[i], sizeof(texts[i]), "%s%s=%s", prefixes[i % ARRAY_SIZE(prefixes)],
                 setting[0], setting[1]);
        variables[i] = texts[i];
    }
    struct launch_plan plan = {argv, NULL, variables, ARRAY_SIZE(variables), .background = true};
    int err = launch__hold(&custom->run, &plan, custom->inherited);

    launch__release(&custom->run);
    custom->deadline_ns = clock__now() + PATIENCE_S * NS_PER_S;
    return err;
}

/* Returns whether the run is over. */
static bool advance_run(struct custom *custom)
{
    char what[256];

    if (!custom->run.pid && begin_run(custom)) {
        snprintf(what, sizeof(what), "failed: %s", error__text());
    } else if (launch__poll(&custom->run)) {
        if (!custom->run.status)
            return true;
        launch__describe_end(&custom->run, what, sizeof(what));
    } else if (clock__now() >= custom->deadline_ns) {
        kill(-custom->run.pid, SIGKILL);
        snprintf(what, sizeof(what), "did not return within %d s, and was killed", PATIENCE_S);
    } else {
        return false;
    }
    warn(custom, what);
    return true;
}

bool custom__tick(struct custom *custom)
{
    while (custom && custom->events.count) {
        if (!advance_run(custom))
            return true;
        launch__close(&custom->run);
        memmove(custom->events.items, custom->events.items + 1,
                --custom->events.count * sizeof(*custom->events.items));
    }
    return false;
}

void custom__tell(struct custom *custom, const char *event)
{
    if (custom && vec_push(&custom->events, event))
        log__warn("cannot tell the custom collector '%s': %s", event, error__text());
    custom__tick(custom);
}

void custom__wait(struct custom *custom)
{
    while (custom__tick(custom)) {
        log__progress("waiting for the custom collector");
        clock__sleep(2 * NS_PER_MS);
    }
    log__progress_end();
}

void custom__close(struct custom *custom)
{
    if (!custom)
        return;
    launch__close(&custom->run);
    /* These fail, as they should, unless the folders are empty. */
    unlinkat(custom->dir->fd, CUSTOM_DATA_FOLDER, AT_REMOVEDIR);
    unlinkat(custom->dir->fd, LOG_FOLDER, AT_REMOVEDIR);
    vec_free(&custom->events);
    free(custom);
}
