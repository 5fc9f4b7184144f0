/* The collector of the targets' file calls. */
#include <bpf/bpf.h>
#include <glob.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "calls/record/shared.h"
#include "platform/disks.h"
#include "probe/collector.h"
#include "probe/probe.h"
#include "probe/slot_table.h"
#include "probe/trigger.h"
#include "result/held_ids.h"
#include "result/records/call_totals.h"
#include "result/records/core.h"
#include "result/records/definitions.h"
#include "result/writer.h"

#include "calls/record/calls.skel.h"

#define TOTALS_INTERVAL_NS (500 * NS_PER_MS)
/* Long enough for every CPU to have seen that the halves changed places. */
#define SETTLING_NS (5 * NS_PER_MS)
#define COUNTING_POLLS 1000 /* of a CPU that is in the middle of a count */
#define LAST_COLLECTION_MS 100
/* Process churn makes tens of thousands a second, of over 500 bytes each. */
#define MAX_HELD_TOTALS 2048
#define TABLES_BYTES (16 << 20)
#define MIN_SLOTS 16
/* Room for those that find their slots taken. */
#define THREADS 6144
#define SYSTEM_WIDE_THREADS 16384
#define OPERATIONS 12288
#define OPERATIONS_PER_CPU 256 /* an LRU map holds some free entries back for each CPU */
/* In summary mode, a quick call's times are stored to this grain, which halves their size. */
#define GRAIN_NS 1024

struct calls {
    struct collector_env *env;
    struct probe *probe;
    struct writer *writer;
    struct calls_bpf *bpf;
    struct hook_state *hooks;
    struct call_counts *tables;
    struct operation *operations;
    u32 cpus, slots;
    bool trace;

    struct call_totals totals;
    u64 summed_here, unnamed;
    s64 next_swap_ns, swapped_ns; /* swapped_ns is 0 once the idle half is empty */
};

static void keep_call(struct calls *calls, struct call_record call)
{
    if (!calls->trace && call__span_ns(&call) < SLOW_CALL_NS) {
        call.time_ns &= ~(s64)(GRAIN_NS - 1);
        call.duration_ns = (call.duration_ns + GRAIN_NS / 2) & ~(u64)(GRAIN_NS - 1);
    }
    writer__add(calls->writer, &call_type, &call);
}

static void take_call(void *context, const void *bytes, size_t size UNUSED)
{
    const struct call_event *event = bytes;
    struct calls *calls = context;

    if (event->use & USE_KEEP) {
        keep_call(calls, event->call);
        trigger__offer_call(calls->env->trigger, &event->call);
    }
    if (!(event->use & USE_COUNT))
        return;
    if (call_totals__add(&calls->totals, &event->call, event->region_shift))
        record__tally(calls->writer, "lost_calls", 1);
    calls->summed_here++;
    if (calls->totals.counts.count >= MAX_HELD_TOTALS)
        call_totals__write(&calls->totals, calls->writer);
}

static bool any_hook_is_counting(const struct calls *calls, u32 cpu)
{
    bool counting = false;

    for (u32 hook = 0; hook < COUNTING_HOOKS; hook++)
        counting |=
            __atomic_load_n(&calls->hooks[cpu * CALL_HOOKS + hook].counting, __ATOMIC_ACQUIRE);
    return counting;
}

static void collect_table(struct calls *calls, u32 cpu, u32 hook, u32 half)
{
    struct call_counts *counts =
        calls->tables + (size_t)table_number(cpu, hook, half) * calls->slots;
    u8 *marks = calls->hooks[cpu * CALL_HOOKS + hook].marks[half];

    for (u32 slot = 0; slot < calls->slots; slot++, counts++) {
        if (!marks[slot])
            continue;
        if (call_totals__merge(&calls->totals, counts))
            record__tally(calls->writer, "lost_calls", counts->sums.count);
        memset(counts, 0, sizeof(*counts));
        marks[slot] = 0;
    }
}

/*
 * A hook that was held up, on a virtual CPU for one, may still be writing to the idle half. Once
 * it has been seen outside its count, it can only write to the other. A busy CPU is asked again.
 */
