#include "stacks/hotspot/vm.h"

#include <string.h>

void vm__begin(struct vm *vm)
{
    vm->failed = false;
    memset(vm->line_ends, 0, sizeof(vm->line_ends));
}

/* A line lies within one page, so it can be read whenever one of its bytes can. */
static const u8 *line_at(struct vm *vm, u64 start)
{
    size_t place = hash_add(0, start) % VM_LINES;
    u64 last = start + VM_LINE_BYTES - 1;

    if (vm->line_ends[place] != last) {
        bool read = vm->read(vm->context, start, vm->lines[place], VM_LINE_BYTES);

        vm->line_ends[place] = read ? last : 0;
    }
    return vm->line_ends[place] ? vm->lines[place] : NULL;
}

bool vm__read(struct vm *vm, u64 address, void *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t skipped = (address + done) % VM_LINE_BYTES;
        const u8 *line = line_at(vm, address + done - skipped);

        if (!line) {
            memset(bytes, 0, size);
            vm->failed = true;
            return false;
        }
        part = MIN(size - done, VM_LINE_BYTES - skipped);
        memcpy((u8 *)bytes + done, line + skipped, part);
    }
    return true;
}

u64 vm__number(struct vm *vm, u64 address, size_t size)
{
    u64 number = 0;

    vm__read(vm, address, &number, MIN(size, sizeof(number)));
    return number;
}

const char *vm__text(struct vm *vm, u64 address, char *text, size_t room)
{
    size_t length = 0;

    while (length + 1 < room && (text[length] = (char)vm__number(vm, address + length, 1)))
        length++;
    text[length] = 0;
    return text;
}
