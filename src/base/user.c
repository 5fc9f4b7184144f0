#include "base/user.h"

#include <pwd.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/units.h"

static bool id_from(const char *variable, s64 *id)
{
    const char *text = getenv(variable);

    return text && !units__parse_integer(text, 0, UINT32_MAX - 1, id);
}

/* Anyone can set these variables, so they count only for root, who has nothing to gain. */
struct user user__invoking(void)
{
    struct user self = {getuid(), getgid()};
    s64 uid, gid;

    if (self.uid)
        return self;
    if (id_from("SUDO_UID", &uid) && id_from("SUDO_GID", &gid))
        return (struct user){uid, gid};
    const char *name = getenv("DOAS_USER");
    const struct passwd *account = name ? getpwnam(name) : NULL;

    return account ? (struct user){account->pw_uid, account->pw_gid} : self;
}
