#include "query/function_names.h"

#include <ctype.h>

/* Lists up to this long stay, as they tell overloads apart at little cost. */
#define LONGEST_KEPT_LIST 16

static bool is_in_word(char letter)
{
    return isalnum((u8)letter) || letter == '_';
}

static size_t length_if_at(const char *at, const char *word)
{
    return *at == *word && !strncmp(at, word, strlen(word)) ? strlen(word) : 0;
}

/* The length of "operator<<" or the like, whose brackets are none; 0 if there is no such name. */
static size_t operator_length(const char *name, const char *at)
{
    size_t length = at > name && is_in_word(at[-1]) ? 0 : length_if_at(at, "operator");

    if (!length || is_in_word(at[length]))
        return 0;
    length += length_if_at(at + length, "()") ?: strspn(at + length, "<>=-");
    /* A space keeps the arguments of a template apart from the operator. */
    return length + !!length_if_at(at + length, " <");
}

/* Not so the brackets of Rust's <T as Trait>::f, Python's f.<locals>.g or Go's os.(*File).Read. */
static bool opens_list(const char *name, const char *at)
{
    return (*at == '<' || *at == '(') && at > name && (is_in_word(at[-1]) || strchr(">])", at[-1]));
}

/* The bracket that closes the one at `open`, or NULL. Within parentheses, < and > may compare. */
static const char *closing_bracket(const char *open)
{
    size_t angles = 0, parentheses = 0;

    for (const char *at = open; *at; at++) {
        size_t skipped = operator_length(open, at);

        if (skipped)
            at += skipped - 1;
        else if (*at == '(' || (*at == ')' && parentheses))
            parentheses += *at == '(' ? 1 : -1;
        else if (!parentheses && (*at == '<' || (*at == '>' && at[-1] != '-')))
            angles += *at == '<' ? 1 : -1;
        if (!angles && !parentheses)
            return at;
    }
    return NULL;
}

void function__shorten(struct buffer *out, const char *name)
{
    for (const char *at = name, *operator_end = NULL; *at;) {
        size_t length = operator_length(name, at);

        if (length) {
            buffer__add(out, at, length);
            operator_end = at += length;
            continue;
        }
        if (!opens_list(name, at) && !(at == operator_end && strchr("<(", *at))) {
            buffer__add_char(out, *at++);
            continue;
        }
        const char *close = closing_bracket(at);

        if (!close) {
            buffer__add_text(out, at);
            return;
        }
        if (close - at - 1 > LONGEST_KEPT_LIST)
            buffer__printf(out, "%c...%c", *at, *close);
        else
            buffer__add(out, at, close + 1 - at);
        at = close + 1;
    }
}

static bool is_copy_suffix(const char *at)
{
    return length_if_at(at, ".part.") || length_if_at(at, ".isra.") ||
           length_if_at(at, ".constprop.") || length_if_at(at, ".lto_priv.") ||
           length_if_at(at, ".llvm.") || length_if_at(at, ".cold.") || !strcmp(at, ".cold");
}

struct bare_name function__bare(const char *name)
{
    struct bare_name bare;
    size_t used = 0;

    for (const char *at = name; at && *at && !(*at == '.' && is_copy_suffix(at));) {
        size_t length = length_if_at(at, "(anonymous namespace)::");
        size_t of_operator = operator_length(name, at);
        const char *close = *at == '<' || *at == '(' ? closing_bracket(at) : at;

        if (length) {
            at += length;
        } else if (opens_list(name, at)) {
            at = *at == '<' && close ? close + 1 : NULL;
        } else if (*at == '[' && strchr(at, ']')) {
            at = strchr(at, ']') + 1; /* an ABI tag, or Go's type arguments */
        } else if (*at == ' ') {
            used = 0; /* that was the return type */
            at++;
        } else {
            length = of_operator ? strcspn(at + of_operator, "<(") + of_operator
                     : close     ? (size_t)(close + 1 - at)
                                 : strlen(at);
            size_t kept = MIN(length, sizeof(bare.text) - 1 - used);

            memcpy(bare.text + used, at, kept);
            used += kept;
            at = of_operator ? NULL : at + length;
        }
    }
    bare.text[used] = '\0';
    return bare;
}
