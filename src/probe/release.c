#include "probe/release.h"

#include <stdio.h>
#include <string.h>

#define RELEASE(major, minor, patch) ((u64)(major) << 40 | (u64)(minor) << 20 | (patch))
#define DEBIAN " Debian "

static u64 parse(const char *text)
{
    unsigned major, minor, patch = 0;

    /* NOLINTNEXTLINE(cert-err34-c): the widths rule out overflow. */
    return sscanf(text, "%5u.%5u.%5u", &major, &minor, &patch) < 2 ? 0
                                                                   : RELEASE(major, minor, patch);
}

/* Debian's release has a patch level of 0, and its version has the true one. */
static u64 upstream_release(const char *release, const char *version)
{
    const char *debian = strstr(version, DEBIAN);
    u64 own = parse(release), packaged = debian ? parse(debian + strlen(DEBIAN)) : 0;

    return packaged >> 20 == own >> 20 ? packaged : own;
}

/*
 * From "mm/usercopy: Detect vmalloc overruns" until "mm: Fix copy_from_user_nofault()".
 * Vendors' 5.14 kernels took much of later releases, so they may have the first without the second.
 */
bool release__user_reads_lock(const char *release, const char *version)
{
    u64 upstream = upstream_release(release, version);

    return !upstream || upstream >> 20 == RELEASE(5, 14, 0) >> 20 ||
           (upstream >= RELEASE(5, 19, 0) && upstream < RELEASE(6, 1, 36)) ||
           (upstream >= RELEASE(6, 2, 0) && upstream < RELEASE(6, 3, 10));
}
