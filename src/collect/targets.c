#include "collect/targets.h"

#include <stdio.h>

#include "base/log.h"
#include "collect/job/host.h"
#include "probe/containers.h"
#include "probe/probe.h"
#include "result/records/core.h"
#include "result/writer.h"
#include "stacks/stacks.h"

int targets__find(struct targets *targets, const struct collect_options *options)
{
    int err = launch__check_user(options->user);

    targets->attaching = collect_options__attaches(options);
    return err || !targets->attaching ? err : attachment__find(&targets->attachment, options);
}

/* Any process may enter a target cgroup, and the stacks are not told when. */
static bool follows_everything(const struct collect_options *options)
{
    return options->system_wide || collect_options__follows_cgroups(options);
}

/* A target whose mappings cannot be followed still has its requests and its times. */
static int follow(struct collector_env *env, pid_t pid)
{
    int err = follows_everything(env->options) ? 0 : stacks__follow(env->stacks, pid);

    if (err && err != -ESRCH && err != -ENOMEM)
        record__note(env->writer, NOTE_WARNING, "stacks", "pid %d: %s", pid, error__text());
    return err == -ENOMEM ? err : 0;
}

int targets__add_held(struct collector_env *env, pid_t pid)
{
    if (env->probe)
        probe__add_target_at_exec(env->probe, pid);
    return follow(env, pid);
}

/* Without BPF, nothing tells of those that start later. */
static int find_containers(struct attachment *attachment, const struct collector_env *env)
{
    int err =
        containers__follow(env->containers, &env->options->containers, &attachment->processes);

    attachment->awaiting_containers = env->probe;
    if (err || containers__has_targets(env->containers))
        return err;
    if (!env->probe)
        return fail(-ESRCH, "cannot attach: no such container is running");
    log__warn("no such container is running; waiting for one to start");
    return 0;
}

static int attach(struct targets *targets, struct collector_env *env)
{
    int err = container_choice__is_set(&env->options->containers)
                  ? find_containers(&targets->attachment, env)
                  : 0;

    err = err ?: attachment__make_targets(&targets->attachment, env->probe);

    vec_each(process, &targets->attachment.processes) {
        if (!err)
            err = vec_push(&env->attached, process->pid);
        if (!err)
            err = follow(env, process->pid);
    }
    return err;
}

static int hold_command(struct targets *targets, struct collector_env *env,
                        const struct inherited *inherited)
{
    struct launch_plan plan = {
        .argv = env->options->command,
        .user = env->options->user,
        .working_dir = env->options->working_dir,
        .output = env->options->command_output,
        .variables = env->launch_variables.items,
        .variable_count = env->launch_variables.count,
        .fds = env->launch_fds.items,
        .fd_count = env->launch_fds.count,
    };
    int err = launch__hold(&targets->command, &plan, inherited);

    if (err)
        return err;
    env->launched = targets->command.pid;
    record__number_fact(env->writer, "command_pid", env->launched);
    return targets__add_held(env, env->launched);
}

int targets__hold(struct targets *targets, struct collector_env *env,
                  const struct inherited *inherited)
{
    if (env->options->system_wide && env->probe)
        probe__target_everything(env->probe);
    if (follows_everything(env->options) && stacks__follow_everything(env->stacks))
        record__note(env->writer, NOTE_WARNING, "stacks", "%s", error__text());
    int err = targets->attaching ? attach(targets, env) : 0;

    if (err || !env->options->command)
        return err;
    return targets->job ? job_host__gather(targets->job, env)
                        : hold_command(targets, env, inherited);
}

void targets__release(struct targets *targets)
{
    if (targets->job)
        job_host__release(targets->job);
    launch__release(&targets->command);
}

static void record_exit(const struct launch *command, struct writer *writer)
{
    char how[128];

    launch__describe_end(command, how, sizeof(how));
    record__mark(writer, MARK_TARGET_EXIT, how);
    record__number_fact(writer, "exit_status", command->status);
    if (command->signal || command->exec_error)
        record__note(writer, command->signal == SIGINT ? NOTE_INFO : NOTE_WARNING, "target",
                     "%s %s", command->name, how);
}

void targets__poll(struct targets *targets, struct collector_env *env, s64 now_ns)
{
    if (targets->ended)
        return;
    if (targets->command.pid) {
        targets->ended = launch__poll(&targets->command);
        if (targets->ended)
            record_exit(&targets->command, env->writer);
        return;
    }
    s64 exit_ns = 0;

    if (targets->job)
        exit_ns = job_host__tick(targets->job, now_ns);
    else if (targets->attaching && attachment__is_gone(&targets->attachment, env->probe, now_ns))
        exit_ns = now_ns;
    targets->ended = exit_ns != 0;
    if (targets->ended)
        writer__add(env->writer, &mark_type,
                    &(struct mark_record){exit_ns, MARK_TARGET_EXIT, "ended"});
}

void targets__stop(struct targets *targets)
{
    if (targets->job)
        job_host__stop(targets->job);
}

void targets__free(struct targets *targets)
{
    launch__close(&targets->command);
    attachment__free(&targets->attachment);
}

void targets__note_absence(const struct targets *targets, const struct collector_env *env)
{
    if (targets->attachment.awaiting_containers && !containers__has_targets(env->containers))
        record__note(env->writer, NOTE_WARNING, "target",
                     "no container that was named as a target ran during the recording");
}
