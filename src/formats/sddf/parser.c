#include "formats/sddf/parser.h"

#include <math.h>
#include <string.h>

#include "base/pool.h"
#include "formats/sddf/lexer.h"
#include "formats/sddf/schema.h"

#define MAX_FIELD_NAMES (1 << 16)
#define LARGEST_INTEGER 9e18L

struct parser {
    struct sddf_lexer lexer;
    struct pool record_names, field_names;
    VEC(struct sddf_descriptor) descriptors; /* numbered as record_names */
    u64 versions;

    /* The record at hand. Its arrays may move, so values get their pointers last. */
    VEC(u64) integers;
    VEC(long double) reals;
    VEC(char) texts;
    size_t starts[SDDF_MAX_FIELDS];
    struct sddf_value values[SDDF_MAX_FIELDS];
};

static int expect(struct parser *parser, int token, const char *what)
{
    if (parser->lexer.token != token)
        return sddf_lexer__unexpected(&parser->lexer, what);
    return sddf_lexer__advance(&parser->lexer);
}

static int skip(struct parser *parser, int token)
{
    return parser->lexer.token == token ? sddf_lexer__advance(&parser->lexer) : 0;
}

/* Returns the name's number in the pool, or -errno. */
static long take_name(struct parser *parser, struct pool *names, size_t most, const char *what)
{
    struct sddf_lexer *lexer = &parser->lexer;

    if (lexer->token != TOKEN_STRING)
        return sddf_lexer__unexpected(lexer, what);
    if (lexer->size > SDDF_MAX_NAME_BYTES)
        return fail(-E2BIG, "%s is longer than %d bytes", what, SDDF_MAX_NAME_BYTES);
    if (pool__count(names) == most && pool__find(names, lexer->text, lexer->size) < 0)
        return fail(-E2BIG, "more than %zu different names", most);
    long number = pool__add(names, lexer->text, lexer->size);
    int err = number < 0 ? (int)number : sddf_lexer__advance(lexer);

    return err ? err : number;
}

/* Writers use C's types freely, such as `unsigned long long`. Only `char` is not a number. */
static int parse_field(struct parser *parser, struct sddf_descriptor *descriptor)
{
    struct sddf_lexer *lexer = &parser->lexer;
    struct sddf_field field = {0};
    int err = lexer->token == TOKEN_WORD ? 0 : sddf_lexer__unexpected(lexer, "a type or '}'");

    while (!err && lexer->token == TOKEN_WORD) {
        field.is_text = !strcmp(lexer->text, "char");
        err = sddf_lexer__advance(lexer);
    }
    long name =
        err ? err : take_name(parser, &parser->field_names, MAX_FIELD_NAMES, "a field's name");

    if (name < 0)
        return (int)name;
    field.name = pool__get(&parser->field_names, name, NULL);
    while (!err && lexer->token == '[') {
        if (++field.dimensions > SDDF_MAX_DIMENSIONS)
            return fail(-E2BIG, "an array has more than %d dimensions", SDDF_MAX_DIMENSIONS);
        err = sddf_lexer__advance(lexer);
        err = err ? err : expect(parser, ']', "']'");
    }
    if (!err && descriptor->fields.count == SDDF_MAX_FIELDS)
        return fail(-E2BIG, "a descriptor has more than %d fields", SDDF_MAX_FIELDS);
    err = err ? err : expect(parser, ';', "';'");
    return err ? err : vec_push(&descriptor->fields, field);
}

static int parse_descriptor(struct parser *parser)
{
    int err = sddf_lexer__advance(&parser->lexer);

    err = err ? err : expect(parser, TOKEN_WORD, "a tag");
    err = err ? err : expect(parser, ':', "':'");
    long number =
        err ? err
            : take_name(parser, &parser->record_names, SDDF_MAX_DESCRIPTORS, "a record's name");

    if (number < 0)
        return (int)number;
    if ((size_t)number == parser->descriptors.count &&
        vec_push(&parser->descriptors,
                 (struct sddf_descriptor){pool__get(&parser->record_names, number, NULL), number}))
        return -ENOMEM;
    struct sddf_descriptor *descriptor = &parser->descriptors.items[number];

    descriptor->version = ++parser->versions;
    descriptor->fields.count = 0;
    err = expect(parser, '{', "'{'");
    while (!err && parser->lexer.token != '}')
        err = parse_field(parser, descriptor);
    return err ? err : sddf_lexer__advance(&parser->lexer);
}

