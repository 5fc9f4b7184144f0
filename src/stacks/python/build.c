#include "stacks/python/build.h"

#include <stdio.h>
#include <unistd.h>

#define RELEASE_CANDIDATE 0xc

static bool read_data(Elf *elf, int fd, const char *symbol, void *bytes, size_t size)
{
    u64 address = object__exported(elf, symbol);
    GElf_Phdr segment;

    return address && object__segment_at(elf, address, &segment) &&
           pread(fd, bytes, size, (off_t)(address - segment.p_vaddr + segment.p_offset)) ==
               (ssize_t)size;
}

/* Before 3.11 no symbol holds the version, but each version added some function. */
static unsigned minor_by_functions(Elf *elf)
{
    static const char *const added[] = {
        [6] = "_PyEval_EvalFrameDefault", [7] = "PyContext_New", [8] = "PyConfig_Clear",
        [9] = "PyFrame_GetCode",          [10] = "Py_NewRef",    [11] = "PyFrame_GetLasti",
    };

    for (unsigned minor = ARRAY_SIZE(added) - 1; added[minor]; minor--)
        if (object__exported(elf, added[minor]))
            return minor;
    return 0;
}

/* Returns why it has no layout, or NULL. */
static const char *read_layout(struct python_build *build, Elf *elf, int fd)
{
    unsigned minor = minor_by_functions(elf);
    u8 offsets[PYTHON_OFFSETS_BYTES];
    u32 version = 0;

    if (minor < 11) {
        snprintf(build->version, sizeof(build->version), minor ? "3.%u" : "3.5 or older", minor);
    } else if (read_data(elf, fd, "Py_Version", &version, sizeof(version))) {
        minor = version >> 24 == 3 ? version >> 16 & 0xff : 0;
        snprintf(build->version, sizeof(build->version), "%u.%u.%u", version >> 24,
                 version >> 16 & 0xff, version >> 8 & 0xff);
    } else {
        return "does not say which version it is";
    }
    bool has_offsets = read_data(elf, fd, "_PyRuntime", offsets, sizeof(offsets));
    const char *problem = python_layout__find(
        minor, bytes__of(offsets, has_offsets ? sizeof(offsets) : 0), &build->layout);

    if (!problem && version && (version >> 4 & 0xf) < RELEASE_CANDIDATE)
        return "is an alpha or beta release";
    if (!problem && !(object__exported(elf, "_PyRuntime") && object__exported(elf, "PyCode_Type")))
        return "does not export _PyRuntime and PyCode_Type";
    return problem;
}

bool python_build__read(struct python_build *build, struct binary *binary)
{
    int whole = mapped_file__open(&binary->file, PART_CODE);
    int fd = whole < 0 ? mapped_file__open(&binary->file, PART_UNWIND) : whole;
    Elf *elf = object__open(fd);
    const char *problem = whole < 0 ? mapped_file__explain(whole) : "could not be read";

    *build = (struct python_build){.version = "of unknown version"};
    if (elf) {
        python_evaluator__find(&build->evaluator, elf, fd,
                               object__exported(elf, "_PyEval_EvalFrameDefault")
                                   ?: object__exported(elf, "PyEval_EvalFrameEx"));
        /* A copy has the symbols, which are all that the older versions need, but not the data. */
        if (whole >= 0 || minor_by_functions(elf) < 11)
            problem = read_layout(build, elf, fd);
    }
    snprintf(build->problem, sizeof(build->problem), "%s", problem ?: "");
    elf_end(elf);
    if (fd >= 0)
        close(fd);
    return elf && whole >= 0;
}
