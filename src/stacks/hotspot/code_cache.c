#include "stacks/hotspot/code_cache.h"

#define MAX_HEAPS 8
#define MAX_SEGMENT_SHIFT 16
#define FREE_SEGMENT 0xff
#define MAX_HOPS (1 << 14)
#define MAX_FRAME_WORDS (1 << 17)
#define MAX_CODELETS 1024

/* A heap has a byte for each segment, which says how many segments to go back, up to a block. */
static u64 find_block(struct vm *vm, u64 heap, u64 low, u64 address)
{
    const struct vm_layout *layout = &vm->layout;
    u64 map = vm__get(vm, heap + layout->heap_map.at, layout->space_low);
    u64 shift = vm__get(vm, heap, layout->heap_shift);

    if (shift > MAX_SEGMENT_SHIFT)
        return 0;
    u64 segment = (address - low) >> shift;

    for (int i = 0; i < MAX_HOPS; i++) {
        u64 back = vm__number(vm, map + segment, 1);

        if (vm->failed || back == FREE_SEGMENT || back > segment)
            break;
        if (!back)
            return low + (segment << shift);
        segment -= back;
    }
    return 0;
}

static bool read_blob(struct vm *vm, u64 block, struct blob *blob)
{
    const struct vm_layout *layout = &vm->layout;
    u64 start = block + layout->block_bytes.at, words = vm__get(vm, start, layout->frame_words);

    *blob = (struct blob){
        .start = start,
        .end = start + vm__get(vm, start, layout->blob_size),
        .used_at = block + layout->block_used.at,
        .code = vm->version <= 21 ? vm__get(vm, start, layout->code_begin)
                                  : start + vm__get(vm, start, layout->code_offset),
        .frame_bytes = words <= MAX_FRAME_WORDS ? words * sizeof(u64) : 0,
    };
    vm__text(vm, vm__get(vm, start, layout->blob_name), blob->name, sizeof(blob->name));
    return vm__get(vm, block, layout->block_used) && !vm->failed;
}

enum blob_search code_cache__find(struct vm *vm, u64 address, struct blob *blob)
{
    const struct vm_layout *layout = &vm->layout;
    u64 list = vm__get(vm, 0, layout->heaps), count = vm__get(vm, list, layout->array_length);
    u64 heaps = vm__get(vm, list, layout->array_data);

    for (u64 i = 0; i < MIN(count, MAX_HEAPS); i++) {
        u64 heap = vm__pointer(vm, heaps + i * sizeof(u64));
        u64 low = vm__get(vm, heap + layout->heap_memory.at, layout->space_low);

        if (address < low ||
            address >= vm__get(vm, heap + layout->heap_memory.at, layout->space_high))
            continue;
        u64 block = find_block(vm, heap, low, address);

        return block && read_blob(vm, block, blob) && address >= blob->code && address < blob->end
                   ? BLOB_FOUND
                   : BLOB_NONE;
    }
    return vm->failed ? BLOB_NONE : BLOB_OUTSIDE;
}

bool code_cache__find_codelet(struct vm *vm, u64 address, struct codelet *codelet)
{
    const struct vm_layout *layout = &vm->layout;
    u64 queue = vm__get(vm, 0, layout->interpreter), at = vm__get(vm, queue, layout->queue_buffer);
    u64 end = at + vm__get(vm, queue, layout->queue_end);

    for (int i = 0; i < MAX_CODELETS && at < end && !vm->failed; i++) {
        u64 size = vm__get(vm, at, layout->codelet_size);

        if (address - at < size) {
            codelet->bytecode = (s32)vm__get(vm, at, layout->codelet_bytecode);
            vm__text(vm, vm__get(vm, at, layout->codelet_name), codelet->name,
                     sizeof(codelet->name));
            return !vm->failed;
        }
        at += size;
    }
    return false;
}
