/* The tokens of ASCII SDDF. Comments, and so attributes, count as white space. */
#pragma once

#include <zlib.h>

#include "base/vec.h"

#define SDDF_MAX_TOKEN_BYTES (1 << 16)

/* Any other token is one punctuation character, and stands for itself. */
enum sddf_token {
    TOKEN_END = 256,
    TOKEN_WORD, /* a type or a number */
    TOKEN_STRING,
};

struct sddf_lexer {
    gzFile file;
    u64 line;
    int next_byte;
    int token;
    size_t size;
    char text[SDDF_MAX_TOKEN_BYTES + 1]; /* of a word, or of a string with its escapes undone */
};

/* Reads the first token. */
int sddf_lexer__start(struct sddf_lexer *lexer, gzFile file);
int sddf_lexer__advance(struct sddf_lexer *lexer);
/* Fails with "expected WHAT, but found ..." */
int sddf_lexer__unexpected(const struct sddf_lexer *lexer, const char *what);