static int too_large(void)
{
    return fail(-E2BIG, "a record holds more than %d numbers or bytes of text", SDDF_MAX_CELLS);
}

static int parse_number(struct parser *parser)
{
    struct sddf_lexer *lexer = &parser->lexer;
    char *end;

    if (lexer->token != TOKEN_WORD)
        return sddf_lexer__unexpected(lexer, "a number");
    if (parser->integers.count == SDDF_MAX_CELLS)
        return too_large();
    errno = 0;
    u64 integer = strtoull(lexer->text, &end, 10);
    long double real = *lexer->text == '-' ? (long double)(s64)integer : (long double)integer;

    if (*end || errno) {
        real = strtold(lexer->text, &end);
        integer = isnan(real) ? 0 : llroundl(MIN(MAX(real, -LARGEST_INTEGER), LARGEST_INTEGER));
    }
    if (*end)
        return sddf_lexer__unexpected(lexer, "a number");
    if (vec_push(&parser->integers, integer) || vec_push(&parser->reals, real))
        return -ENOMEM;
    return sddf_lexer__advance(lexer);
}

/* A single char may be written in single quotes, or bare. */
static int parse_text(struct parser *parser)
{
    struct sddf_lexer *lexer = &parser->lexer;
    bool quoted = lexer->token == '\'';
    int err = skip(parser, '\'');

    if (!err && !quoted && lexer->token != TOKEN_STRING && lexer->token != TOKEN_WORD)
        return sddf_lexer__unexpected(lexer, "a string");
    if (parser->texts.count + lexer->size >= SDDF_MAX_CELLS)
        return too_large();
    err = err ? err : vec_append(&parser->texts, lexer->text, lexer->size + 1);
    err = err ? err : sddf_lexer__advance(lexer);
    return err || !quoted ? err : skip(parser, '\'');
}

static int parse_cell(struct parser *parser, const struct sddf_field *field)
{
    return field->is_text ? parse_text(parser) : parse_number(parser);
}

/* The stated sizes are not trusted: the braces say where an array ends. */
static int parse_array(struct parser *parser, const struct sddf_field *field)
{
    struct sddf_lexer *lexer = &parser->lexer;
    u32 depth = 0;
    int err = 0;

    while (!err && lexer->token == '[') {
        err = sddf_lexer__advance(lexer);
        err = err ? err : skip(parser, TOKEN_WORD);
        err = err ? err : expect(parser, ']', "']'");
    }
    if (!err && lexer->token != '{')
        return field->is_text ? parse_text(parser) : sddf_lexer__unexpected(lexer, "'{'");
    while (!err) {
        if (lexer->token == '{' && ++depth > field->dimensions)
            return fail(-EINVAL, "an array has more dimensions than its descriptor says");
        if (lexer->token == '}' && !--depth)
            return sddf_lexer__advance(lexer);
        if (lexer->token == '{' || lexer->token == '}' || lexer->token == ',')
            err = sddf_lexer__advance(lexer);
        else
            err = parse_cell(parser, field);
    }
    return err;
}

static int parse_value(struct parser *parser, const struct sddf_field *field, size_t index)
{
    size_t start = field->is_text ? parser->texts.count : parser->integers.count;
    int err = field->dimensions ? parse_array(parser, field) : parse_cell(parser, field);

    if (!err && field->is_text && parser->texts.count == start)
        err = vec_push(&parser->texts, '\0');
    parser->starts[index] = start;
    parser->values[index] =
        (struct sddf_value){.count = field->is_text ? 0 : parser->integers.count - start};
    return err ? err : skip(parser, ',');
}

