/*
 * A DPDK program whose polls are known: before each one, it puts the next number of packets from a
 * fixed list on its port's ring. Arguments go to the EAL. It obeys lines on standard input, and
 * answers line N with "done N".
 */
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rte_alarm.h>
#include <rte_cycles.h>
#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#define QUEUES 2
#define MOST 600

static struct rte_ring *rings[QUEUES];
static struct rte_mbuf *stock[MOST];
static uint16_t port;
static atomic_int alarms, loader_held, loader_wanted;

static void check(int failed, const char *what)
{
    if (failed)
        rte_exit(1, "%s failed\n", what);
}

static void poll_once(uint16_t queue, unsigned batch)
{
    struct rte_mbuf *received[MOST];

    rte_ring_enqueue_burst(rings[queue], (void **)stock, batch, NULL);
    check(rte_eth_rx_burst(port, queue, received, MOST) != batch, "a poll");
}

static void run_script(uint16_t queue, long polls)
{
    static const unsigned script[] = {0, 0, 4, 0, 0, 8, 0, 4, 0, 32};

    for (long i = 0; i < polls; i++)
        poll_once(queue, script[i % RTE_DIM(script)]);
}

static void *run_on_thread(void *polls)
{
    pthread_setname_np(pthread_self(), "other-poller");
    printf("tid %d\n", gettid());
    run_script(0, (long)polls);
    return NULL;
}

/* Works 30 us on each batch and then spins 10 us, and tells how it really divided its time. */
static void run_paced(long ms)
{
    uint64_t us = rte_get_tsc_hz() / 1000000, start = rte_rdtsc(), now = start, spun = 0;

    while (now - start < ms * 1000 * us) {
        poll_once(0, 4);
        rte_delay_us_block(30);
        uint64_t idle_from = rte_rdtsc();

        do
            poll_once(0, 0);
        while ((now = rte_rdtsc()) - idle_from < 10 * us);
        spun += now - idle_from;
    }
    printf("spun %f of %f\n", (double)spun / rte_get_tsc_hz(),
           (double)(now - start) / rte_get_tsc_hz());
}

static int hold_lock(struct dl_phdr_info *info, size_t size, void *unused)
{
    for (loader_held = 1; loader_wanted;)
        usleep(1000);
    return 1;
}

static void *hold_loader(void *unused)
{
    dl_iterate_phdr(hold_lock, NULL);
    return NULL;
}

static void on_alarm(void *unused)
{
    alarms++;
}

/* Alarms run on the interrupt thread, so this hangs if that thread is lost. */
static void await_alarm(void)
{
    alarms = 0;
    check(rte_eal_alarm_set(1, on_alarm, NULL), "an alarm");
    while (!alarms)
        usleep(1000);
}

static void obey(const char *line)
{
    long number = strtol(line + strcspn(line, " "), NULL, 10);
    pthread_t thread;

    if (!strncmp(line, "script", 6)) {
        run_script(0, number);
    } else if (!strncmp(line, "second", 6)) {
        run_script(1, number);
    } else if (!strncmp(line, "thread", 6)) {
        pthread_create(&thread, NULL, run_on_thread, (void *)number);
        pthread_join(thread, NULL);
    } else if (!strncmp(line, "batch", 5)) {
        poll_once(0, number);
    } else if (!strncmp(line, "paced", 5)) {
        run_paced(number);
    } else if (!strncmp(line, "restart", 7)) {
        check(rte_eth_dev_stop(port) || rte_eth_dev_start(port), "a restart");
    } else if (!strncmp(line, "hooked", 6)) {
        while (!__atomic_load_n(&rte_eth_fp_ops[port].rxq.clbk[0], __ATOMIC_ACQUIRE))
            usleep(1000);
    } else if (!strncmp(line, "lock", 4)) {
        loader_wanted = (int)number;
        if (number)
            pthread_create(&thread, NULL, hold_loader, NULL);
        while (!loader_held)
            usleep(1000);
    } else {
        check(strncmp(line, "alarm", 5), line);
        await_alarm();
    }
}

static void start_port(void)
{
    struct rte_mempool *pool = rte_pktmbuf_pool_create("pool", 1023, 0, 0, 256, SOCKET_ID_ANY);

    check(!pool || rte_pktmbuf_alloc_bulk(pool, stock, MOST), "the pool");
    for (int i = 0; i < QUEUES; i++)
        rings[i] =
            rte_ring_create(i ? "b" : "a", 1024, SOCKET_ID_ANY, RING_F_SP_ENQ | RING_F_SC_DEQ);
    port = rte_eth_from_rings("script", rings, QUEUES, rings, QUEUES, 0);
    check(rte_eth_dev_configure(port, QUEUES, 0, &(struct rte_eth_conf){0}), "configuring");
    for (int i = 0; i < QUEUES; i++)
        check(rte_eth_rx_queue_setup(port, i, 128, 0, NULL, pool), "a queue");
    check(rte_eth_dev_start(port), "starting");
}

int main(int argc, char **argv)
{
    char line[64];

    setlinebuf(stdout);
    check(rte_eal_init(argc, argv) < 0, "the EAL");
    start_port();
    printf("ready, pid %d\n", getpid());
    for (int count = 1; fgets(line, sizeof(line), stdin); count++) {
        obey(line);
        printf("done %d\n", count);
    }
    check(rte_eth_dev_stop(port) || rte_eth_dev_close(port), "closing");
    return rte_eal_cleanup();
}
