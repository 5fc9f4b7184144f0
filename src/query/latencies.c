#include "query/latencies.h"

#define FEW_LATENCIES 256

int latencies__pack(struct latencies *latencies)
{
    int err = 0;

    if (!latencies->many && !(latencies->many = calloc(1, sizeof(*latencies->many))))
        return fail_memory();
    vec_each(value, &latencies->few)
        err = err ? err : histogram__add(latencies->many, *value);
    vec_free(&latencies->few);
    return err;
}

int latencies__add(struct latencies *latencies, u64 value)
{
    if (latencies->many)
        return histogram__add(latencies->many, value);
    return vec_push(&latencies->few, value)
               ?: (latencies->few.count < FEW_LATENCIES ? 0 : latencies__pack(latencies));
}

int latencies__merge(struct latencies *into, const struct latencies *from)
{
    int err = from->many ? latencies__pack(into) ?: histogram__merge(into->many, from->many) : 0;

    vec_each(value, &from->few)
        err = err ? err : latencies__add(into, *value);
    return err;
}

void latencies__free(struct latencies *latencies)
{
    if (latencies->many)
        histogram__free(latencies->many);
    free(latencies->many);
    latencies->many = NULL;
    vec_free(&latencies->few);
}