static void point_values(struct parser *parser, const struct sddf_descriptor *descriptor)
{
    for (size_t i = 0; i < descriptor->fields.count; i++) {
        struct sddf_value *value = &parser->values[i];

        if (descriptor->fields.items[i].is_text) {
            value->text = parser->texts.items + parser->starts[i];
        } else if (value->count) {
            value->integers = parser->integers.items + parser->starts[i];
            value->reals = parser->reals.items + parser->starts[i];
        }
    }
}

static int parse_record(struct parser *parser, sddf_visitor visit, void *context)
{
    struct sddf_lexer *lexer = &parser->lexer;
    long number = pool__find(&parser->record_names, lexer->text, lexer->size);

    if (number < 0)
        return fail(-EINVAL, "the record \"%.60s\" has no descriptor", lexer->text);
    const struct sddf_descriptor *descriptor = &parser->descriptors.items[number];
    int err = sddf_lexer__advance(lexer);

    parser->integers.count = parser->reals.count = parser->texts.count = 0;
    err = err ? err : expect(parser, '{', "'{'");
    for (size_t i = 0; !err && i < descriptor->fields.count; i++)
        err = parse_value(parser, &descriptor->fields.items[i], i);
    if (!err && lexer->token != '}')
        err = sddf_lexer__unexpected(lexer, "'}' after the record's last field");
    if (err)
        return err;
    point_values(parser, descriptor);
    err = visit(context, descriptor, parser->values);
    return err ? err : sddf_lexer__advance(lexer);
}

/* Commands were for Pablo's own pipelines, and carry no data. */
static int skip_command(struct parser *parser)
{
    int err = sddf_lexer__advance(&parser->lexer);

    return err ? err : expect(parser, TOKEN_WORD, "a tag");
}

static int parse_packets(struct parser *parser, sddf_visitor visit, void *context)
{
    struct sddf_lexer *lexer = &parser->lexer;

    if (lexer->token == TOKEN_WORD && !strncmp(lexer->text, "SDDFB", 5))
        return fail(-ENOTSUP, "this is binary SDDF, which has no available specification; convert "
                              "it to ASCII SDDF with Pablo's own tools");
    if (lexer->token != TOKEN_WORD || strcmp(lexer->text, SDDF_MAGIC) != 0)
        return sddf_lexer__unexpected(lexer, "'" SDDF_MAGIC "'");
    int err = sddf_lexer__advance(lexer);

    while (!err && lexer->token != TOKEN_END) {
        if (lexer->token == '#')
            err = parse_descriptor(parser);
        else if (lexer->token == TOKEN_STRING)
            err = parse_record(parser, visit, context);
        else if (lexer->token == '%')
            err = skip_command(parser);
        else
            err = expect(parser, ';', "a descriptor or a record");
    }
    return err;
}

static void free_parser(struct parser *parser)
{
    vec_each(descriptor, &parser->descriptors)
        vec_free(&descriptor->fields);
    vec_free(&parser->descriptors);
    vec_free(&parser->integers);
    vec_free(&parser->reals);
    vec_free(&parser->texts);
    pool__free(&parser->record_names);
    pool__free(&parser->field_names);
    free(parser);
}

int sddf__parse(const char *path, sddf_visitor visit, void *context, size_t *descriptor_count)
{
    gzFile file = gzopen(path, "re");

    if (!file)
        return fail_errno("cannot open %s", path);
    struct parser *parser = calloc(1, sizeof(*parser));

    if (!parser) {
        gzclose(file);
        return fail_memory();
    }
    int err = sddf_lexer__start(&parser->lexer, file);

    err = err ? err : parse_packets(parser, visit, context);
    if (err)
        error__prefix("%s:%llu", path, parser->lexer.line);
    *descriptor_count = parser->descriptors.count;
    free_parser(parser);
    gzclose(file);
    return err;
}
