#include "collect/launch.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/pool.h"
#include "base/units.h"
#include "platform/privilege.h"

/* Made before the fork: other threads may hold locks, so the child can allocate nothing. */
struct exec_context {
    VEC(const char *) environment;
    struct pool texts;
    bool switch_user;
    uid_t uid;
    gid_t gid;
    VEC(gid_t) groups;
};

static int find_account(const char *user, const struct passwd **account)
{
    s64 uid;

    *account = getpwnam(user);
    if (!*account && !units__parse_integer(user, 0, UINT32_MAX - 1, &uid))
        *account = getpwuid(uid);
    if (!*account)
        return fail(-EINVAL, "--user: there is no user named '%s'", user);
    if (geteuid() && (*account)->pw_uid != geteuid())
        return fail(-EPERM, "--user: only root can run a command as %s", user);
    return 0;
}

int launch__check_user(const char *user)
{
    const struct passwd *account;

    return user ? find_account(user, &account) : 0;
}

static int set_variable(struct exec_context *context, const char *variable)
{
    size_t name_length = strcspn(variable, "=") + 1;

    vec_each(old, &context->environment) {
        if (!strncmp(*old, variable, name_length)) {
            *old = variable;
            return 0;
        }
    }
    return vec_push(&context->environment, variable);
}

static int set_named(struct exec_context *context, const char *name, const char *value)
{
    char text[4096];

    snprintf(text, sizeof(text), "%s=%s", name, value);
    const char *kept = pool__text(&context->texts, text);

    return kept ? set_variable(context, kept) : fail_memory();
}

static int prepare_user(struct exec_context *context, const char *user)
{
    const struct passwd *account;
    int err = find_account(user, &account), count = 0;

    if (err || geteuid())
        return err;
    context->switch_user = true;
    context->uid = account->pw_uid;
    context->gid = account->pw_gid;
    if (set_named(context, "HOME", account->pw_dir) ||
        set_named(context, "USER", account->pw_name) ||
        set_named(context, "LOGNAME", account->pw_name))
        return -ENOMEM;
    do {
        if (vec_reserve(&context->groups, count + 1))
            return -ENOMEM;
    } while (getgrouplist(account->pw_name, context->gid, context->groups.items, &count) < 0);
    context->groups.count = count;
    return 0;
}

/*
 * With file capabilities the C library drops variables such as LD_LIBRARY_PATH from `environ`. The
 * command has no capability, and gets them from where the kernel put them. /proc/self/environ
 * belongs to root then, so their addresses come from the 50th and 51st fields of `stat`.
 */
static bool find_original_environment(uintptr_t *start, uintptr_t *end)
{
    char text[2048];

    if (!getauxval(AT_SECURE) || getuid() != geteuid() || getgid() != getegid() ||
        file__read_text(text, sizeof(text), "/proc/self/stat"))
        return false;
    char *at = strrchr(text, ')');

    for (int field = 2; at && field < 50; field++)
        at = strchr(at + 1, ' ');
    *start = at ? strtoul(at, &at, 10) : 0;
    *end = at ? strtoul(at, NULL, 10) : 0;
    return *start && *end;
}

static int copy_environment(struct exec_context *context)
{
    uintptr_t at, end;
    int err = 0;

    if (!find_original_environment(&at, &end)) {
        for (char **variable = environ; *variable && !err; variable++)
            err = vec_push(&context->environment, *variable);
        return err;
    }
    for (; at < end && !err; at += strlen((const char *)at) + 1) {
        if (strchr((const char *)at, '='))
            err = vec_push(&context->environment, (const char *)at);
    }
    return err;
}

static int prepare(struct exec_context *context, const struct launch_plan *plan)
{
    int err = copy_environment(context);

    if (!err && plan->user)
        err = prepare_user(context, plan->user);
    if (!err && plan->working_dir)
        err = set_named(context, "PWD", plan->working_dir);
    for (size_t i = 0; i < plan->variable_count && !err; i++)
        err = set_variable(context, plan->variables[i]);
    return err ? err : vec_push(&context->environment, NULL);
}

static void redirect(int output)
{
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);

    dup2(null, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
}

