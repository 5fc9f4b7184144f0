#include "formats/sddf/lexer.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static int take(struct sddf_lexer *lexer)
{
    int byte = lexer->next_byte;

    if (byte != EOF)
        lexer->next_byte = gzgetc(lexer->file);
    lexer->line += byte == '\n' || (byte == '\r' && lexer->next_byte != '\n');
    return byte;
}

static int check_stream(const struct sddf_lexer *lexer)
{
    int code;

    gzerror(lexer->file, &code);
    if (code == Z_ERRNO)
        return fail_errno("cannot read on");
    return code == Z_OK ? 0 : fail(-EINVAL, "the compressed data is damaged or cut short");
}

static int cut_short(const struct sddf_lexer *lexer, const char *what)
{
    int err = check_stream(lexer);

    return err ? err : fail(-EINVAL, "the file ends inside %s", what);
}

/* The slash that opens it has been taken. */
static int skip_comment(struct sddf_lexer *lexer)
{
    int kind = take(lexer), byte = 0, before;

    if (kind != '/' && kind != '*')
        return fail(-EINVAL, "a '/' that begins no comment");
    do {
        before = byte;
        byte = take(lexer);
    } while (byte != EOF &&
             (kind == '/' ? byte != '\n' && byte != '\r' : before != '*' || byte != '/'));
    return byte == EOF && kind == '*' ? cut_short(lexer, "a comment") : 0;
}

static int keep(struct sddf_lexer *lexer, int byte)
{
    if (lexer->size == SDDF_MAX_TOKEN_BYTES)
        return fail(-E2BIG, "a word or string is longer than %d bytes", SDDF_MAX_TOKEN_BYTES);
    lexer->text[lexer->size++] = (char)byte;
    return 0;
}

static bool is_octal(int byte)
{
    return byte >= '0' && byte <= '7';
}

/* As in C. A backslash before anything else is just a backslash. */
static int take_escape(struct sddf_lexer *lexer)
{
    static const char letters[] = "nt\"\\", meanings[] = "\n\t\"\\";
    const char *letter = lexer->next_byte > 0 ? strchr(letters, lexer->next_byte) : NULL;
    int value = 0;

    if (letter) {
        take(lexer);
        return meanings[letter - letters];
    }
    if (!is_octal(lexer->next_byte))
        return '\\';
    for (int digits = 0; digits < 3 && is_octal(lexer->next_byte); digits++)
        value = value << 3 | (take(lexer) - '0');
    return value & 0xff;
}

static int read_string(struct sddf_lexer *lexer)
{
    int err = 0;

    lexer->token = TOKEN_STRING;
    for (int byte; !err && (byte = take(lexer)) != '"';) {
        if (byte == EOF)
            return cut_short(lexer, "a string");
        err = keep(lexer, byte == '\\' ? take_escape(lexer) : byte);
    }
    return err;
}

static bool is_in_word(int byte)
{
    return byte > 0 && byte < 128 && (isalnum(byte) || strchr("+-._", byte));
}

static int read_word(struct sddf_lexer *lexer, int first)
{
    int err = keep(lexer, first);

    lexer->token = TOKEN_WORD;
    while (!err && is_in_word(lexer->next_byte))
        err = keep(lexer, take(lexer));
    return err;
}

int sddf_lexer__advance(struct sddf_lexer *lexer)
{
    int byte, err = 0;

    while (!err && ((byte = take(lexer)) == '/' || (byte < 128 && isspace(byte))))
        err = byte == '/' ? skip_comment(lexer) : 0;
    if (err)
        return err;
    lexer->size = 0;
    lexer->token = byte == EOF ? TOKEN_END : byte;
    if (byte == EOF)
        err = check_stream(lexer);
    else if (byte == '"')
        err = read_string(lexer);
    else if (is_in_word(byte))
        err = read_word(lexer, byte);
    lexer->text[lexer->size] = '\0';
    return err;
}

int sddf_lexer__start(struct sddf_lexer *lexer, gzFile file)
{
    lexer->file = file;
    lexer->line = 1;
    lexer->next_byte = gzgetc(file);
    return sddf_lexer__advance(lexer);
}

int sddf_lexer__unexpected(const struct sddf_lexer *lexer, const char *what)
{
    int token = lexer->token;

    if (token == TOKEN_END)
        return fail(-EINVAL, "expected %s, but the file ends", what);
    if (token == TOKEN_STRING)
        return fail(-EINVAL, "expected %s, but found a string", what);
    if (token == TOKEN_WORD)
        return fail(-EINVAL, "expected %s, but found '%.40s'", what, lexer->text);
    if (token < 128 && isgraph(token))
        return fail(-EINVAL, "expected %s, but found '%c'", what, token);
    return fail(-EINVAL, "expected %s, but found the byte 0x%02x", what, token);
}
