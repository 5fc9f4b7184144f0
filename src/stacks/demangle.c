#include "stacks/demangle.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

#define HAVE_DECL_BASENAME 1
#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

size_t demangle__plain_length(const char *symbol)
{
    /* Go's names have dots too, so only these words are cut, and only before a number or a dot. */
    static const char *const clones[] = {"constprop",  "isra",       "part", "cold",
                                         "lto_priv",   "llvm",       "abi0", "__uniq",
                                         "localalias", "specialized"};
    size_t length = strcspn(symbol, "@");

    for (const char *dot = symbol; (dot = strchr(dot, '.')) && dot < symbol + length; dot++) {
        size_t word = strcspn(dot + 1, ".@");
        const char *after = dot + 1 + word;

        for (size_t i = 0; i < ARRAY_SIZE(clones); i++) {
            if (dot == symbol || strlen(clones[i]) != word || memcmp(dot + 1, clones[i], word) != 0)
                continue;
            bool numbered = after[0] == '.' && after[1] >= '0' && after[1] <= '9';

            if (numbered || (after == symbol + length && strcmp(clones[i], "part") != 0))
                return dot - symbol;
        }
    }
    return length;
}

char *demangle(const char *symbol)
{
    char *plain = strndup(symbol, demangle__plain_length(symbol));

    if (!plain) {
        error__set_memory();
        return NULL;
    }
    char *demangled = cplus_demangle(plain, DMGL_AUTO | DMGL_ANSI);

    if (!demangled)
        return plain;
    free(plain);
    return demangled;
}
