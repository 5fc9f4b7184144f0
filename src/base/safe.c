#include "base/safe.h"

/* Controls, line separators, marks that change the direction of text, and what XML forbids. */
static bool is_harmful(u32 code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200e ||
           code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

/* How many bytes from the start need no care in any format. Most names are wholly such. */
static size_t plain_length(const char *text)
{
    static const bool
        plain[256] =
            {
                [' ' ... '!'] = true, ['#' ... '%'] = true, ['(' ... '+'] = true,
                ['-' ... ':'] = true, ['='] = true,         ['?' ... '['] = true,
                [']' ... '~'] = true,
            };
    size_t length = 0;

    while (plain[(u8)text[length]])
        length++;
    return length;
}

/* Appends the plain bytes at `*text` and steps past them. False at the end of the text. */
static bool add_plain(struct buffer *out, const char **text)
{
    size_t length = plain_length(*text);

    buffer__add(out, *text, length);
    *text += length;
    return **text != '\0';
}

/* Appends one character or its escape, and returns what follows it. */
static const char *add_visible(struct buffer *out, const char *text, bool unicode)
{
    u32 code;
    size_t length = utf8__decode(text, &code);

    if (length && !is_harmful(code) && (unicode || length == 1)) {
        buffer__add(out, text, length);
        return text + length;
    }
    buffer__printf(out, "\\x%02x", (u8)*text);
    return text + 1;
}

void safe__terminal(struct buffer *out, const char *text, bool unicode)
{
    while (add_plain(out, &text))
        text = add_visible(out, text, unicode);
}

void safe__json(struct buffer *out, const char *text)
{
    buffer__add_char(out, '"');
    while (add_plain(out, &text)) {
        u32 code;
        size_t length = utf8__decode(text, &code);

        if (!length)
            buffer__add_text(out, "\\ufffd");
        else if (code == '"' || code == '\\')
            buffer__add(out, (char[]){'\\', *text}, 2);
        else if (is_harmful(code) || code == '<' || code == '>' || code == '&')
            buffer__printf(out, "\\u%04x", code);
        else
            buffer__add(out, text, length);
        text += MAX(length, 1);
    }
    buffer__add_char(out, '"');
}

void safe__markup(struct buffer *out, const char *text)
{
    while (add_plain(out, &text)) {
        if (strchr("<>&\"'", *text))
            buffer__printf(out, "&#%d;", *text++);
        else
            text = add_visible(out, text, true);
    }
}

static bool looks_like_formula(const char *text)
{
    while (*text == ' ' || *text == '\t' || *text == '\n')
        text++;
    return *text == '=' || *text == '+' || *text == '-' || *text == '@';
}

void safe__csv(struct buffer *out, const char *text, const char *delimiter)
{
    size_t length = plain_length(text);
    bool formula = looks_like_formula(text);
    bool has_delimiter = strcmp(delimiter, ",") != 0 && strpbrk(text, delimiter);

    if (!text[length] && !formula && !has_delimiter) {
        buffer__add(out, text, length);
        return;
    }
    buffer__add_text(out, formula ? "\"'" : "\"");
    while (add_plain(out, &text)) {
        if (*text == '"')
            buffer__add_char(out, '"');
        if (*text == '\t' || *text == '\n')
            buffer__add_char(out, *text++);
        else
            text = add_visible(out, text, true);
    }
    buffer__add_char(out, '"');
}
