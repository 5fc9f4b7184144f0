/*
 * A JVM's memory, and where its fields are. HotSpot describes its own structures in tables that it
 * exports for debuggers. Nothing that is read here can be trusted.
 */
#pragma once

#include "base/types.h"

#define VM_LINES 64
#define VM_LINE_BYTES 1024

/* An offset, or the address of a static field. The size is 0 if this JVM has no such field. */
struct vm_field {
    u64 at;
    u32 size;
};

struct vm_layout {
    struct vm_field version, heaps, interpreter, call_stub_return, perf_start, perf_top;
    struct vm_field java_heap, collections, flags, flag_count, flag_name, flag_value;
    struct vm_field array_length, array_data;
    struct vm_field heap_memory, heap_map, heap_shift, space_low, space_high, block_used;
    struct vm_field queue_buffer, queue_end, codelet_size, codelet_name, codelet_bytecode;
    struct vm_field blob_name, blob_size, frame_words, frame_complete, code_begin, code_offset;

    struct vm_field root_method, compile_id, entry_bci, osr_entry, stub_offset, original_pc_at;
    struct vm_field verified_entry, deopt_handler, deopt_mh_handler; /* offsets from 23 */
    struct vm_field scopes_begin, pcs_offset, pcs_end_offset, metadata_offset;
    struct vm_field immutable_data, immutable_size, mutable_data, mutable_size, relocation_size;
    struct vm_field pc_offset, pc_scope;

    struct vm_field const_method, method_flags, constants, const_words, const_flags, code_size;
    struct vm_field name_index, pool_holder, pool_length, source_index;
    struct vm_field pool_cache, cache_entries, entry_index, entry_f1, entry_f2;
    struct vm_field class_name, class_annotations, class_loader_data;
    struct vm_field loader, loader_next, loader_of_one_class, symbol_length, symbol_body;

    /* Sizes of types, in `at`. */
    struct vm_field block_bytes, pc_bytes, const_method_bytes, pool_bytes, flag_bytes;
    struct vm_field cache_bytes, entry_bytes;
};

struct vm {
    bool (*read)(void *context, u64 address, void *bytes, size_t size);
    bool (*in_mapped_file)(void *context, u64 address);
    void *context;
    u32 version; /* the feature release, such as 17 */
    struct vm_layout layout;

    bool failed; /* some read since vm__begin has */
    u64 line_ends[VM_LINES];
    u8 lines[VM_LINES][VM_LINE_BYTES];
};

/* Forgets failures and what has been read, so that the next reads see the memory as it is then. */
void vm__begin(struct vm *vm);
/* What cannot be read is 0, and sets `failed`. */
bool vm__read(struct vm *vm, u64 address, void *bytes, size_t size);
u64 vm__number(struct vm *vm, u64 address, size_t size);
/* A C string, cut to fit. */
const char *vm__text(struct vm *vm, u64 address, char *text, size_t room);

static inline u64 vm__pointer(struct vm *vm, u64 address)
{
    return vm__number(vm, address, sizeof(u64));
}

/* Without its sign. The object of a static field is 0. */
static inline u64 vm__get(struct vm *vm, u64 object, struct vm_field field)
{
    return vm__number(vm, object + field.at, field.size);
}
