/* The options that choose what is recorded. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/units.h"
#include "cli/collect_options.h"

static int set_pids(void *settings, const char *value)
{
    struct collect_options *options = settings;
    char number[32];
    s64 pid;

    do {
        size_t length = strcspn(value, ",");

        snprintf(number, sizeof(number), "%.*s", (int)length, value);
        if (units__parse_integer(number, 1, INT32_MAX, &pid))
            return -EINVAL;
        if (vec_push(&options->pids, (pid_t)pid))
            return -ENOMEM;
        value += length;
    } while (*value++);
    return 0;
}

static int set_once(const char **setting, const char *value)
{
    if (!*value)
        return fail(-EINVAL, "the name is empty");
    if (*setting && strcmp(*setting, value) != 0)
        return fail(-EINVAL, "it can be given only once");
    *setting = value;
    return 0;
}

static int set_process(void *settings, const char *value)
{
    return set_once(&((struct collect_options *)settings)->process_name, value);
}

static int set_cgroup(void *settings, const char *value)
{
    return set_once(&((struct collect_options *)settings)->cgroup, value);
}

static int set_container(void *settings, const char *value)
{
    return set_once(&((struct collect_options *)settings)->containers.container, value);
}

static int set_pod(void *settings, const char *value)
{
    return set_once(&((struct collect_options *)settings)->containers.pod, value);
}

static int set_namespace(void *settings, const char *value)
{
    return set_once(&((struct collect_options *)settings)->containers.namespace, value);
}

static int set_user(void *settings, const char *value)
{
    return set_once(&((struct collect_options *)settings)->user, value);
}

static int set_system_wide(void *settings, UNUSED const char *value)
{
    ((struct collect_options *)settings)->system_wide = true;
    return 0;
}

static int set_duration(void *settings, const char *value)
{
    struct collect_options *options = settings;

    options->duration_ns = 0;
    if (!strcmp(value, "unlimited"))
        return 0;
    int err = units__parse_duration(value, NS_PER_S, &options->duration_ns);

    return err || options->duration_ns > 0 ? err : fail(-EINVAL, "it must be more than 0");
}

static int add_device(void *settings, const char *value)
{
    return vec_push(&((struct collect_options *)settings)->devices, value);
}

const struct option_row target_option_rows[] = {
    {"target-pid", 'p', "PID", "attach to a process and its descendants; repeatable", set_pids},
    {"target-process", 0, "NAME", "attach to every process of this name", set_process},
    {"target-cgroup", 0, "PATH", "attach to the processes in and below a cgroup", set_cgroup},
    {"target-container", 0, "GLOB", "follow the containers of this name or id, later ones too",
     set_container},
    {"target-pod", 0, "GLOB", "follow the Kubernetes pods of this name", set_pod},
    {"target-namespace", 0, "GLOB", "follow the pods in this namespace", set_namespace},
    {"system-wide", 'a', NULL, "every process is a target", set_system_wide},
    {"analyze-system", 0, NULL, NULL, set_system_wide},
    {"duration", 'd', "SECONDS", "stop recording after this long", set_duration},
    {"device", 0, "DEV", "only this device and those beneath it; repeatable", add_device},
    {"user", 0, "NAME", "run the command as this user", set_user},
    {0},
};

int target_options__finish(struct collect_options *options, char **command)
{
    options->command = command && *command ? command : NULL;
    if (options->system_wide && collect_options__attaches(options))
        return fail(-EINVAL, "-a makes every process a target: leave out -a or the other target");
    if (options->user && !options->command)
        return fail(-EINVAL, "--user needs a command to run");
    return 0;
}
