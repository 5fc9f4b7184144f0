/*
 * Four Open MPI ranks write 32 MiB to a new file and sync it, for bench/diagnosis:
 *     mpi_dump bad|good FILE
 * They take turns at each KiB, or in the twin at each MiB. Rank 0 prints "elapsed SECONDS".
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KIB 1024L
#define MIB (1L << 20)
#define RANKS 4
#define MODE_CREATE 1
#define MODE_WRONLY 4
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

/* Declared here, so that this needs Open MPI's library but not its compilers. */
extern struct handle ompi_mpi_comm_world, ompi_mpi_info_null, ompi_mpi_byte;
int MPI_Init(int *argc, char ***argv);
int MPI_Comm_rank(struct handle *communicator, int *rank);
int MPI_File_open(struct handle *communicator, const char *path, int mode, struct handle *info,
                  struct handle **file);
int MPI_File_write_at(struct handle *file, long long offset, const void *data, int count,
                      struct handle *type, void *status);
int MPI_File_sync(struct handle *file);
int MPI_File_close(struct handle **file);
double MPI_Wtime(void);
int MPI_Finalize(void);

static char buffer[MIB];

int main(int argc, char **argv)
{
    struct handle *file;
    int rank;

    CHECK(argc == 3 && !MPI_Init(&argc, &argv) && !MPI_Comm_rank(&ompi_mpi_comm_world, &rank));
    long size = strcmp(argv[1], "good") ? KIB : MIB;

    CHECK(!MPI_File_open(&ompi_mpi_comm_world, argv[2], MODE_CREATE | MODE_WRONLY,
                         &ompi_mpi_info_null, &file));
    double start = MPI_Wtime();

    usleep(500000);
    for (long i = 0; i < 8 * MIB / size; i++) {
        long at = (i * RANKS + rank) * size;

        CHECK(!MPI_File_write_at(file, at, buffer, size, &ompi_mpi_byte, NULL)); /* dumps a cell */
    }
    CHECK(!MPI_File_sync(file) && !MPI_File_close(&file));
    if (rank == 0)
        printf("elapsed %f\n", MPI_Wtime() - start);
    return MPI_Finalize();
}