/* Returns only if the program could not be run, with errno set. */
static void become_program(const struct launch_plan *plan, const struct exec_context *context,
                           const struct inherited *inherited)
{
    inherited__hide_own_fds(inherited);
    for (size_t i = 0; i < plan->fd_count; i++)
        fcntl(plan->fds[i], F_SETFD, 0);
    if (plan->background)
        setpgid(0, 0);
    if (plan->background || plan->output)
        redirect(plan->output ? plan->output : STDERR_FILENO);
    inherited__restore(inherited);
    if (context->switch_user && (setgroups(context->groups.count, context->groups.items) ||
                                 setgid(context->gid) || setuid(context->uid)))
        return;
    if (!privilege__drop_added() && (!plan->working_dir || !chdir(plan->working_dir)))
        execvpe(plan->argv[0], plan->argv, (char *const *)context->environment.items);
}

static _Noreturn void run_child(int channel, const struct launch_plan *plan,
                                const struct exec_context *context,
                                const struct inherited *inherited)
{
    char go;
    ssize_t got;

    while ((got = read(channel, &go, 1)) < 0 && errno == EINTR)
        continue;
    if (got != 1)
        _exit(STATUS_CANNOT_RUN);
    become_program(plan, context, inherited);
    int error = errno;

    send(channel, &error, sizeof(error), MSG_NOSIGNAL);
    _exit(error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

static int fork_held(struct launch *launch, const struct launch_plan *plan,
                     const struct exec_context *context, const struct inherited *inherited)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return fail_errno("cannot start %s", plan->argv[0]);
    pid_t pid = fork();

    if (!pid) {
        close(ends[0]);
        run_child(ends[1], plan, context, inherited);
    }
    int err = pid < 0 ? fail_errno("cannot start %s", plan->argv[0]) : 0;

    close(ends[1]);
    if (err)
        close(ends[0]);
    else
        *launch = (struct launch){pid, plan->argv[0], ends[0], .held = true};
    return err;
}

int launch__hold(struct launch *launch, const struct launch_plan *plan,
                 const struct inherited *inherited)
{
    struct exec_context context = {0};
    int err = prepare(&context, plan);

    if (!err)
        err = fork_held(launch, plan, &context, inherited);
    vec_free(&context.environment);
    vec_free(&context.groups);
    pool__free(&context.texts);
    return err;
}

void launch__release(struct launch *launch)
{
    if (launch->held)
        send(launch->channel, "", 1, MSG_NOSIGNAL);
    launch->held = false;
}

int launch__await_exec(struct launch *launch, s64 wait_ns)
{
    struct pollfd channel = {launch->channel, POLLIN, 0};
    int error;

    if (launch->channel >= 0) {
        if (poll(&channel, 1, (int)(wait_ns / NS_PER_MS)) <= 0)
            return 0;
        if (read(launch->channel, &error, sizeof(error)) == sizeof(error)) {
            launch->exec_error = error;
            launch->status = error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
        }
        close(launch->channel);
        launch->channel = -1;
    }
    if (launch->exec_error == ENOENT && !strchr(launch->name, '/'))
        return fail(-ENOENT, "cannot run %s: there is no such command in PATH", launch->name);
    if (launch->exec_error)
        return fail(-launch->exec_error, "cannot run %s: %s", launch->name,
                    strerror(launch->exec_error));
    return 1;
}

bool launch__poll(struct launch *launch)
{
    int status;

    if (launch->pid && !launch->ended && waitpid(launch->pid, &status, WNOHANG) == launch->pid) {
        launch->ended = true;
        launch->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        launch->status = launch->signal ? STATUS_SIGNAL_BASE + launch->signal : WEXITSTATUS(status);
        launch__await_exec(launch, 0);
    }
    return launch->ended;
}

void launch__describe_end(const struct launch *launch, char *text, size_t size)
{
    if (launch->exec_error)
        snprintf(text, size, "could not be run: %s", strerror(launch->exec_error));
    else if (!launch->signal)
        snprintf(text, size, "exited with status %d", launch->status);
    else if (sigabbrev_np(launch->signal))
        snprintf(text, size, "was killed by SIG%s", sigabbrev_np(launch->signal));
    else
        snprintf(text, size, "was killed by signal %d", launch->signal);
}

void launch__close(struct launch *launch)
{
    if (!launch->pid)
        return;
    if (launch->channel >= 0) {
        /* A later child may hold a copy of the descriptor, so closing it is not enough. */
        shutdown(launch->channel, SHUT_WR);
        close(launch->channel);
    }
    if (!launch->ended)
        waitpid(launch->pid, NULL, launch->held || launch->exec_error ? 0 : WNOHANG);
    *launch = (struct launch){0};
}
