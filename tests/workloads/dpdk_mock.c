/*
 * Stands in for DPDK 23.11 or later where the real one cannot: on other architectures, with drops,
 * and with an interrupt thread that aborts if any of its state changes. Link it with -rdynamic.
 *
 * Usage: dpdk_mock [DIRECTORY [kill|refuse|allow|no-threads|poller]]
 * It serves telemetry in DIRECTORY, and has a seccomp filter that treats memfd_create as told.
 * With no-threads, its threads cannot start more. With poller, only the polling thread has a
 * filter, which kills it for gettid.
 * A number on standard input makes that many polls, of 0 and 5 packets by turns; then it says
 * "done".
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

typedef uint16_t (*rx_callback)(uint16_t, uint16_t, void **, uint16_t, uint16_t, void *);

struct callback {
    rx_callback function;
    void *user;
};

struct callback *rte_eth_devices[4];
void *rte_eth_fp_ops[4][16];

static const char *directory = "/nonexistent";
static int wake_fd, listener;
static sem_t awake;

int rte_eth_dev_is_valid_port(uint16_t port)
{
    return port == 0;
}

int rte_eth_dev_get_name_by_port(uint16_t port, char *name)
{
    return sprintf(name, "mock%d", port) < 0;
}

const char *rte_eal_get_runtime_dir(void)
{
    return directory;
}

const void *rte_eth_add_first_rx_callback(uint16_t port, uint16_t queue, rx_callback function,
                                          void *user)
{
    static struct callback only;

    if (port || queue)
        return NULL;
    if (only.function)
        abort();
    only = (struct callback){function, user};
    __atomic_store_n(&rte_eth_devices[0], &only, __ATOMIC_RELEASE);
    return &only;
}

/* The kernel keeps these registers across a system call, though a function call would not. */
static long wait_with_live_registers(int epoll_fd, struct epoll_event *event)
{
#ifdef __x86_64__
    register long result __asm__("rax") = SYS_epoll_wait, fd __asm__("rdi") = epoll_fd;
    register long to __asm__("rsi") = (long)event, most __asm__("rdx") = 1;
    register long timeout __asm__("r10") = -1, mark __asm__("r8") = 77;
    register double a __asm__("xmm0") = 1.5, b __asm__("xmm1") = 2.5;

    __asm__ volatile("syscall"
                     : "+r"(result), "+r"(fd), "+r"(to), "+r"(most), "+r"(timeout), "+r"(mark),
                       "+x"(a), "+x"(b)
                     :
                     : "rcx", "r11", "memory");
#else
    register long result __asm__("x0") = epoll_fd, to __asm__("x1") = (long)event;
    register long most __asm__("x2") = 1, timeout __asm__("x3") = -1, mask __asm__("x4") = 0;
    register long mark __asm__("x7") = 77, number __asm__("x8") = SYS_epoll_pwait;
    register double a __asm__("d0") = 1.5, b __asm__("d1") = 2.5;

    __asm__ volatile("svc 0"
                     : "+r"(result), "+r"(to), "+r"(most), "+r"(timeout), "+r"(mark), "+w"(a),
                       "+w"(b)
                     : "r"(mask), "r"(number)
                     : "memory");
#endif
    if (to != (long)event || most != 1 || timeout != -1 || mark != 77 || a != 1.5 || b != 2.5)
        abort();
    return result;
}

static void *serve_interrupts(void *unused)
{
    static char spare_stack[1 << 16];
    struct epoll_event event = {EPOLLIN};
    int epoll_fd = epoll_create1(0);
    stack_t stack = {spare_stack, 0, sizeof(spare_stack)};
    eventfd_t value;
    sigset_t mask;

    prctl(PR_SET_NAME, "dpdk-intr");
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR2);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    sigaltstack(&stack, NULL);
    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, wake_fd, &event);
    for (;;) {
        long result = wait_with_live_registers(epoll_fd, &event);

        pthread_sigmask(SIG_SETMASK, NULL, &mask);
        sigaltstack(NULL, &stack);
        if ((result != 1 && result != -EINTR) || !sigismember(&mask, SIGUSR2) ||
            sigismember(&mask, SIGUSR1) || stack.ss_sp != spare_stack)
            abort();
        if (result == 1 && !eventfd_read(wake_fd, &value))
            sem_post(&awake);
    }
    return unused;
}

static int listen_for_telemetry(void)
{
    struct sockaddr_un address = {AF_UNIX};

    listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    snprintf(address.sun_path, sizeof(address.sun_path), "%s/dpdk_telemetry.v2", directory);
    return bind(listener, (struct sockaddr *)&address, sizeof(address)) || listen(listener, 1);
}

/* Between any two answers, 1000 packets arrive: 900 received, 70 missed and 30 damaged. */
static void *serve_telemetry(void *unused)
{
    char text[256];

    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; close(fd)) {
        send(fd, "{}", 2, MSG_NOSIGNAL);
        for (int n = 1; read(fd, text, sizeof(text)) > 0; n++) {
            int length = sprintf(text,
                                 "{\"/ethdev/stats\": {\"ipackets\": %d, \"imissed\": %d, "
                                 "\"ierrors\": %d, \"rx_nombuf\": %d}}",
                                 900 * n, 70 * n, 30 * n, n);

            send(fd, text, length, MSG_NOSIGNAL);
            printf("answer %d\n", n);
        }
    }
    return unused;
}

static void confine(uint32_t call, uint32_t verdict)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, verdict),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    unsigned flags = call == SYS_gettid ? 0 : SECCOMP_FILTER_FLAG_TSYNC;

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &(struct sock_fprog){4, filter}))
        abort();
}

static void confine_as_told(const char *how)
{
    if (!strcmp(how, "poller")) {
        confine(SYS_gettid, SECCOMP_RET_KILL_PROCESS);
    } else if (!strcmp(how, "no-threads")) {
        confine(SYS_clone, SECCOMP_RET_ERRNO | EAGAIN);
        confine(SYS_clone3, SECCOMP_RET_ERRNO | EAGAIN);
    } else {
        confine(SYS_memfd_create, !strcmp(how, "kill")     ? SECCOMP_RET_KILL_PROCESS
                                  : !strcmp(how, "refuse") ? SECCOMP_RET_ERRNO | EPERM
                                                           : SECCOMP_RET_ALLOW);
    }
}

static void await_interrupt_thread(void)
{
    eventfd_write(wake_fd, 1);
    while (sem_wait(&awake))
        continue;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    char line[64];

    setlinebuf(stdout);
    directory = argc > 1 ? argv[1] : directory;
    wake_fd = eventfd(0, 0);
    sem_init(&awake, 0, 0);
    if (!listen_for_telemetry())
        pthread_create(&thread, NULL, serve_telemetry, NULL);
    pthread_create(&thread, NULL, serve_interrupts, NULL);
    await_interrupt_thread();
    if (argc > 2)
        confine_as_told(argv[2]);
    /* As in DPDK, the port starts only when all else is up. */
    __atomic_store_n(&rte_eth_fp_ops[0][1], &rte_eth_devices[0], __ATOMIC_RELEASE);
    printf("ready, pid %d\n", getpid());
    for (int count = 1; fgets(line, sizeof(line), stdin); count++) {
        const struct callback *callback = __atomic_load_n(&rte_eth_devices[0], __ATOMIC_ACQUIRE);

        for (long i = strtol(line, NULL, 10); callback && i > 0; i--)
            if (callback->function(0, 0, NULL, i % 2 * 5, 32, callback->user) != i % 2 * 5)
                abort();
        await_interrupt_thread();
        printf("done %d\n", count);
    }
    return 0;
}
