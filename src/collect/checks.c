#include "collect/checks.h"

#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "platform/perf.h"
#include "platform/privilege.h"
#include "platform/processes.h"
#include "probe/probe.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"

static bool report(struct checklist *list, const char *name, bool available, const char *detail,
                   const char *fix)
{
    list->add(list, name, available, detail, available ? NULL : fix);
    return available;
}

static bool has_either(int capability)
{
    return privilege__has(capability) || privilege__has(CAP_SYS_ADMIN);
}

static bool check_privilege(struct checklist *list)
{
    bool bpf = has_either(CAP_BPF), perfmon = has_either(CAP_PERFMON);
    const char *detail = "CAP_BPF and CAP_PERFMON are missing";

    if (bpf && perfmon)
        detail = geteuid() ? "CAP_BPF and CAP_PERFMON" : "root";
    else if (bpf || perfmon)
        detail = bpf ? "CAP_PERFMON is missing" : "CAP_BPF is missing";
    return report(list, "privilege", bpf && perfmon, detail,
                  geteuid() ? "run with sudo, or `sudo setcap cap_bpf,cap_perfmon+ep` on platio; "
                              "`collect hotspots` needs neither"
                            : "start the container with --cap-add BPF --cap-add PERFMON");
}

static bool check_btf(struct checklist *list)
{
    bool found = !access(BTF_PATH, R_OK);

    return report(list, "BTF", found, found ? BTF_PATH : "there is no " BTF_PATH,
                  "mount sysfs, or use a kernel built with CONFIG_DEBUG_INFO_BTF=y");
}

static bool check_bpf(struct checklist *list, bool privileged)
{
    if (!privileged)
        return report(list, "BPF", false, "it needs privilege", "see privilege");
    int err = probe__usable();

    return report(list, "BPF", !err, err ? error__text() : "tracing programs load",
                  err == -EPERM ? "the capabilities must be the host's, not a user namespace's, "
                                  "and seccomp and security modules must allow bpf()"
                                : "use a distribution's kernel, 5.10 or later");
}

static void check_build(struct checklist *list)
{
    const char *why_portable = probe__why_portable();
    char detail[256] = "recent";

    if (why_portable)
        snprintf(detail, sizeof(detail), "portable: %s", why_portable);
    report(list, "BPF build", true, detail, NULL);
}

/* Collectors report on their optional ones. */
static bool check_tracepoints(struct checklist *list)
{
    bool found = !probe__check_tracepoints();

    return report(list, "tracepoints", found, found ? "block layer and scheduler" : error__text(),
                  "use a kernel built with CONFIG_BLOCK, CONFIG_BPF_EVENTS and BTF");
}

/* Integrity mode does no harm. Confidentiality mode takes the helper that reads kernel memory. */
static bool check_lockdown(struct checklist *list, bool bpf)
{
    char text[128];

    file__read_text(text, sizeof(text), "/sys/kernel/security/lockdown");
    char *mode = strchr(text, '[');
    const char *detail = "its mode is not known, since securityfs is not mounted";

    if (mode) {
        detail = ++mode;
        mode[strcspn(mode, "]")] = '\0';
    }
    bool readable = bpf ? probe__has_helper(BPF_FUNC_probe_read_kernel)
                        : strcmp(detail, "confidentiality") != 0;

    if (!mode && bpf)
        detail = readable ? "BPF may read kernel memory" : "BPF may not read kernel memory";
    return report(list, "lockdown", readable, detail,
                  "boot with lockdown=integrity instead of confidentiality");
}

static void check_perf_events(struct checklist *list)
{
    char level[16], detail[128];

    if (file__read_text(level, sizeof(level), "/proc/sys/kernel/perf_event_paranoid")) {
        report(list, "perf_event_paranoid", false, "this kernel has no perf events",
               "use a kernel built with CONFIG_PERF_EVENTS");
        return;
    }
    int err = perf__try(0);
    const char *allowed = has_either(CAP_PERFMON) ? "allowed" : "allowed for your own processes";

    snprintf(detail, sizeof(detail), "%s; perf events: %s", level, err ? strerror(-err) : allowed);
    report(list, "perf_event_paranoid", !err, detail,
           "run with sudo, or `sudo sysctl kernel.perf_event_paranoid=2`");
}

static void check_processes(struct checklist *list)
{
    int err = processes__check_proc();
    bool others = privilege__has(CAP_SYS_PTRACE);

    report(list, "/proc", !err, err ? "it is not of this PID namespace" : "mounted", error__text());
    report(list, "other users' stacks", others,
           others ? "their mappings can be read" : "their mappings cannot be read",
           "run with sudo, or add cap_sys_ptrace and cap_dac_read_search");
}

bool checks__run(struct checklist *list)
{
    bool privileged = check_privilege(list), btf = check_btf(list);
    bool bpf = check_bpf(list, privileged);

    if (bpf)
        check_build(list);
    bool tracepoints = check_tracepoints(list), unlocked = check_lockdown(list, bpf);

    check_perf_events(list);
    check_processes(list);
    for (const struct collector *const *collector = collector_table; *collector; collector++) {
        if ((*collector)->check)
            (*collector)->check(list);
    }
    return btf && bpf && tracepoints && unlocked;
}
