/* Reads the first block of its standard input. It needs no 32-bit libc: -m32 -nostdlib -static. */
static char buffer[4096] __attribute__((aligned(4096)));

static long call(long number, long first, long second, long third)
{
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(third) : "memory");
    return number;
}

void _start(void) /* NOLINT(bugprone-reserved-identifier) */
{
    enum {
        EXIT = 1,
        READ = 3
    };

    call(EXIT, call(READ, 0, (long)buffer, sizeof(buffer)) != sizeof(buffer), 0, 0);
}
