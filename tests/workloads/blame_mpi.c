/* Open MPI ranks write one file together, in collective calls: blame_mpi FILE */
#include <stdio.h>
#include <stdlib.h>

#define SLAB_BYTES (1 << 20)
#define MODE_CREATE 1
#define MODE_WRONLY 4
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

/* Declared here, so that this needs Open MPI's library but not its compilers. */
extern struct handle ompi_mpi_comm_world, ompi_mpi_info_null, ompi_mpi_byte;
int MPI_Init(int *argc, char ***argv);
int MPI_Comm_rank(struct handle *communicator, int *rank);
int MPI_File_open(struct handle *communicator, const char *path, int mode, struct handle *info,
                  struct handle **file);
int MPI_File_write_at_all(struct handle *file, long long offset, const void *data, int count,
                          struct handle *type, void *status);
int MPI_File_sync(struct handle *file);
int MPI_File_close(struct handle **file);
int MPI_Finalize(void);

static char slab[SLAB_BYTES];

static void save_field(struct handle *file, int rank)
{
    for (long step = 0; step < 8; step++) {
        long at = (rank * 8L + step) * SLAB_BYTES;

        CHECK(!MPI_File_write_at_all(file, at, slab, SLAB_BYTES, &ompi_mpi_byte, NULL)); /* saves */
    }
}

int main(int argc, char **argv)
{
    struct handle *file;
    int rank;

    CHECK(argc == 2 && !MPI_Init(&argc, &argv) && !MPI_Comm_rank(&ompi_mpi_comm_world, &rank));
    CHECK(!MPI_File_open(&ompi_mpi_comm_world, argv[1], MODE_CREATE | MODE_WRONLY,
                         &ompi_mpi_info_null, &file));
    save_field(file, rank);
    CHECK(!MPI_File_sync(file) && !MPI_File_close(&file));
    return MPI_Finalize();
}
