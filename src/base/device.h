/* Device numbers in the kernel's own form, which results keep: major << 20 | minor. */
#pragma once

#include <stdlib.h>
#include <sys/sysmacros.h>
#include <sys/types.h>

#include "base/types.h"

static inline u32 device__number(u32 major_number, u32 minor_number)
{
    return major_number << DEVICE_MINOR_BITS | minor_number;
}

static inline u32 device__major(u32 device)
{
    return device >> DEVICE_MINOR_BITS;
}

static inline u32 device__minor(u32 device)
{
    return device & ((1U << DEVICE_MINOR_BITS) - 1);
}

/* From the form that stat gives. */
static inline u32 device__of(dev_t device)
{
    return device__number(major(device), minor(device));
}

/* From "MAJOR:MINOR"; 0 if there is no colon. */
static inline u32 device__parse(const char *text)
{
    char *end;
    u32 major_number = strtoul(text, &end, 10);

    return *end == ':' ? device__number(major_number, strtoul(end + 1, NULL, 10)) : 0;
}
