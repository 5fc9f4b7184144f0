#include "diskio/report/estimates.h"

#define STACK_KEYS (BY_STACK | BY_KERNEL_STACK | BY_FRAME)
#define SURE_KEYS (BY_PROCESS | BY_CGROUP | BY_CAUSE | BY_OP | BY_DISK)
#define FIGURES 5

struct stratum {
    struct {
        u64 unsampled, given;
        double weight, passed_weight;
    } figures[FIGURES];
    bool has_unsampled;
};

static u64 *figure_of(struct cost *cost, size_t number)
{
    u64 *const figures[FIGURES] = {&cost->sums.requests, &cost->sums.shared_requests,
                                   &cost->sums.errors, &cost->sums.bytes, &cost->sums.latency_ns};

    return figures[number];
}

/* What chance chose stands for the others that it passed over. */
static double weight_of(struct cost *cost, size_t figure)
{
    const struct origin *origin = cost->origin;

    return origin->stack && origin->sampling
               ? (double)*figure_of(cost, figure) * (origin->sampling - 1)
               : 0;
}

static struct stratum *stratum_of(struct groups *strata, const struct cost *cost)
{
    struct group_member member = origin__member(cost->origin, cost->host);

    member.disk = cost->disk;
    member.op = cost->op;
    return groups__get(strata, &member);
}

static void weigh(struct stratum *stratum, struct cost *cost)
{
    bool unsampled = origin__is_unsampled(cost->origin);

    stratum->has_unsampled |= unsampled;
    for (size_t i = 0; i < FIGURES; i++) {
        stratum->figures[i].unsampled += unsampled ? *figure_of(cost, i) : 0;
        stratum->figures[i].weight += weight_of(cost, i);
    }
}

/* Rounding the running sums makes the shares add up exactly. Returns whether anything is left. */
static bool settle(struct stratum *stratum, struct cost *cost)
{
    bool unsampled = origin__is_unsampled(cost->origin), left = !unsampled;

    for (size_t i = 0; i < FIGURES; i++) {
        __typeof__(stratum->figures[0]) *sums = &stratum->figures[i];
        double weight = weight_of(cost, i);
        u64 *figure = figure_of(cost, i);

        if (unsampled && sums->weight)
            *figure = 0;
        left |= *figure != 0;
        if (!weight)
            continue;
        sums->passed_weight += weight;
        double due = (double)sums->unsampled * (sums->passed_weight / sums->weight);
        u64 whole = due < (double)sums->unsampled ? (u64)due : sums->unsampled;

        *figure += whole - sums->given;
        sums->given = whole;
    }
    cost->estimated = stratum->has_unsampled;
    cost->read_bytes = cost->op == OP_READ ? cost->sums.bytes : 0;
    cost->write_bytes = cost->op == OP_WRITE ? cost->sums.bytes : 0;
    cost->longest_ns = cost->sums.latency_ns;
    return left;
}

int estimates__spread(cost_list *costs, u32 keys)
{
    struct groups strata = GROUPS((keys & (BY_OWN - 1) & ~STACK_KEYS) | SURE_KEYS, struct stratum);
    size_t kept = 0;
    int err = 0;

    for (int pass = 0; pass < 2; pass++) {
        vec_each(cost, costs) {
            struct stratum *stratum = err ? NULL : stratum_of(&strata, cost);

            if (!stratum)
                err = fail_memory();
            else if (!pass)
                weigh(stratum, cost);
            else if (settle(stratum, cost))
                costs->items[kept++] = *cost;
        }
    }
    costs->count = kept;
    groups__free(&strata);
    return err;
}
