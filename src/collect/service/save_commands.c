#include "collect/service/save_commands.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"

#define PATIENCE_MINUTES 10
#define MOST_RUNNING 16

struct save_command {
    struct launch launch;
    s64 deadline_ns;
    bool killed;
    struct saved_result saved;
};

static int start(struct save_commands *commands, struct save_command *command)
{
    char variable[sizeof(command->saved.path) + 32];
    char *argv[] = {"/bin/sh", "-c", (char *)commands->text, "sh", command->saved.path, NULL};
    struct launch_plan plan = {
        .argv = argv,
        .variables = (char *[]){variable},
        .variable_count = 1,
        .fds = &command->saved.pin_fd,
        .fd_count = 1,
        .background = true,
    };

    if (commands->running.count == MOST_RUNNING)
        return fail(-EAGAIN, "%d earlier ones still run", MOST_RUNNING);
    snprintf(variable, sizeof(variable), "PLATIO_RESULT=%s", command->saved.path);
    int err = vec_reserve(&commands->running, commands->running.count + 1)
                  ?: launch__hold(&command->launch, &plan, commands->inherited);

    launch__release(&command->launch);
    return err;
}

void save_commands__run(struct save_commands *commands, const struct saved_result *saved)
{
    if (!commands->text)
        return;
    struct save_command *command = malloc(sizeof(*command));

    if (command)
        *command = (struct save_command){
            .deadline_ns = clock__now() + NS_PER_S * 60 * PATIENCE_MINUTES, .saved = *saved};
    if (command ? start(commands, command) : fail_memory()) {
        log__warn("--on-save was not run for %s: %s", saved->path, error__text());
        commands->failures++;
        free(command);
    } else {
        commands->running.items[commands->running.count++] = command;
    }
}

/* What the shell left in the background holds the pin too, so it has the same time. */
static bool has_ended(struct save_commands *commands, struct save_command *command)
{
    struct launch *launch = &command->launch;
    bool had_ended = launch->ended;
    char what[256];

    if (launch__poll(launch) && !had_ended && launch->status && !command->killed) {
        launch__describe_end(launch, what, sizeof(what));
        log__warn("--on-save for %s %s", command->saved.path, what);
        commands->failures++;
    }
    if (launch->ended && (command->killed || kill(-launch->pid, 0)))
        return true;
    if (!command->killed && clock__now() >= command->deadline_ns) {
        kill(-launch->pid, SIGKILL);
        log__warn("--on-save for %s did not end within %d minutes, and was killed",
                  command->saved.path, PATIENCE_MINUTES);
        command->killed = true;
        commands->failures++;
    }
    return false;
}

bool save_commands__poll(struct save_commands *commands)
{
    size_t before = commands->running.count, kept = 0;

    vec_each(command, &commands->running) {
        if (has_ended(commands, *command)) {
            launch__close(&(*command)->launch);
            free(*command);
        } else {
            commands->running.items[kept++] = *command;
        }
    }
    commands->running.count = kept;
    return kept < before;
}

void save_commands__free(struct save_commands *commands)
{
    vec_each(command, &commands->running) {
        log__warn("--on-save for %s (pid %d) is left running", (*command)->saved.path,
                  (*command)->launch.pid);
        launch__close(&(*command)->launch);
        free(*command);
    }
    vec_free(&commands->running);
}
