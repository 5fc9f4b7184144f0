/*
 * stack_shapes FILE SHAPE [ARGUMENT...] makes direct reads from stacks of known shapes. A read's
 * block number says which stack made it. Each shape reads at once, before platio can have its
 * tables; most read again after a pause, when the kernel has them. With a last argument of
 * "linger", it ends only at a byte of input, or at the end of that.
 */
#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>
#include <utime.h>

#define BLOCK 4096
#define PATH_BITS 15
#define KEEP __attribute__((noinline, noipa))
/* Work after a call keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

#ifndef READER
#define READER read_block
#endif

static int fd;
static char buffer[BLOCK] __attribute__((aligned(BLOCK)));

static void check(int ok, const char *what)
{
    if (!ok) {
        perror(what);
        exit(1);
    }
}

KEEP void READER(long block)
{
    check(pread(fd, buffer, BLOCK, block * BLOCK) == BLOCK, "pread"); /* the read */
    STAY();
}

static inline __attribute__((always_inline)) void inlined_inner(long block)
{
    READER(block); /* the inner call */
    STAY();
}

static inline __attribute__((always_inline)) void inlined_outer(long block)
{
    inlined_inner(block); /* the outer call */
    STAY();
}

KEEP void with_inlining(long block)
{
    inlined_outer(block); /* the first call */
    STAY();
}

/* gcc makes a copy of this, named cloned.constprop.0. */
static __attribute__((noinline)) void cloned(long block, long factor)
{
    READER(block * factor);
    STAY();
}

KEEP void with_alloca(long block)
{
    char *room = alloca(100 + block * 16);

    __asm__ volatile("" : : "r"(room) : "memory");
    READER(block);
    STAY();
}

/* Alignment and alloca together make gcc describe the frame with an expression. */
KEEP void realigned(long block)
{
    char aligned[64] __attribute__((aligned(128))), *room = alloca(block);

    __asm__ volatile("" : : "r"(aligned), "r"(room) : "memory");
    with_alloca(block);
    STAY();
}

KEEP void with_big_frame(long block)
{
    char untouched[300 << 10];

    __asm__ volatile("" : : "r"(untouched) : "memory");
    READER(block);
    STAY();
}

KEEP void recurse(long block, int depth)
{
    if (depth > 1)
        recurse(block, depth - 1);
    else
        READER(block);
    STAY();
}

static volatile long signal_block;

KEEP void on_signal(int number)
{
    (void)number;
    READER(signal_block);
    STAY();
}

KEEP void interrupted(long block)
{
    signal_block = block;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    raise(SIGUSR1);
    STAY();
}

KEEP void *in_thread(void *block)
{
    READER(*(long *)block);
    return NULL;
}

KEEP void all_shapes(long first)
{
    long thread_block = first + 8;
    pthread_t thread;

    READER(first);
    with_inlining(first + 1);
    cloned(first + 2, 1);
    realigned(first + 3);
    with_big_frame(first + 4);
    recurse(first + 5, 200);
    recurse(first + 6, 300);
    interrupted(first + 7);
    check(!pthread_create(&thread, NULL, in_thread, &thread_block), "pthread_create");
    pthread_join(thread, NULL);
}

/* The two have frames of one size, so every path reads from the same pc and stack pointer. */
void go_left(long block, int bit);
void go_right(long block, int bit);

#define TURN(name)                                                                                 \
    KEEP void name(long block, int bit)                                                            \
    {                                                                                              \
        if (bit == PATH_BITS)                                                                      \
            READER(block);                                                                         \
        else                                                                                       \
            (block >> bit & 1 ? go_right : go_left)(block, bit + 1);                               \
        STAY();                                                                                    \
    }
TURN(go_left)
TURN(go_right)

static void pause_briefly(void)
{
    usleep(200000);
}

KEEP void run_children(char **argv, int count)
{
    for (int i = 0; i < count; i++) {
        char block[16];
        int status;

        snprintf(block, sizeof(block), "%d", 2 * i + 1);
        if (fork() == 0) {
            READER(2L * i);
            execl(argv[0], argv[0], argv[1], "once", block, NULL);
            _exit(1);
        }
        check(wait(&status) > 0 && status == 0, "child");
    }
}

/* Loads the libraries in turn, each at the address that the last one has just left. */
KEEP void swap_libraries(char **paths, int rounds)
{
    for (long i = 0; i < rounds; i++) {
        void *library = dlopen(paths[i % 2], RTLD_NOW);
        void (*enter)(void (*)(long), long) = library ? dlsym(library, "enter") : NULL;

        check(enter != NULL, "dlopen");
        printf("%p\n", (void *)enter);
        for (long j = 0; j < 4; j++) {
            enter(READER, 4 * i + j);
            usleep(2000);
        }
        dlclose(library);
    }
}

