/* platio collect */
#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "cli/collect_options.h"
#include "cli/import.h"
#include "cli/summary.h"
#include "collect/collection.h"
#include "collect/custom.h"
#include "collect/job/host.h"
#include "collect/job/member.h"
#include "platform/privilege.h"

extern const struct command collect_command;

static int report_failure(void)
{
    log__error("%s", error__text());
    return EXIT_COLLECT_FAILED;
}

static int is_csv(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');

    return dot && !strcasecmp(dot, ".csv");
}

/* One by one, so that a bad file costs only itself. */
static void import_custom_data(const char *result)
{
    char path[PATH_MAX + NAME_MAX + sizeof(CUSTOM_DATA_FOLDER) + 2];
    struct dirent **entries;
    struct stat status;

    snprintf(path, sizeof(path), "%s/" CUSTOM_DATA_FOLDER, result);
    int count = scandir(path, &entries, is_csv, alphasort);

    for (int i = 0; i < count; i++) {
        snprintf(path, sizeof(path), "%s/" CUSTOM_DATA_FOLDER "/%s", result, entries[i]->d_name);
        if (lstat(path, &status) || !S_ISREG(status.st_mode))
            log__warn("%s is not imported: it is not a plain file", path);
        else if (cli__import(result, (const char *[]){path}, 1))
            log__warn("the custom collector's data is not imported: %s", error__text());
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
}

static void present(const struct collect_settings *settings, const char *result)
{
    /* What follows opens files by name, in folders that the user can change. */
    if (privilege__drop_added()) {
        log__warn("the result is in %s, but capabilities cannot be given up to read it: %s", result,
                  strerror(errno));
        return;
    }
    if (settings->options.custom_collector)
        import_custom_data(result);
    if (settings->options.quiet || settings->no_summary)
        log__info("the result is in %s", result);
    else if (cli__print_summary(result, stderr))
        log__warn("the result is in %s, but it has no summary: %s", result, error__text());
}

/* Runs a collection that has started. Fails if the result is not whole, and has said so. */
static int record(const struct collect_settings *settings, struct collection *collection)
{
    if (!settings->options.command)
        log__info("recording into %s; Ctrl-C ends it", collection__path(collection));
    while (collection__step(collection, COLLECTION_TICK_NS))
        continue;
    int err = collection__finish(collection);

    if (err)
        log__error("%s; the result holds what was recorded until then", error__text());
    else
        present(settings, collection__path(collection));
    return err;
}

static int collect_alone(const struct collect_settings *settings)
{
    struct collection *collection;
    int status;

    if (collection__open(&settings->options, NULL, &collection))
        return report_failure();
    if (collection__start(collection)) {
        status = report_failure();
        collection__await_command(collection);
        if (collection__start_status(collection))
            status = collection__start_status(collection);
    } else {
        int err = record(settings, collection);

        status = collection__await_command(collection);
        if (err)
            status = EXIT_COLLECT_FAILED;
    }
    collection__close(collection);
    return status;
}

/* A failure is for the ranks to report. */
static void collect_for_job(void *settings, struct job_host *host)
{
    struct collection *collection = NULL;
    int err = collection__open(&((struct collect_settings *)settings)->options, host, &collection);

    if (err == -EEXIST)
        error__prefix("each host needs a new result of its own, such as -r job.%%h");
    if (!err)
        err = collection__start(collection);
    if (!err)
        err = record(settings, collection);
    collection__close(collection);
    job_host__close(host, err);
}

static int collect(struct collect_settings *settings)
{
    struct job job;
    int status = job__detect(&settings->options, &job);

    log__set_quiet(settings->options.quiet);
    if (!status)
        return collect_alone(settings);
    if (status > 0)
        status = member__run(&job, &settings->options, collect_for_job, settings);
    return status < 0 ? report_failure() : status;
}

static int run(int argc, char **argv)
{
    struct collect_settings settings = {
        .options = collect_options__defaults(),
        .arguments.words_before_rest = 1,
    };
    void *const tables[] = {&settings.options, &settings, &settings, &settings, &settings};
    int parsed = options__parse(&collect_command, argc, argv, tables, &settings.arguments);
    int status = EXIT_OK;

    if (!parsed)
        parsed = collect_settings__finish(&settings);
    if (parsed < 0) {
        command__usage_error(&collect_command);
        status = EXIT_COLLECT_FAILED; /* 2 could be the command's own */
    } else if (!parsed) {
        status = collect(&settings);
    }
    vec_free(&settings.arguments.words);
    collect_options__free(&settings.options);
    return status;
}

const struct command collect_command = {
    .name = "collect",
    .usage = "disk-io|hotspots|io|monitor [options] [-- COMMAND...]",
    .help = "record a command, running processes or the whole system",
    .examples = "platio collect disk-io -- ./app\n"
                "platio collect disk-io -p 1234 -d 10\n"
                "platio collect disk-io -a -d 10 --device nvme0n1\n"
                "platio collect monitor --keep-last 60 --stop-on-slow 200ms\n"
                "platio collect monitor -r live --save-on-slow 1s --save-dir incidents\n"
                "platio collect hotspots -- ./app\n"
                "platio collect io -k dpdk=true --target-process testpmd\n"
                "mpirun -n 4 platio collect disk-io -r job.%h -- ./app\n",
    .options = {target_option_rows, collect_option_rows, collect_saving_rows, collect_output_rows,
                collect_spelling_rows},
    .run = run,
};