static bool cpu_has_moved_on(const struct calls *calls, u32 cpu)
{
    for (int attempt = 0; attempt < COUNTING_POLLS; attempt++) {
        if (!any_hook_is_counting(calls, cpu))
            return true;
    }
    return false;
}

/* Returns false if a CPU's tables have to wait. */
static bool collect_half(struct calls *calls, u32 half)
{
    bool whole = true;

    for (u32 cpu = 0; cpu < calls->cpus; cpu++) {
        if (!cpu_has_moved_on(calls, cpu)) {
            whole = false;
            continue;
        }
        for (u32 hook = 0; hook < COUNTING_HOOKS; hook++)
            collect_table(calls, cpu, hook, half);
    }
    return whole;
}

static void write_totals(struct calls *calls)
{
    call_totals__write(&calls->totals, calls->writer);
    record__tally(calls->writer, "calls_summed_outside_kernel", calls->summed_here);
    calls->summed_here = 0;
}

static void tick(void *self, s64 now_ns)
{
    struct calls *calls = self;
    volatile u32 *half = &calls->bpf->bss->filling_half;

    if (calls->swapped_ns) {
        if (now_ns - calls->swapped_ns >= SETTLING_NS && collect_half(calls, !*half)) {
            write_totals(calls);
            calls->swapped_ns = 0;
        }
    } else if (now_ns >= calls->next_swap_ns) {
        __atomic_store_n(half, !*half, __ATOMIC_SEQ_CST);
        calls->swapped_ns = clock__now();
        while (calls->next_swap_ns <= now_ns)
            calls->next_swap_ns += TOTALS_INTERVAL_NS;
    }
}

struct unseen_ends {
    struct calls *calls;
    s64 missing; /* operations that began, and have neither ended nor been found */
};

static int end_unseen(void *context, const void *entry)
{
    struct unseen_ends *ends = context;
    const struct operation *operation = entry;
    struct call_event event = operation->event;

    if (operation->fixed_file) { /* a registered file may be a socket */
        ends->calls->unnamed++;
    } else {
        call_event__end_unseen(&event);
        call_event__settle(&event);
        event.use = USE_COUNT | (ends->calls->trace ? USE_KEEP : 0);
        take_call(ends->calls, &event, sizeof(event));
    }
    return !--ends->missing;
}

/* Operations that are in flight, or were reaped without a system call. */
static void end_pending_operations(struct calls *calls)
{
    struct unseen_ends ends = {calls, 0};

    for (size_t i = 0; i < (size_t)calls->cpus * CALL_HOOKS; i++) {
        ends.missing += (s64)(calls->hooks[i].operations_begun - calls->hooks[i].operations_ended);
        calls->unnamed += calls->hooks[i].operations_unnamed;
    }
    if (ends.missing > 0)
        slot_table__walk(&SLOT_TABLE_IN(calls->bpf, operation), end_unseen, &ends);
    record__tally(calls->writer, "lost_calls", MAX(ends.missing, 0));
    record__tally(calls->writer, "skipped_registered_file_calls", calls->unnamed);
}

/* One on a registered file may be on a socket, and one whose success is not told may be over. */
static bool has_pending_operation(void *self, u64 task)
{
    const struct calls *calls = self;

    for (size_t i = 0; i < OPERATION_SLOTS; i++) {
        const struct operation *operation = &calls->operations[i];

        if (operation->slot.key && operation->event.call.task == task && !operation->fixed_file &&
            !operation->only_failure)
            return true;
    }
    return false;
}

struct holding {
    struct held_ids *held;
    u32 file_offset;
};

/* A call takes its task and its stack at its end. */
static int hold_caller(void *context, const void *entry)
{
    const struct holding *holding = context;

    held_ids__add(holding->held, *(const u64 *)((const u8 *)entry + holding->file_offset));
    return 0;
}

static int hold_operation(void *held, const void *entry)
{
    const struct call_record *call = &((const struct operation *)entry)->event.call;

    held_ids__add(held, call->task);
    held_ids__add(held, call->stack);
    held_ids__add(held, call->file);
    return 0;
}

