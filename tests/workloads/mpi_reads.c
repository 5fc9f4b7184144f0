/*
 * An Open MPI program with a known imbalance: rank N makes 10 * (N + 1) direct reads of its own
 * part of SHARED, and writes one block to PREFIX.N. A rank given as FAILING exits with 3 instead.
 * Usage: mpi_reads SHARED PREFIX [FAILING]
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BLOCK 4096
#define BLOCKS_PER_RANK 64

/* Declared here, so that the tests need Open MPI's library but not its compilers. */
extern struct communicator ompi_mpi_comm_world;
int MPI_Init(int *argc, char ***argv);
int MPI_Comm_rank(struct communicator *communicator, int *rank);
int MPI_Barrier(struct communicator *communicator);
int MPI_Finalize(void);

int main(int argc, char **argv)
{
    static _Alignas(BLOCK) char block[BLOCK];
    char path[4096];
    int rank;

    if (argc < 3 || MPI_Init(&argc, &argv) || MPI_Comm_rank(&ompi_mpi_comm_world, &rank))
        return 1;
    if (argc > 3 && rank == strtol(argv[3], NULL, 10))
        return 3;
    snprintf(path, sizeof(path), "%s.%d", argv[2], rank);
    int shared = open(argv[1], O_RDONLY | O_DIRECT);
    int own = open(path, O_WRONLY | O_CREAT | O_DIRECT, 0600);

    for (long i = 0; i < 10L * (rank + 1); i++) {
        if (pread(shared, block, BLOCK, ((long)rank * BLOCKS_PER_RANK + i) * BLOCK) != BLOCK)
            return 1;
    }
    if (write(own, block, BLOCK) != BLOCK)
        return 1;
    return MPI_Barrier(&ompi_mpi_comm_world) || MPI_Finalize();
}
