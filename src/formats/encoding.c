#include "formats/encoding.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unicode/ucsdet.h>

#include "base/error.h"

/* ICU's confidence in an encoding that the bytes merely do not rule out. */
#define NO_EVIDENCE 10

/* The first stands for all text that is not Unicode. */
static const struct encoding accepted[] = {
    {"Windows-1252"},         {"UTF-8", true},          {"UTF-16LE", true, true},
    {"UTF-16BE", true, true}, {"UTF-32LE", true, true}, {"UTF-32BE", true, true},
};

int encoding__detect(const void *bytes, size_t size, const struct encoding **encoding)
{
    UErrorCode status = U_ZERO_ERROR;
    UCharsetDetector *detector = ucsdet_open(&status);
    int count = 0;

    ucsdet_setText(detector, bytes, (int)MIN(size, (size_t)INT32_MAX), &status);
    const UCharsetMatch **likeliest_first = ucsdet_detectAll(detector, &count, &status);

    *encoding = accepted;
    for (int i = 0; U_SUCCESS(status) && i < count && *encoding == accepted; i++) {
        for (size_t known = 1; known < ARRAY_SIZE(accepted); known++) {
            if (!strcmp(ucsdet_getName(likeliest_first[i], &status), accepted[known].name) &&
                ucsdet_getConfidence(likeliest_first[i], &status) > NO_EVIDENCE)
                *encoding = &accepted[known];
        }
    }
    ucsdet_close(detector);
    return status == U_MEMORY_ALLOCATION_ERROR ? fail_memory() : 0;
}

int encoding__of_file(FILE *file, const struct encoding **encoding)
{
    struct stat status;
    void *bytes = fstat(fileno(file), &status)
                      ? MAP_FAILED
                      : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fileno(file), 0);

    if (bytes == MAP_FAILED)
        return fail_errno("cannot read it");
    int err = encoding__detect(bytes, status.st_size, encoding);

    munmap(bytes, status.st_size);
    return err;
}