static void hold(void *self, struct held_ids *held)
{
    const struct calls_bpf *bpf = ((struct calls *)self)->bpf;

    slot_table__walk(&SLOT_TABLE_IN(bpf, caller), hold_caller,
                     &(struct holding){held, bpf->rodata->caller_file_offset});
    slot_table__walk(&SLOT_TABLE_IN(bpf, operation), hold_operation, held);
}

static void stop(void *self)
{
    struct calls *calls = self;

    /* Calls that began while recording was on can still end, until the hooks are gone. */
    probe__detach(calls->probe, calls->bpf->obj);
    probe__drain(calls->probe);
    end_pending_operations(calls);
    for (u32 half = 0; half < 2; half++) {
        for (int attempt = 0; attempt < LAST_COLLECTION_MS && !collect_half(calls, half); attempt++)
            clock__sleep(NS_PER_MS);
    }
    write_totals(calls);
}

static void close_calls(void *self)
{
    struct calls *calls = self;

    if (!calls)
        return;
    calls->env->has_pending_operation = NULL;
    if (calls->bpf) {
        probe__detach(calls->probe, calls->bpf->obj);
        probe__unmap_array(calls->bpf->maps.hook_states, calls->hooks);
        probe__unmap_array(calls->bpf->maps.totals, calls->tables);
        probe__unmap_array(calls->bpf->maps.operation_slots, calls->operations);
    }
    calls_bpf__destroy(calls->bpf);
    call_totals__free(&calls->totals);
    free(calls);
}

/* Before Linux 6.0 the tracepoints name no request, and requests have another layout. */
static bool can_follow_uring(void)
{
    return probe__tracepoint_arguments("io_uring_submit_req") == 1 ||
           probe__tracepoint_arguments("io_uring_submit_sqe") == 2;
}

static void configure(struct calls *calls, const struct collect_options *options)
{
    struct calls_bpf *bpf = calls->bpf;
    struct call_config *config = (struct call_config *)&bpf->rodata->call_config;
    u32 tables = table_number(calls->cpus, 0, 0);

    calls->slots = MAX_TOTAL_SLOTS;
    while (calls->slots > MIN_SLOTS &&
           sizeof(struct call_counts) * tables * calls->slots > TABLES_BYTES)
        calls->slots /= 2;
    memcpy(config->syscalls, syscall_rules, sizeof(syscall_rules));
    memcpy(config->aio, aio_rules, sizeof(aio_rules));
    memcpy(config->uring, uring_rules, sizeof(uring_rules));
    config->slots = calls->slots;
    config->trace = calls->trace;
    bpf_map__set_max_entries(bpf->maps.hook_states, calls->cpus * CALL_HOOKS);
    bpf_map__set_max_entries(bpf->maps.totals, tables * calls->slots);
    bpf_map__set_max_entries(bpf->maps.caller_overflow,
                             options->system_wide ? SYSTEM_WIDE_THREADS : THREADS);
    bpf_map__set_max_entries(bpf->maps.operation_overflow,
                             OPERATIONS + calls->cpus * OPERATIONS_PER_CPU);
    config->follows_uring = can_follow_uring();
    if (config->follows_uring)
        return;
    bpf_program__set_autoload(bpf->progs.uring_submit, false);
    bpf_program__set_autoload(bpf->progs.uring_submit_sqe, false);
    bpf_program__set_autoload(bpf->progs.uring_complete, false);
    if (probe__tracepoint_arguments("io_uring_complete") >= 0)
        record__note(calls->writer, NOTE_UNAVAILABLE, URING_CALLS_TOPIC,
                     "they need Linux 6.0; their block requests are recorded");
}

