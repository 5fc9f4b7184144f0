#include "query/terms.h"

#include <fnmatch.h>
#include <string.h>

#define BLANKS " \t"

static const char *keep(struct terms *terms, const char *text, size_t length)
{
    long number = pool__add(&terms->texts, text, length);

    return number < 0 ? NULL : pool__get(&terms->texts, number, NULL);
}

static const char *keep_trimmed(struct terms *terms, const char *start, const char *end)
{
    start += strspn(start, BLANKS);
    while (end > start && strchr(BLANKS, end[-1]))
        end--;
    return keep(terms, start, end - start);
}

/* A list of a database's tables has thousands of globs, and strstr rules most out far sooner. */
static const char *keep_literal(struct terms *terms, const char *glob)
{
    glob += strspn(glob, "*?");
    return keep(terms, glob, strcspn(glob, "*?[\\"));
}

int terms__add_name(struct terms *terms, const char *pair)
{
    const char *equals = strrchr(pair, '=');
    struct path_name named = {keep_trimmed(terms, pair, equals ?: pair),
                              equals ? keep_trimmed(terms, equals + 1, strchr(equals, '\0')) : ""};

    if (!named.glob || !named.name || !(named.literal = keep_literal(terms, named.glob)))
        return fail_memory();
    if (!*named.glob || !*named.name)
        return fail(-EINVAL, "'%s' is not GLOB=NAME, such as '*/pg_wal/*=WAL'", pair);
    return vec_push(&terms->names, named);
}

const char *terms__name(const struct terms *terms, const char *path)
{
    vec_each(named, &terms->names) {
        if (*path && strstr(path, named->literal) && path__matches(path, named->glob))
            return named->name;
    }
    return path;
}

void terms__free(struct terms *terms)
{
    vec_free(&terms->names);
    vec_free(&terms->skip);
    vec_free(&terms->own);
    vec_free(&terms->options);
    pool__free(&terms->texts);
}

bool path__matches(const char *path, const char *glob)
{
    return !fnmatch(glob, path, 0) || (!strchr(glob, '/') && !fnmatch(glob, basename(path), 0));
}

size_t path__parent_length(const char *path, u32 depth)
{
    size_t length = 0;
    u32 levels = 0;

    /* A program may name a path with slashes doubled, or at its end. */
    for (const char *at = path + strspn(path, "/"); *at && (!depth || levels < depth); levels++) {
        const char *end = strchrnul(at, '/');

        at = end + strspn(end, "/");
        if (*at)
            length = end - path;
    }
    return length ?: path[0] == '/' && levels;
}
