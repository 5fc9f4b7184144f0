#include "formats/metrics/text.h"

#include "base/utf8.h"

#define MOST_VALUE_BYTES 256
#define REPLACEMENT "\xef\xbf\xbd"

void metric__add_label(struct buffer *labels, const char *name, const char *value, size_t length)
{
    buffer__printf(labels, "%s%s=\"", labels->size ? "," : "", name);
    for (const char *at = value, *end = value + MIN(length, MOST_VALUE_BYTES); at < end;) {
        u32 code;
        size_t size = utf8__decode(at, &code);

        if (code == '"' || code == '\\' || code == '\n')
            buffer__printf(labels, "\\%c", code == '\n' ? 'n' : *at);
        else if (!size || code < ' ' || (code >= 0x7f && code < 0xa0))
            buffer__add_text(labels, REPLACEMENT);
        else
            buffer__add(labels, at, size);
        at += MAX(size, 1);
    }
    buffer__add_char(labels, '"');
}

void metric__begin(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer__printf(out, "# HELP platio_%s %s\n# TYPE platio_%s %s\n", name, help, name, type);
}

void metric__add_sample(struct buffer *out, const char *name, const char *labels, const char *more,
                        enum metric_unit unit, u64 value)
{
    buffer__printf(out, "platio_%s", name);
    if (*labels || *more)
        buffer__printf(out, "{%s%s%s}", labels, *labels && *more ? "," : "", more);
    if (unit == NS_AS_SECONDS && value)
        buffer__printf(out, " %llu.%09llu\n", value / NS_PER_S, value % NS_PER_S);
    else
        buffer__printf(out, " %llu\n", value);
}
