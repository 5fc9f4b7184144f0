/* The person behind this process, who is not root when sudo or doas started it. */
#pragma once

#include <sys/types.h>

struct user {
    uid_t uid;
    gid_t gid;
};

struct user user__invoking(void);
