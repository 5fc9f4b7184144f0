#include "probe/skeleton.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "probe/features.h"
#include "probe/shared.h"

static void bind_calls(u8 *code, size_t size, u32 function)
{
    struct bpf_insn insn;

    for (size_t at = 0; at + sizeof(insn) <= size; at += sizeof(insn)) {
        memcpy(&insn, code + at, sizeof(insn));
        if (insn.code != (BPF_JMP | BPF_CALL) || insn.imm != PROBE_CAST_MARKER)
            continue;
        insn.src_reg = BPF_PSEUDO_KFUNC_CALL;
        insn.imm = (s32)function;
        memcpy(code + at, &insn, sizeof(insn));
    }
}

static void bind_object(u8 *image, size_t size, u32 function)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)image, size);
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
            bind_calls(image + header.sh_offset, header.sh_size, function);
    }
    elf_end(elf);
}

int probe__open_skeleton(struct bpf_object_skeleton *skeleton,
                         const struct bpf_object_open_opts *options)
{
    const void *original = skeleton->data;
    u8 *image = malloc(skeleton->data_sz);

    if (!image)
        return fail_memory();
    memcpy(image, original, skeleton->data_sz);
    if (features__get()->cast_function)
        bind_object(image, skeleton->data_sz, features__get()->cast_function);
    skeleton->data = image;
    int err = bpf_object__open_skeleton(skeleton, options);

    skeleton->data = original;
    free(image);
    return err;
}
