#include "base/build.h"

/* src/standalone overrides this, so that both programs are linked from the same objects. */
__attribute__((weak)) bool build__is_standalone(void)
{
    return false;
}
