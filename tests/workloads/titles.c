/*
 * titles FILE [ARGUMENT...]: obeys lines of "HOW TITLE". Each sets the title over the arguments and
 * the environment, as PostgreSQL does, reads the file's next block, and prints "done".
 *     self    in this process          child   in a child that lives no longer
 *     stat    as child, but only calls fstat, and so never sleeps
 *     spin    as child, but only computes, with no system call
 *     torn    as child, but first faults on that block while the title has no end
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define BLOCK 4096
#define MAPPED_BYTES (1 << 20)
#define SPINS 500000000
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

static _Alignas(BLOCK) char block[BLOCK];
static char *room, *room_end;
static const volatile char *mapped;
static int fd;

static void act(const char *how, const char *title, off_t offset)
{
    size_t length = strlen(title);
    struct stat status;

    CHECK(room + length < room_end);
    if (!strcmp(how, "torn")) {
        for (size_t i = 0; i < length; i++)
            ((volatile char *)room)[i] = title[i];
        ((volatile char *)room)[length] = mapped[offset] & 0;
    }
    strncpy(room, title, room_end - room);
    if (!strcmp(how, "spin")) {
#pragma GCC unroll 64 /* so that two samples seldom meet at one instruction */
        for (long i = 0; i < SPINS; i++)
            ((volatile char *)block)[0]++;
    } else if (!strcmp(how, "stat")) {
        CHECK(!fstat(fd, &status));
    } else {
        CHECK(pread(fd, block, BLOCK, offset) == BLOCK);
    }
}

int main(int argc, char **argv)
{
    char line[512];

    CHECK(argc >= 2 && (fd = open(argv[1], O_RDONLY | O_DIRECT)) >= 0);
    mapped = mmap(NULL, MAPPED_BYTES, PROT_READ, MAP_SHARED, fd, 0);
    CHECK(mapped != MAP_FAILED && !madvise((void *)mapped, MAPPED_BYTES, MADV_RANDOM));
    room = argv[0];
    room_end = strchr(argv[argc - 1], '\0');
    for (char **variable = environ; *variable; variable++)
        room_end = strchr(*variable, '\0');
    environ = NULL;
    for (off_t offset = 0; fgets(line, sizeof(line), stdin); offset += BLOCK) {
        char *title = strchr(line, ' ');
        int status;

        CHECK(title);
        *title++ = '\0';
        title[strcspn(title, "\n")] = '\0';
        if (!strcmp(line, "self")) {
            act(line, title, offset);
        } else if (!fork()) {
            act(line, title, offset);
            _exit(0);
        } else {
            CHECK(wait(&status) > 0 && !status);
        }
        CHECK(puts("done") >= 0 && !fflush(stdout));
    }
    return 0;
}
