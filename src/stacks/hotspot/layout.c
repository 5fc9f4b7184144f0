#include "stacks/hotspot/layout.h"

#include <stdio.h>
#include <string.h>

#include "base/pool.h"

#define MAX_ENTRIES 8192
#define NAME_BYTES 80

enum {
    FIELDS,
    FIELD_STRIDE,
    FIELD_OWNER,
    FIELD_NAME,
    FIELD_TYPE,
    FIELD_IS_STATIC,
    FIELD_OFFSET,
    FIELD_ADDRESS,
    TYPES,
    TYPE_STRIDE,
    TYPE_NAME,
    TYPE_SIZE,
    SYMBOLS,
};

const char *const layout_symbols[SYMBOLS + 1] = {
    [FIELDS] = "gHotSpotVMStructs",
    [FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
    [FIELD_OWNER] = "gHotSpotVMStructEntryTypeNameOffset",
    [FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
    [FIELD_TYPE] = "gHotSpotVMStructEntryTypeStringOffset",
    [FIELD_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
    [FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
    [FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
    [TYPES] = "gHotSpotVMTypes",
    [TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
    [TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
    [TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
};

/* A field, or without "::" a type, which the versions from `first` to `last` have. 0 is any. */
struct wanted {
    size_t member;
    const char *name;
    u32 first, last;
};

#define AT(member) offsetof(struct vm_layout, member)

static const struct wanted wanted[] = {
    {AT(version), "Abstract_VM_Version::_vm_major_version"},
    {AT(heaps), "CodeCache::_heaps"},
    {AT(interpreter), "AbstractInterpreter::_code"},
    {AT(call_stub_return), "StubRoutines::_call_stub_return_address"},
    {AT(perf_start), "PerfMemory::_start"},
    {AT(perf_top), "PerfMemory::_top"},
    {AT(java_heap), "Universe::_collectedHeap"},
    {AT(collections), "CollectedHeap::_total_collections"},
    {AT(flags), "JVMFlag::flags"},
    {AT(flag_count), "JVMFlag::numFlags"},
    {AT(flag_name), "JVMFlag::_name"},
    {AT(flag_value), "JVMFlag::_addr"},
    {AT(array_length), "GenericGrowableArray::_len", 11, 11},
    {AT(array_length), "GrowableArrayBase::_len", 17},
    {AT(array_data), "GrowableArray<int>::_data"},

    {AT(heap_memory), "CodeHeap::_memory"},
    {AT(heap_map), "CodeHeap::_segmap"},
    {AT(heap_shift), "CodeHeap::_log2_segment_size"},
    {AT(space_low), "VirtualSpace::_low"},
    {AT(space_high), "VirtualSpace::_high"},
    {AT(block_used), "HeapBlock::Header::_used"},
    {AT(queue_buffer), "StubQueue::_stub_buffer"},
    {AT(queue_end), "StubQueue::_queue_end"},
    {AT(codelet_size), "InterpreterCodelet::_size"},
    {AT(codelet_name), "InterpreterCodelet::_description"},
    {AT(codelet_bytecode), "InterpreterCodelet::_bytecode"},
    {AT(blob_name), "CodeBlob::_name"},
    {AT(blob_size), "CodeBlob::_size"},
    {AT(frame_words), "CodeBlob::_frame_size"},
    {AT(frame_complete), "CodeBlob::_frame_complete_offset"},
    {AT(code_begin), "CodeBlob::_code_begin", 11, 21},
    {AT(code_offset), "CodeBlob::_code_offset", 25},

    {AT(compile_id), "nmethod::_compile_id"},
    {AT(entry_bci), "nmethod::_entry_bci"},
    {AT(osr_entry), "nmethod::_osr_entry_point"},
    {AT(stub_offset), "nmethod::_stub_offset"},
    {AT(original_pc_at), "nmethod::_orig_pc_offset"},
    {AT(pcs_offset), "nmethod::_scopes_pcs_offset"},
    {AT(root_method), "CompiledMethod::_method", 11, 21},
    {AT(verified_entry), "nmethod::_verified_entry_point", 11, 21},
    {AT(deopt_handler), "CompiledMethod::_deopt_handler_begin", 11, 21},
    {AT(deopt_mh_handler), "CompiledMethod::_deopt_mh_handler_begin", 11, 21},
    {AT(scopes_begin), "CompiledMethod::_scopes_data_begin", 11, 21},
    {AT(pcs_end_offset), "nmethod::_dependencies_offset", 11, 21},
    {AT(metadata_offset), "nmethod::_metadata_offset", 11, 21},
    {AT(root_method), "nmethod::_method", 25},
    {AT(verified_entry), "nmethod::_verified_entry_offset", 25},
    {AT(deopt_handler), "nmethod::_deopt_handler_offset", 25},
    {AT(deopt_mh_handler), "nmethod::_deopt_mh_handler_offset", 25},
    {AT(pcs_end_offset), "nmethod::_scopes_data_offset", 25},
    {AT(immutable_data), "nmethod::_immutable_data", 25},
    {AT(immutable_size), "nmethod::_immutable_data_size", 25},
    {AT(mutable_data), "CodeBlob::_mutable_data", 25},
    {AT(mutable_size), "CodeBlob::_mutable_data_size", 25},
    {AT(relocation_size), "CodeBlob::_relocation_size", 25},
    {AT(pc_offset), "PcDesc::_pc_offset"},
    {AT(pc_scope), "PcDesc::_scope_decode_offset"},

    {AT(const_method), "Method::_constMethod"},
    {AT(method_flags), "Method::_flags", 11, 17},
    {AT(constants), "ConstMethod::_constants"},
    {AT(const_words), "ConstMethod::_constMethod_size"},
    {AT(const_flags), "ConstMethod::_flags", 11, 17},
    {AT(const_flags), "ConstMethod::_flags._flags", 21},
    {AT(code_size), "ConstMethod::_code_size"},
    {AT(name_index), "ConstMethod::_name_index"},
    {AT(pool_holder), "ConstantPool::_pool_holder"},
    {AT(pool_length), "ConstantPool::_length"},
    {AT(source_index), "InstanceKlass::_source_file_name_index", 11, 11},
    {AT(source_index), "ConstantPool::_source_file_name_index", 17},
    {AT(pool_cache), "ConstantPool::_cache"},
    {AT(entry_index), "ConstantPoolCacheEntry::_indices", 11, 21},
    {AT(entry_f1), "ConstantPoolCacheEntry::_f1", 11, 21},
    {AT(entry_f2), "ConstantPoolCacheEntry::_f2", 11, 21},
    {AT(cache_entries), "ConstantPoolCache::_resolved_method_entries", 25},
    {AT(entry_index), "ResolvedMethodEntry::_cpool_index", 25},
    {AT(class_name), "Klass::_name"},
    {AT(class_annotations), "InstanceKlass::_annotations"},
    {AT(class_loader_data), "Klass::_class_loader_data"},
    {AT(loader), "ClassLoaderData::_class_loader"},
    {AT(loader_next), "ClassLoaderData::_next"},
    {AT(loader_of_one_class), "ClassLoaderData::_is_anonymous", 11, 11},
    {AT(loader_of_one_class), "ClassLoaderData::_has_class_mirror_holder", 17},
    {AT(symbol_length), "Symbol::_length"},
    {AT(symbol_body), "Symbol::_body"},

    {AT(block_bytes), "HeapBlock"},
    {AT(pc_bytes), "PcDesc"},
    {AT(const_method_bytes), "ConstMethod"},
    {AT(pool_bytes), "ConstantPool"},
    {AT(flag_bytes), "JVMFlag"},
    {AT(cache_bytes), "ConstantPoolCache"},
    {AT(entry_bytes), "ConstantPoolCacheEntry", 11, 21},
    {AT(entry_bytes), "ResolvedMethodEntry", 25},
};

struct reader {
    struct vm *vm;
    u64 values[SYMBOLS];
    struct idmap sizes; /* from the hash of a type's name to its u64 size */
};

static struct vm_field *member_named(struct vm *vm, const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
        if (!strcmp(wanted[i].name, name))
            return (struct vm_field *)((u8 *)&vm->layout + wanted[i].member);
    return NULL;
}

/* Empty for a null pointer. */
static const char *entry_text(struct reader *reader, u64 entry, int part, char text[NAME_BYTES])
{
    u64 address = vm__pointer(reader->vm, entry + reader->values[part]);

    *text = 0;
    return address ? vm__text(reader->vm, address, text, NAME_BYTES) : text;
}

static bool read_types(struct reader *reader)
{
    u64 entry = reader->values[TYPES];
    char name[NAME_BYTES];

    for (int i = 0; i < MAX_ENTRIES && *entry_text(reader, entry, TYPE_NAME, name); i++) {
        u64 *size = idmap__put(&reader->sizes, hash_bytes(name, strlen(name)));
        struct vm_field *member = member_named(reader->vm, name);

        if (!size)
            return false;
        *size = vm__pointer(reader->vm, entry + reader->values[TYPE_SIZE]);
        if (member)
            *member = (struct vm_field){*size, sizeof(u64)};
        entry += reader->values[TYPE_STRIDE];
    }
    return true;
}

/* A type that is not listed is a pointer's. */
static struct vm_field read_field(struct reader *reader, u64 entry)
{
    bool is_static = vm__number(reader->vm, entry + reader->values[FIELD_IS_STATIC], sizeof(u32));
    char type[NAME_BYTES];

    entry_text(reader, entry, FIELD_TYPE, type);
    const u64 *size = idmap__find(&reader->sizes, hash_bytes(type, strlen(type)));

    return (struct vm_field){
        vm__pointer(reader->vm, entry + reader->values[is_static ? FIELD_ADDRESS : FIELD_OFFSET]),
        size ? MIN(*size, sizeof(u64)) : sizeof(u64)};
}

static void read_fields(struct reader *reader)
{
    char owner[NAME_BYTES], field[NAME_BYTES], name[2 * NAME_BYTES + 2];
    u64 entry = reader->values[FIELDS];

    for (int i = 0; i < MAX_ENTRIES && *entry_text(reader, entry, FIELD_OWNER, owner); i++) {
        snprintf(name, sizeof(name), "%s::%s", owner, entry_text(reader, entry, FIELD_NAME, field));
        struct vm_field *member = member_named(reader->vm, name);

        if (member)
            *member = read_field(reader, entry);
        entry += reader->values[FIELD_STRIDE];
    }
}

bool layout__read(struct vm *vm, const u64 *symbols)
{
    struct reader reader = {vm, .sizes = IDMAP(u64)};

    vm__begin(vm);
    vm->layout = (struct vm_layout){0};
    for (size_t i = 0; i < SYMBOLS; i++)
        reader.values[i] = vm__pointer(vm, symbols[i]);
    bool read = !vm->failed && read_types(&reader);

    if (read)
        read_fields(&reader);
    idmap__free(&reader.sizes);
    return read && !vm->failed;
}

/* Frames and encodings are not in the tables, so a version has to have been tried. */
bool layout__knows_version(u32 version)
{
    return version == 11 || version == 17 || version == 21 || version == 25;
}

const char *layout__missing(const struct vm *vm)
{
    for (const struct wanted *one = wanted; one < wanted + ARRAY_SIZE(wanted); one++) {
        const struct vm_field *member = (const void *)((const u8 *)&vm->layout + one->member);

        if (vm->version >= one->first && (!one->last || vm->version <= one->last) && !member->size)
            return one->name;
    }
    return NULL;
}

bool layout__flag(struct vm *vm, const char *name)
{
    const struct vm_layout *layout = &vm->layout;
    u64 flag = vm__get(vm, 0, layout->flags), count = vm__get(vm, 0, layout->flag_count);
    char text[NAME_BYTES];

    /* The last one only ends the list. */
    for (u64 i = 1; i < MIN(count, MAX_ENTRIES) && !vm->failed; i++, flag += layout->flag_bytes.at)
        if (!strcmp(vm__text(vm, vm__get(vm, flag, layout->flag_name), text, sizeof(text)), name))
            return vm__number(vm, vm__get(vm, flag, layout->flag_value), 1);
    return false;
}
