/*
 * A data set of 50,000 small files in 100 folders, and a loader that reads each once:
 *     sample_loader make|load DIRECTORY
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define CLASSES 100
#define SAMPLES 500
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

static char sample[1000];

static void make_sample(const char *path)
{
    FILE *file = fopen(path, "w");

    CHECK(file && fwrite(sample, sizeof(sample), 1, file) && !fclose(file));
}

static void load_sample(const char *path)
{
    FILE *file = fopen(path, "r");

    CHECK(file);
    CHECK(fread(sample, sizeof(sample), 1, file)); /* loads a sample */
    CHECK(!fclose(file));
}

int main(int argc, char **argv)
{
    char path[4096];

    CHECK(argc == 3);
    int makes = !strcmp(argv[1], "make");

    for (int class = 0; class < CLASSES; class ++) {
        snprintf(path, sizeof(path), "%s/class%d", argv[2], class);
        CHECK(!makes || !mkdir(path, 0755));
        for (int number = 0; number < SAMPLES; number++) {
            snprintf(path, sizeof(path), "%s/class%d/%d.jpg", argv[2], class, number);
            (makes ? make_sample : load_sample)(path);
        }
    }
    return 0;
}
