/* Writes a data set of 8 MiB with HDF5 1.10 or later: blame_hdf5 FILE */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CELLS (1 << 20)
#define TRUNCATE 2
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

/* Declared here, so that this needs HDF5's library but not its headers. 0 asks for a default. */
extern int64_t H5T_NATIVE_DOUBLE_g;
int64_t H5Fcreate(const char *path, unsigned flags, int64_t creation, int64_t access);
int64_t H5Screate_simple(int rank, const uint64_t *sizes, const uint64_t *limits);
int64_t H5Dcreate2(int64_t file, const char *name, int64_t type, int64_t space, int64_t link,
                   int64_t creation, int64_t access);
int H5Dwrite(int64_t set, int64_t type, int64_t memory, int64_t file, int64_t transfer,
             const void *cells);
int H5close(void);

static double cells[CELLS];

static void save_grid(int64_t file)
{
    int64_t space = H5Screate_simple(1, &(uint64_t){CELLS}, NULL);
    int64_t set = H5Dcreate2(file, "grid", H5T_NATIVE_DOUBLE_g, space, 0, 0, 0);

    CHECK(H5Dwrite(set, H5T_NATIVE_DOUBLE_g, 0, 0, 0, cells) >= 0); /* saves the grid */
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    save_grid(H5Fcreate(argv[1], TRUNCATE, 0, 0));
    return H5close();
}
