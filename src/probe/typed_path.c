#include "probe/typed_path.h"

#include <string.h>

#include "probe/names.h"
#include "result/records/definitions.h"
#include "result/writer.h"

static char *append(char *end, const char *name, size_t length)
{
    *end = '/';
    return mempcpy(end + 1, name, length);
}

void typed_path__join(char *path, const char *names, size_t size, bool cut)
{
    size_t typed = strnlen(names, size), skipped = MIN(typed + 1, size);
    char *start = cut ? stpcpy(path, "...") : path;
    char *end = start + (size - skipped);
    bool canonical = true;

    names__join(start, names + skipped, size - skipped);
    for (const char *name = names; name < names + typed;) {
        const char *slash = memchr(name, '/', names + typed - name);
        size_t length = (slash ? slash : names + typed) - name;
        bool up = length == 2 && !memcmp(name, "..", 2);

        if (up && canonical && (end > start || !cut)) {
            end = end > start ? memrchr(start, '/', end - start) : start;
        } else if (length > 1 || (length && *name != '.')) {
            end = append(end, name, length);
            canonical = false;
        }
        name += length + 1;
    }
    if (end == path)
        *end++ = '/';
    *end = '\0';
}

void typed_path__take(void *context, const void *bytes, size_t size)
{
    const struct file_event *event = bytes;
    struct names *names = context;
    char path[2 * PROBE_PATH_BYTES];
    struct file_record file = {.id = event->id, .path = path, .flags = event->flags};

    typed_path__join(path, event->names, size - sizeof(*event), event->flags & FILE_PATH_CUT);
    writer__add(names->writer, &file_type, &file);
    recent_names__add_file(names->recent, &file);
}
