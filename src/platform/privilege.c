#include "platform/privilege.h"

#include <sys/syscall.h>
#include <unistd.h>

bool privilege__has(int capability)
{
    struct __user_cap_header_struct self = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

    return !syscall(SYS_capget, &self, sets) &&
           (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

/* The ambient set empties with the permitted and inheritable ones. */
int privilege__drop_added(void)
{
    struct __user_cap_header_struct self = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    return geteuid() ? (int)syscall(SYS_capset, &self, none) : 0;
}
