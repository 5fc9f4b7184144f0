#include "stacks/perfmap.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MAX_FILE_BYTES (64 << 20)
#define MAX_SYMBOLS (1 << 19)
#define CHUNK_BYTES 16384

static void add_line(struct perfmap *map, char *line)
{
    char *size_at, *name;
    u64 start = strtoull(line, &size_at, 16), size = strtoull(size_at, &name, 16);
    u64 offset = map->names.count;

    if (*size_at != ' ' || *name != ' ' || !name[1] || map->symbols.count >= MAX_SYMBOLS)
        return;
    if (!vec_append(&map->names, name + 1, strlen(name)))
        intervals__add(&map->symbols, start, start + size, offset);
}

void perfmap__update(struct perfmap *map, int fd)
{
    size_t known = map->symbols.count;
    char chunk[CHUNK_BYTES];

    while (map->bytes_read < MAX_FILE_BYTES) {
        ssize_t size = pread(fd, chunk, sizeof(chunk), (off_t)map->bytes_read);
        char *line = chunk;

        for (char *end; size > 0 && (end = memchr(line, '\n', chunk + size - line));
             line = end + 1) {
            *end = 0;
            add_line(map, line);
        }
        if (line == chunk && size < CHUNK_BYTES)
            break;
        map->bytes_read += line == chunk ? CHUNK_BYTES : line - chunk;
    }
    if (map->symbols.count != known)
        intervals__sort(&map->symbols);
}

const char *perfmap__find(const struct perfmap *map, u64 address)
{
    const struct interval *interval = intervals__find(&map->symbols, address);
    u64 latest = 0;

    if (!interval)
        return NULL;
    for (size_t i = interval - map->symbols.items + 1;
         i-- > 0 && map->symbols.items[i].reach > address;)
        if (map->symbols.items[i].end > address)
            latest = MAX(latest, map->symbols.items[i].value);
    return map->names.items + latest;
}

/* V8 writes "KIND:", a mark for the compiler, and "FUNCTION SCRIPT:LINE:COLUMN". */
static const char *skip_v8_kind(const char *name)
{
    static const char *const kinds[] = {
        "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"};

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        size_t length = strlen(kinds[i]);

        if (!strncmp(name, kinds[i], length))
            return name + length + (name[length] && strchr("~^+*", name[length]));
    }
    return NULL;
}

/* Both a function's name and a path may have spaces. */
static const char *find_script(const char *text)
{
    static const char *const starts[] = {" /", " file:///", " node:"};
    const char *first = strrchr(text, ' ');

    for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
        const char *found = strstr(text, starts[i]);

        first = found && found < first ? found : first;
    }
    return first ? first + 1 : NULL;
}

int perfmap__split(const char *name, char **function, char **source)
{
    static const char scheme[] = "file://";
    const char *start = skip_v8_kind(name), *script = start ? find_script(start) : NULL;
    const char *column = script ? strrchr(script, ':') : NULL;
    const char *line = column ? memrchr(script, ':', column - script) : NULL;

    *function = *source = NULL;
    if (!line)
        return (*function = strdup(name)) ? 0 : -ENOMEM;
    if (script - 1 > start)
        *function = strndup(start, script - 1 - start);
    else if (asprintf(function, "(anonymous, from line %.*s)", (int)(column - line - 1), line + 1) <
             0)
        *function = NULL;
    if (line - script > (long)strlen(scheme) && !strncmp(script, scheme, strlen(scheme)))
        script += strlen(scheme);
    *source = strndup(script, line - script);
    return *function && *source ? 0 : -ENOMEM;
}

void perfmap__free(struct perfmap *map)
{
    vec_free(&map->symbols);
    vec_free(&map->names);
}
