#include "collect/facts.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "result/records/core.h"
#include "result/records/job.h"
#include "result/writer.h"

#define CLOCK_TRIES 3
#define MAX_FACT_BYTES 4096
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%"

/* Quoted so that a shell reads the same word back. */
static void print_word(FILE *out, const char *word)
{
    if (*word && !word[strspn(word, PLAIN_CHARACTERS)]) {
        fputs(word, out);
        return;
    }
    fputc('\'', out);
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\''", out);
        else
            fputc(*word, out);
    }
    fputc('\'', out);
}

static void separate(FILE *out, const char *separator)
{
    if (ftell(out) > 0)
        fputs(separator, out);
}

static void print_arguments(FILE *out, const struct collect_options *options)
{
    for (char **word = options->command ? options->command + 1 : NULL; word && *word; word++) {
        separate(out, " ");
        print_word(out, *word);
    }
}

static void print_target(FILE *out, const char *kind, const char *name)
{
    if (name) {
        separate(out, ", ");
        fprintf(out, "%s%s", kind, name);
    }
}

static void print_targets(FILE *out, const struct collect_options *options)
{
    print_target(out, "", options->system_wide ? "system-wide" : NULL);
    print_target(out, "command ", options->command ? options->command[0] : NULL);
    print_target(out, "process ", options->process_name);
    print_target(out, "cgroup ", options->cgroup);
    print_target(out, "container ", options->containers.container);
    print_target(out, "pod ", options->containers.pod);
    print_target(out, "namespace ", options->containers.namespace);
    vec_each(pid, &options->pids) {
        separate(out, ", ");
        fprintf(out, "pid %d", *pid);
    }
}

static void print_devices(FILE *out, const struct collect_options *options)
{
    vec_each(device, &options->devices) {
        separate(out, " ");
        print_word(out, *device);
    }
}

/* An empty text is left out, and a very long one is cut. */
static int write_printed(struct writer *writer, const char *name,
                         void (*print)(FILE *, const struct collect_options *),
                         const struct collect_options *options)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return fail_memory();
    print(out, options);
    int err = fclose(out) ? fail_memory() : 0;

    if (!err && size > MAX_FACT_BYTES)
        memcpy(text + MAX_FACT_BYTES - 3, "...", 4);
    if (!err && size)
        record__text_fact(writer, name, text);
    free(text);
    return err;
}

int facts__write(struct writer *writer, const struct collect_options *options)
{
    struct utsname system;
    char boot[64];

    if (uname(&system))
        return fail_errno("cannot read the kernel's name");
    record__text_fact(writer, "version", PACKAGE_VERSION);
    record__text_fact(writer, "hostname", system.nodename);
    record__text_fact(writer, "kernel", system.release);
    if (!file__read_text(boot, sizeof(boot), "/proc/sys/kernel/random/boot_id"))
        record__text_fact(writer, BOOT_FACT, boot);
    record__text_fact(writer, "machine", system.machine);
    record__number_fact(writer, "cpus", sysconf(_SC_NPROCESSORS_ONLN));
    record__text_fact(writer, "analysis", analysis_names[options->analysis]);
    record__number_fact(writer, "block_tracing", options->block_tracing);
    record__number_fact(writer, "system_wide", options->system_wide);
    if (options->keep_last_ns)
        record__number_fact(writer, "keep_last_ns", options->keep_last_ns);
    if (options->keep_bytes)
        record__number_fact(writer, "keep_bytes", (s64)options->keep_bytes);
    if (options->save_on_slow_ns)
        record__number_fact(writer, "save_on_slow_ns", options->save_on_slow_ns);
    if (options->flush)
        record__number_fact(writer, "flush", 1);
    if (options->command)
        record__text_fact(writer, "command", options->command[0]);
    int err = write_printed(writer, "arguments", print_arguments, options);

    if (!err)
        err = write_printed(writer, "targets", print_targets, options);
    return err ? err : write_printed(writer, "device_filter", print_devices, options);
}

static u64 read_tsc(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    u64 ticks;

    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

/* The quickest of a few readings is the one that nothing interrupted. */
void facts__write_clocks(struct writer *writer, s64 *now_ns, s64 *wall_ns)
{
    struct clocks_record best = {0};
    s64 best_span = INT64_MAX;

    for (int i = 0; i < CLOCK_TRIES; i++) {
        struct clocks_record clocks;
        s64 before = clock__now();

        clocks.raw_ns = clock__read(CLOCK_MONOTONIC_RAW);
        clocks.tsc = read_tsc();
        clocks.wall_ns = clock__read(CLOCK_REALTIME);
        s64 span = clock__now() - before;

        clocks.time_ns = before + span / 2;
        if (span < best_span) {
            best = clocks;
            best_span = span;
        }
    }
    writer__add(writer, &clocks_type, &best);
    *now_ns = best.time_ns;
    *wall_ns = best.wall_ns;
}
