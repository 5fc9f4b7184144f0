/*
 * DPDK is called by name, without its headers: these few signatures are the same from 20.11 on,
 * while the version of its symbols changes every year.
 */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "dpdk/record/library/library.h"

#define ADD_CALLBACK "rte_eth_add_first_rx_callback" /* ahead of any that filters packets */
#define MAX_QUEUES 1024                              /* RTE_MAX_QUEUES_PER_PORT */
#define FAST_PATH_WORDS 16                           /* of an entry of rte_eth_fp_ops */

struct array {
    void *start;
    size_t size;
};

static struct {
    int (*start)(u16 port);
    const void *(*add_callback)(u16 port, u16 queue, __typeof__(polls__on_receive) *, void *user);
    int (*is_valid_port)(u16 port);
    int (*get_name)(u16 port, char *name);
    const char *(*runtime_dir)(void);
    void *scope;
    struct array devices, fast_paths;
} dpdk;

struct port {
    char name[PORT_NAME_BYTES];
    struct rx_queue queues[MAX_QUEUES];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct port *ports[MAX_PORTS];
static bool found, any_hooked;

struct module_search {
    int skip;
    char name[PATH_MAX];
};

static int name_module(struct dl_phdr_info *info, UNUSED size_t size, void *context)
{
    struct module_search *search = context;

    if (search->skip--)
        return 0;
    snprintf(search->name, sizeof(search->name), "%s", info->dlpi_name);
    return 1;
}

/* A module that brought DPDK in with RTLD_LOCAL, as a plugin or an interpreter's extension does. */
static void *find_private_scope(void)
{
    for (int number = 1;; number++) {
        struct module_search search = {number};

        /* dlopen inside the callback would take the loader's locks in the wrong order. */
        if (!dl_iterate_phdr(name_module, &search))
            return NULL;
        void *module = dlopen(search.name, RTLD_LAZY | RTLD_NOLOAD);

        if (module && dlsym(module, ADD_CALLBACK))
            return module;
        if (module)
            dlclose(module);
    }
}

static struct array find_array(const char *name)
{
    void *start = dlsym(dpdk.scope, name);
    const ElfW(Sym) *symbol = NULL;
    Dl_info info;

    if (!start || !dladdr1(start, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return (struct array){0};
    return (struct array){start, symbol->st_size};
}

/* Takes no lock of ours, as a caller may hold the loader's. Every caller finds the same. */
bool ports__find_dpdk(bool everywhere)
{
    if (PUBLISHED(found))
        return true;
    bool global = dlsym(RTLD_DEFAULT, ADD_CALLBACK);
    void *module = !global && everywhere ? find_private_scope() : NULL;

    if (global || module) {
        dpdk.scope = global ? RTLD_DEFAULT : module;
        dpdk.start = dlsym(global ? RTLD_NEXT : module, "rte_eth_dev_start");
        dpdk.add_callback = dlsym(dpdk.scope, ADD_CALLBACK);
        dpdk.is_valid_port = dlsym(dpdk.scope, "rte_eth_dev_is_valid_port");
        dpdk.get_name = dlsym(dpdk.scope, "rte_eth_dev_get_name_by_port");
        dpdk.runtime_dir = dlsym(dpdk.scope, "rte_eal_get_runtime_dir");
        dpdk.devices = find_array("rte_eth_devices");
        dpdk.fast_paths = find_array("rte_eth_fp_ops");
        PUBLISH(found, dpdk.is_valid_port && dpdk.get_name);
    }
    dlerror(); /* the program must not find our failures there */
    return PUBLISHED(found);
}

int ports__start(u16 port)
{
    int (*start)(u16) = dpdk.start ?: (int (*)(u16))dlsym(RTLD_NEXT, "rte_eth_dev_start");

    return start ? start(port) : -ENOSYS;
}

/* Callbacks outlive a stop of the port, so each queue gets one for life. */
static void hook_queues(u16 number, struct port *port, const int *dpdk_errno)
{
    dpdk.get_name(number, port->name);
    /* Hairpin queues refuse too, so a refusal does not mark the end. */
    for (int i = 0; i < MAX_QUEUES; i++) {
        struct rx_queue *queue = &port->queues[i];

        if (queue->hooked)
            continue;
        polls__init_queue(queue, port->name);
        queue->hooked = dpdk.add_callback(number, i, polls__on_receive, queue) != NULL;
        if (!queue->hooked && dpdk_errno && *dpdk_errno == ENOTSUP)
            STORE(polls__region()->callbacks_refused, 1);
    }
    STORE(any_hooked, true);
}

void ports__hook(u16 number)
{
    int *dpdk_errno = dlsym(dpdk.scope, "per_lcore__rte_errno");
    int saved = dpdk_errno ? *dpdk_errno : 0;

    if (number >= MAX_PORTS)
        return;
    pthread_mutex_lock(&lock);
    if (!ports[number])
        ports[number] = calloc(1, sizeof(struct port));
    if (ports[number])
        hook_queues(number, ports[number], dpdk_errno);
    pthread_mutex_unlock(&lock);
    if (dpdk_errno)
        *dpdk_errno = saved;
}

static bool has_fast_paths(void)
{
    return dpdk.fast_paths.size && dpdk.devices.size;
}

/*
 * Reads only static arrays, because the program may be closing a port or unmapping DPDK's memory
 * at this moment. Whatever the version's layout, the fast path of a started port points to its
 * callback lists in rte_eth_devices, and that of any other port does not.
 */
static bool is_running(size_t port)
{
    uintptr_t *words = (uintptr_t *)dpdk.fast_paths.start + port * FAST_PATH_WORDS;

    for (int i = 0; i < FAST_PATH_WORDS; i++)
        if (LOAD(words[i]) - (uintptr_t)dpdk.devices.start < dpdk.devices.size)
            return true;
    return false;
}

void ports__look(struct shared_process *process)
{
    size_t count =
        has_fast_paths() ? dpdk.fast_paths.size / sizeof(uintptr_t) / FAST_PATH_WORDS : MAX_PORTS;

    for (size_t port = 0; port < MIN(count, MAX_PORTS); port++) {
        /* 20.11 has no fast paths to tell by, but it never unmaps its memory either. */
        bool running = has_fast_paths() ? is_running(port) : dpdk.is_valid_port(port);

        if (running && (!process->running[port] || !has_fast_paths()))
            ports__hook(port);
        if (running && !process->has_runtime_dir && dpdk.runtime_dir) {
            snprintf(process->runtime_dir, sizeof(process->runtime_dir), "%s", dpdk.runtime_dir());
            PUBLISH(process->has_runtime_dir, 1);
        }
        if (running != process->running[port])
            STORE(process->running[port], running);
    }
}

bool ports__any_hooked(void)
{
    return LOAD(any_hooked);
}

void ports__reset_lock(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}
