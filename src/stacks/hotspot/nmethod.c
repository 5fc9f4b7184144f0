#include "stacks/hotspot/nmethod.h"

#include "stacks/hotspot/streams.h"

#define NO_BCI (-1)
#define SCOPE_NUMBERS 3

/* Until 21 all of it is in the blob. */
static void read_old_parts(struct vm *vm, u64 start, struct nmethod *nmethod)
{
    const struct vm_layout *layout = &vm->layout;

    nmethod->pcs.start = start + vm__get(vm, start, layout->pcs_offset);
    nmethod->pcs.end = start + vm__get(vm, start, layout->pcs_end_offset);
    nmethod->scopes.start = vm__get(vm, start, layout->scopes_begin);
    nmethod->scopes.end = nmethod->pcs.start;
    nmethod->metadata.start = start + vm__get(vm, start, layout->metadata_offset);
    nmethod->metadata.end = nmethod->scopes.start;
}

static void read_new_parts(struct vm *vm, u64 start, struct nmethod *nmethod)
{
    const struct vm_layout *layout = &vm->layout;
    u64 fixed = vm__get(vm, start, layout->immutable_data);
    u64 changing = vm__get(vm, start, layout->mutable_data);

    nmethod->pcs.start = fixed + vm__get(vm, start, layout->pcs_offset);
    nmethod->pcs.end = fixed + vm__get(vm, start, layout->pcs_end_offset);
    nmethod->scopes.start = nmethod->pcs.end;
    nmethod->scopes.end = fixed + vm__get(vm, start, layout->immutable_size);
    nmethod->metadata.start = changing + vm__get(vm, start, layout->relocation_size);
    nmethod->metadata.end = changing + vm__get(vm, start, layout->mutable_size);
    nmethod->entry += nmethod->code;
    for (size_t i = 0; i < ARRAY_SIZE(nmethod->deopt_handlers); i++)
        nmethod->deopt_handlers[i] += start;
}

bool nmethod__read(struct vm *vm, const struct blob *blob, struct nmethod *nmethod)
{
    const struct vm_layout *layout = &vm->layout;
    u64 start = blob->start;

    *nmethod = (struct nmethod){
        .method = vm__get(vm, start, layout->root_method),
        .id_at = start + layout->compile_id.at,
        .code = blob->code,
        .entry = vm__get(vm, start, layout->verified_entry),
        .frame_complete = blob->code + vm__get(vm, start, layout->frame_complete),
        .stubs = start + vm__get(vm, start, layout->stub_offset),
        .on_stack_replacement = (s32)vm__get(vm, start, layout->entry_bci) != NO_BCI,
        .deopt_handlers = {vm__get(vm, start, layout->deopt_handler),
                           vm__get(vm, start, layout->deopt_mh_handler)},
        .original_pc_at = vm__get(vm, start, layout->original_pc_at),
    };
    (vm->version <= 21 ? read_old_parts : read_new_parts)(vm, start, nmethod);
    if (nmethod->on_stack_replacement)
        nmethod->entry = vm__get(vm, start, layout->osr_entry);
    return !vm->failed;
}

/* The address of the first PcDesc at or after `pc`. The first and the last only mark the ends. */
static u64 find_pc(struct vm *vm, const struct nmethod *nmethod, u64 pc)
{
    u64 size = vm->layout.pc_bytes.at, start = nmethod->pcs.start, low = 0;
    u64 high = size && start < nmethod->pcs.end ? (nmethod->pcs.end - start) / size : 0;

    while (low < high && !vm->failed) {
        u64 middle = low + (high - low) / 2;
        s32 offset = (s32)vm__get(vm, start + middle * size, vm->layout.pc_offset);

        if (offset < (s64)(pc - nmethod->code))
            low = middle + 1;
        else
            high = middle;
    }
    return start + low * size;
}

static u64 read_pc(struct vm *vm, const struct nmethod *nmethod, u64 at, u64 *scope)
{
    bool inside = at >= nmethod->pcs.start && at < nmethod->pcs.end;

    *scope = inside ? vm__get(vm, at, vm->layout.pc_scope) : 0;
    return *scope ? nmethod->code + vm__get(vm, at, vm->layout.pc_offset) : 0;
}

u64 nmethod__next_described(struct vm *vm, const struct nmethod *nmethod, u64 pc, u64 *scope)
{
    return read_pc(vm, nmethod, find_pc(vm, nmethod, pc), scope);
}

u64 nmethod__last_described(struct vm *vm, const struct nmethod *nmethod, u64 pc)
{
    u64 scope, at = find_pc(vm, nmethod, pc + 1) - vm->layout.pc_bytes.at;

    return read_pc(vm, nmethod, at, &scope)
               ?: nmethod->entry <= pc ? nmethod->entry
                                       : nmethod->code;
}

/* A scope starts with where its caller's is, its method's number, and its bci plus 1. */
size_t nmethod__scopes(struct vm *vm, const struct nmethod *nmethod, u64 scope,
                       struct java_scope scopes[MAX_SCOPES])
{
    u64 methods = (nmethod->metadata.end - nmethod->metadata.start) / sizeof(u64);
    u64 size = nmethod->scopes.end - nmethod->scopes.start;
    size_t count = 0;

    while (scope && scope < size && count < MAX_SCOPES) {
        u8 copy[SCOPE_NUMBERS * STREAM_NUMBER_BYTES];
        struct bytes bytes = bytes__of(copy, MIN(sizeof(copy), size - scope));

        vm__read(vm, nmethod->scopes.start + scope, copy, bytes__left(&bytes));
        scope = stream__number(&bytes, vm->version);
        u64 number = stream__number(&bytes, vm->version);
        u32 bci = stream__number(&bytes, vm->version);

        if (bytes.bad || !number || number > methods)
            return 0;
        scopes[count++] = (struct java_scope){
            vm__pointer(vm, nmethod->metadata.start + (number - 1) * sizeof(u64)),
            bci ? bci - 1 : 0};
    }
    return !scope && count && !vm->failed && scopes[count - 1].method == nmethod->method ? count
                                                                                         : 0;
}
