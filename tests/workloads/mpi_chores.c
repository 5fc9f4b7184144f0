/*
 * Open MPI programs of four ranks for bench/diagnosis, each with a corrected twin:
 *     mpi_chores sync|interleave|straggle bad|good FILE
 * The odd rank out prints "culprit PID", and at the end "elapsed SECONDS" for the whole job.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KIB 1024L
#define MIB (1L << 20)
#define RANKS 4
#define CULPRIT 2
#define MODE_WRONLY 4
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

/* Declared here, so that this needs Open MPI's library but not its compilers. */
extern struct handle ompi_mpi_comm_world, ompi_mpi_info_null, ompi_mpi_byte;
int MPI_Init(int *argc, char ***argv);
int MPI_Comm_rank(struct handle *communicator, int *rank);
int MPI_Ibarrier(struct handle *communicator, struct handle **request);
int MPI_Test(struct handle **request, int *done, void *status);
int MPI_File_open(struct handle *communicator, const char *path, int mode, struct handle *info,
                  struct handle **file);
int MPI_File_write_at(struct handle *file, long long offset, const void *data, int count,
                      struct handle *type, void *status);
int MPI_File_close(struct handle **file);
double MPI_Wtime(void);
int MPI_Finalize(void);

static char buffer[MIB] __attribute__((aligned(4096)));
static const char *path;
static int good, rank;

/* MPI_Barrier would spin, and ranks may outnumber CPUs. */
static void meet(void)
{
    struct handle *request;

    CHECK(!MPI_Ibarrier(&ompi_mpi_comm_world, &request));
    for (int done = 0; !done; usleep(2000))
        CHECK(!MPI_Test(&request, &done, NULL));
}

/* The healthy ranks write much more than the culprit, and spread it out. */
static void sync_often(void)
{
    int fd = open(path, O_WRONLY);
    long size = rank == CULPRIT ? 8 * KIB : MIB, count = rank == CULPRIT ? 768 : 12;

    CHECK(fd >= 0);
    for (long i = 0; i < count; i++) {
        long offset = 16 * MIB * rank + i * size;

        CHECK(pwrite(fd, buffer, size, offset) == size);
        if (rank == CULPRIT && !good)
            CHECK(!fdatasync(fd)); /* syncs each piece */
        if ((i + 1) % (count / 12) == 0)
            usleep(100000);
    }
}

static void interleave(void)
{
    long size = good ? MIB : KIB;
    struct handle *file;

    CHECK(!MPI_File_open(&ompi_mpi_comm_world, path, MODE_WRONLY, &ompi_mpi_info_null, &file));
    for (long i = 0; i < 2 * MIB / size; i++) {
        long at = (i * RANKS + rank) * size;

        CHECK(!MPI_File_write_at(file, at, buffer, size, &ompi_mpi_byte, NULL)); /* interleaves */
    }
    usleep(1200000);
    meet();
    CHECK(!MPI_File_close(&file));
}

/* The file has 48 parts, which the twin deals out evenly. */
static void straggle(void)
{
    int fd = open(path, O_RDONLY | O_DIRECT);

    CHECK(fd >= 0);
    for (long part = 0; part < 48; part++) {
        if (rank == (good || part < 8 ? part % RANKS : CULPRIT))
            CHECK(pread(fd, buffer, MIB, part * MIB) == MIB); /* reads its parts */
    }
    meet();
    usleep(1200000);
}

int main(int argc, char **argv)
{
    CHECK(argc == 4 && !MPI_Init(&argc, &argv) && !MPI_Comm_rank(&ompi_mpi_comm_world, &rank));
    good = !strcmp(argv[2], "good");
    path = argv[3];
    meet();
    double start = MPI_Wtime();

    if (!strcmp(argv[1], "sync"))
        sync_often();
    else if (!strcmp(argv[1], "interleave"))
        interleave();
    else
        straggle();
    meet();
    if (rank == CULPRIT)
        printf("culprit %d\nelapsed %f\n", getpid(), MPI_Wtime() - start);
    return MPI_Finalize();
}
