#include "query/blame_text.h"

#include <glob.h>
#include <limits.h>
#include <unistd.h>

#include "base/build.h"
#include "query/function_names.h"

#define DPKG_LISTS "/var/lib/dpkg/info/"

void frame__add_name(struct buffer *out, const struct frame_record *frame)
{
    function__shorten(out, frame__name(frame));
}

void stack__add_beside(struct buffer *out, const struct stack *stack)
{
    if (stack->via || stack->caller)
        buffer__printf(out, " %s %s", stack->via ? "via" : "from",
                       function__bare(frame__name(stack->via ?: stack->caller)).text);
}

bool stack__lacks_line(const struct stack *stack)
{
    return stack && stack->reaches_own_code && !stack->site->line &&
           stack->site->language == LANGUAGE_NATIVE && *stack->site->module == '/';
}

static bool begins_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

static bool is_of_distribution(const char *path)
{
    return (begins_with(path, "/usr/") && !begins_with(path, "/usr/local/")) ||
           begins_with(path, "/bin/") || begins_with(path, "/sbin/") || begins_with(path, "/lib/");
}

/* A package may list under /bin or /lib what really lies below /usr. */
static bool lists_file(const char *list_path, const char *path)
{
    FILE *list = fopen(list_path, "re");
    char line[PATH_MAX];
    bool found = false;

    while (list && !found && fgets(line, sizeof(line), list)) {
        line[strcspn(line, "\n")] = '\0';
        found = !strcmp(line, path) ||
                (begins_with(path, "/usr/") && !strcmp(line, path + strlen("/usr")));
    }
    if (list)
        fclose(list);
    return found;
}

static bool add_debian_package(struct buffer *out, const char *path)
{
    const char *package = NULL, *name = basename(path);
    glob_t lists;

    if (glob(DPKG_LISTS "*.list", GLOB_NOSORT, NULL, &lists))
        return false;
    /* Most packages begin as their program does, which spares reading the others. */
    for (int alike = 1; !package && alike >= 0; alike--) {
        for (size_t i = 0; !package && i < lists.gl_pathc; i++) {
            const char *list = basename(lists.gl_pathv[i]);

            if ((strncmp(list, name, 2) == 0) == alike && lists_file(lists.gl_pathv[i], path))
                package = list;
        }
    }
    if (package)
        buffer__printf(out, "install %.*s-dbgsym",
                       (int)MIN(strcspn(package, ":"), strlen(package) - strlen(".list")), package);
    globfree(&lists);
    return package;
}

static bool is_this_host(const struct session *session, u32 host)
{
    char name[HOST_NAME_MAX + 1] = "";

    return !gethostname(name, HOST_NAME_MAX) && !strcmp(name, session__host_name(session, host));
}

void module__advise_on_lines(struct buffer *out, const struct session *session, u32 host,
                             const char *module)
{
    buffer__printf(out, "%s has no lines: ", basename(module));
    if (!is_of_distribution(module)) {
        buffer__add_text(out, "build it with -g, or give its debug file with --search-dir");
    } else {
        if (!is_this_host(session, host) || !add_debian_package(out, module))
            buffer__add_text(out, "install its -dbgsym or -debuginfo package");
        if (!build__is_standalone())
            buffer__add_text(out, " or set DEBUGINFOD_URLS");
    }
    buffer__add_text(out, ", and collect again");
}
