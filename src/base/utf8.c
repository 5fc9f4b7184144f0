#include "base/utf8.h"

size_t utf8__decode(const char *text, u32 *code)
{
    static const u32 smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    u8 first = *text;

    *code = first;
    if (first < 0x80)
        return 1;
    if (first < 0xc2 || first > 0xf4)
        return 0;
    size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;

    *code &= 0x7f >> length;
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (text[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code < 0xe000;

    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}
