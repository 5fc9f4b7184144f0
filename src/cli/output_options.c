#include "cli/output_options.h"

#include "base/log.h"
#include "base/suggest.h"

int output_options__set_format(void *settings, const char *value)
{
    static const char *const names[] = {"text", "csv", "json"};
    int format = suggest__choice(value, names, ARRAY_SIZE(names));

    if (format >= 0)
        ((struct output_settings *)settings)->format = format;
    return MIN(format, 0);
}

int output_options__set_output(void *settings, const char *value)
{
    ((struct output_settings *)settings)->path = value;
    return 0;
}

int output_options__set_quiet(void *settings UNUSED, const char *value UNUSED)
{
    log__set_quiet(true);
    return 0;
}

const struct option_row output_options[] = {
    {"format", 0, "text|csv|json", "text is the default", output_options__set_format},
    {"output", 'o', "FILE", "write to a file, which is replaced only once it is whole",
     output_options__set_output},
    {"quiet", 'q', NULL, "keep remarks off standard error", output_options__set_quiet},
    {0},
};
