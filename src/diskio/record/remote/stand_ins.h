/* The commands of a mount whose blocked calls stand in for requests: an enum syscall, or these. */
#pragma once

enum stand_in {
    STAND_IN_FAULT = 256,
    STAND_IN_LOOKUP, /* along a path, in a call that is not a file call, such as execve */
    STAND_IN_AIO,
    STAND_IN_URING,
};
