// Reads a file's first block from a method, a template and an inlined method.
#include <fcntl.h>
#include <unistd.h>

namespace store
{
struct Table {
    int fd;

    __attribute__((always_inline)) bool fetch(char *to) const
    {
        return pread(fd, to, 4096, 0) == 4096; // the read
    }

    template <typename Key> __attribute__((noinline)) bool find(Key key) const
    {
        alignas(4096) static char block[4096];

        return fetch(block) && key;
    }
};
} // namespace store

int main(int argc, char **argv)
{
    return argc == 2 && store::Table{open(argv[1], O_RDONLY | O_DIRECT)}.find(argc) ? 0 : 1;
}