static int load(struct calls *calls, const struct collect_options *options)
{
    int cpus = libbpf_num_possible_cpus();

    if (probe__tracepoint_arguments("sys_enter") < 0)
        return fail(-ENOTSUP, "this kernel has no system call tracepoints");
    if (cpus < 0)
        return fail(-EIO, "cannot count the CPUs: %s", strerror(-cpus));
    calls->cpus = cpus;
    calls->bpf = calls_bpf__open_fitted();
    if (!calls->bpf)
        return fail(-ENOTSUP, "cannot open the BPF object: %s", strerror(errno));
    configure(calls, options);
    int err = probe__load(calls->probe, calls->bpf->obj);

    if (err)
        return err;
    calls->hooks = probe__map_array(calls->bpf->maps.hook_states);
    calls->tables = probe__map_array(calls->bpf->maps.totals);
    calls->operations = probe__map_array(calls->bpf->maps.operation_slots);
    if (!calls->hooks || !calls->tables || !calls->operations)
        return fail(-ENOMEM, "cannot map the totals of file calls");
    return probe__attach(calls->probe, calls->bpf->obj, "call");
}

/* A file names its partition, and a request its whole disk. With these a reader can match them. */
static void record_partitions(struct collector_env *env)
{
    struct disk_list disks = {0};

    vec_each(device, &env->options->devices)
        disks__resolve("/sys", *device, &disks);
    vec_each(disk, &disks) {
        char pattern[2 * DISK_NAME_BYTES + 32], number[32], name[64];
        glob_t found = {0};

        snprintf(pattern, sizeof(pattern), "/sys/block/%s/%s*/dev", disk->text, disk->text);
        glob(pattern, 0, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++) {
            if (file__read_text(number, sizeof(number), "%s", found.gl_pathv[i]))
                continue;
            snprintf(name, sizeof(name), PARTITION_FACT "%s", number);
            record__text_fact(env->writer, name, disk->text);
        }
        globfree(&found);
    }
    vec_free(&disks);
}

static int open_calls(struct collector_env *env, void **self)
{
    struct calls *calls = calloc(1, sizeof(*calls));

    if (!calls)
        return fail_memory();
    calls->env = env;
    calls->probe = env->probe;
    calls->writer = env->writer;
    calls->trace = env->options->calls == CALLS_TRACE;
    int err = load(calls, env->options);

    if (err) {
        close_calls(calls);
        return err;
    }
    probe__handle(env->probe, EVENT_CALL, take_call, calls);
    probe__name_counter(env->probe, COUNTER_LOST_CALLS, "lost_calls");
    probe__name_counter(env->probe, COUNTER_LOST_SINGLE_CALLS, LOST_SINGLE_CALLS_TALLY);
    probe__name_counter(env->probe, COUNTER_32_BIT_CALLS, CALLS_32_BIT_TALLY);
    probe__name_counter(env->probe, COUNTER_WRITE_STACK_LIMITS, WRITE_STACK_LIMITS_TALLY);
    record_partitions(env);
    env->has_pending_operation = has_pending_operation;
    env->operations = calls;
    *self = calls;
    return 0;
}

static int start(void *self)
{
    struct calls *calls = self;

    record__text_fact(calls->writer, CALLS_FACT, calls->trace ? "trace" : "summary");
    calls->next_swap_ns = clock__now() + TOTALS_INTERVAL_NS;
    return 0;
}

static bool wanted(const struct collect_options *options)
{
    return options->calls != CALLS_NONE;
}

/* Whoever asks for every call would rather have an error than a result without them. */
static bool essential(const struct collect_options *options)
{
    return options->calls == CALLS_TRACE;
}

static void check(struct checklist *list)
{
    bool calls = probe__tracepoint_arguments("sys_enter") >= 0;
    bool uring = can_follow_uring();

    list->add(list, CALLS_TOPIC, calls,
              calls ? "system call tracepoints" : "no system call tracepoints",
              calls ? NULL : "use a kernel built with CONFIG_FTRACE_SYSCALLS");
    list->add(list, URING_CALLS_TOPIC, uring,
              uring ? "io_uring tracepoints" : "no io_uring tracepoint that names the request",
              uring ? NULL : "use Linux 6.0 or later, built with CONFIG_IO_URING");
}

const struct collector calls_collector = {
    .name = CALLS_TOPIC,
    .bpf = BPF_NEEDED,
    .costly = true,
    .essential = essential,
    .wanted = wanted,
    .open = open_calls,
    .start = start,
    .tick = tick,
    .hold = hold,
    .stop = stop,
    .close = close_calls,
    .check = check,
};
