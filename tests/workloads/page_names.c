/* page_names FILE: one direct read, from a thread, function and line that are named with markup. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

static _Alignas(4096) char block[4096];

int read_block(int file) __asm__("\"<img src=x onerror=alert(2)></script>\"");

__attribute__((noinline)) int read_block(int file)
{
    return read(file, block, sizeof(block)) < 0; /* </script><script>alert(3)</script> */
}

int main(int argc, char **argv)
{
    prctl(PR_SET_NAME, "<b id=p>&lt;</b");
    return argc != 2 || read_block(open(argv[1], O_RDONLY | O_DIRECT));
}