/* A stale map is dated before the start of the process. */
enum {
    MAP_AT_START,
    MAP_STALE,
    MAP_AT_EXIT
};

static void write_perf_map(const void *code, size_t size, int stale)
{
    char path[32];

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "wx");

    check(map != NULL, path);
    fprintf(map, "%lx %zx Script::generated method\n", (long)code, size);
    fclose(map);
    if (stale)
        check(!utime(path, &(struct utimbuf){time(NULL) - 60, time(NULL) - 60}), path);
    puts(path);
}

KEEP void run_generated(long map)
{
#ifdef __x86_64__
    /* push %rbp; mov %rsp,%rbp; call *%rsi; pop %rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
#else
    /* stp x29,x30,[sp,-16]!; mov x29,sp; blr x1; ldp x29,x30,[sp],16; ret */
    static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0};
#endif
    char *page = mmap(NULL, BLOCK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    check(page != MAP_FAILED, "mmap");
    memcpy(page, code, sizeof(code));
    memcpy(page + 64, code, sizeof(code));
    check(!mprotect(page, BLOCK, PROT_READ | PROT_EXEC), "mprotect");
    __builtin___clear_cache(page, page + BLOCK);
    if (map != MAP_AT_EXIT)
        write_perf_map(page, sizeof(code), map == MAP_STALE);
    for (long block = 0; block < 4; block++) {
        ((void (*)(long, void (*)(long)))(page + block % 2 * 64))(block, READER);
        if (block == 1)
            pause_briefly();
    }
    if (map == MAP_AT_EXIT) {
        pause_briefly();
        write_perf_map(page, sizeof(code), 0);
    }
}

/* The vDSO stores the time in a page that has to be read first. */
KEEP void fault_in_vdso(void)
{
    struct timespec *page = mmap(NULL, BLOCK, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);

    check(page != MAP_FAILED && !madvise(page, BLOCK, MADV_RANDOM), "mmap");
    clock_gettime(CLOCK_MONOTONIC_COARSE, page);
    STAY();
}

KEEP void in_coroutine(void)
{
    READER(0);
    STAY();
}

KEEP void run_coroutine(void)
{
    static char stack[1 << 16];
    ucontext_t caller, coroutine;

    check(!getcontext(&coroutine), "getcontext");
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, in_coroutine, 0);
    check(!swapcontext(&caller, &coroutine), "swapcontext");
}

/* Calls a library, unloads it, and waits until its input ends. */
KEEP void use_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    void (*enter)(void (*)(long), long) = library ? dlsym(library, "enter") : NULL;

    check(enter != NULL, "dlopen");
    enter(READER, 0);
    pause_briefly();
    dlclose(library);
    for (puts("ready"), fflush(stdout); getchar() != EOF;)
        ;
}

int main(int argc, char **argv)
{
    check(argc > 2 && (fd = open(argv[1], O_RDONLY | O_DIRECT)) >= 0, "open");
    const char *shape = argv[2];
    long number = argc > 3 ? strtol(argv[3], NULL, 10) : 0;

    if (!strcmp(shape, "once")) {
        READER(number);
    } else if (!strcmp(shape, "all")) {
        for (long round = 0; round < number; round++) {
            all_shapes(10 * round);
            if (round == 0)
                pause_briefly();
        }
    } else if (!strcmp(shape, "paths")) {
        pause_briefly();
        for (long block = 0; block < number; block++)
            go_left(block, 0);
    } else if (!strcmp(shape, "on-input")) {
        for (puts("ready"), fflush(stdout); getchar() != EOF; number++)
            with_inlining(number);
    } else if (!strcmp(shape, "children")) {
        run_children(argv, (int)number);
    } else if (!strcmp(shape, "libraries")) {
        swap_libraries(argv + 4, (int)number);
    } else if (!strcmp(shape, "library")) {
        use_library(argv[3]);
    } else if (!strcmp(shape, "coroutine")) {
        run_coroutine();
    } else if (!strcmp(shape, "generated")) {
        run_generated(number);
    } else {
        check(!strcmp(shape, "vdso"), shape);
        fault_in_vdso();
    }
    if (!strcmp(argv[argc - 1], "linger"))
        check(read(STDIN_FILENO, buffer, 1) >= 0, "read");
    return 0;
}
