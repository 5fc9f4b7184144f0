#include "sampling/record/loop_forest.h"

#define NONE (-1)

struct block {
    int first, last;         /* instructions */
    int first_out, first_in; /* edges */
    int rank;                /* in the order in which a walk from the entry leaves blocks */
    int dominator, loop;
    bool seen;
};

struct edge {
    int from, to;
    int next_out, next_in;
};

struct graph {
    const instruction_list *code;
    int *block_of; /* for each instruction */
    VEC(struct block) blocks;
    VEC(struct edge) edges;
    VEC(int) ranked, pending;
};

static int by_address(const void *address, const void *instruction)
{
    return COMPARE(*(const u64 *)address, ((const struct instruction *)instruction)->address);
}

/* NONE for a jump out of the function. */
static int target_of(const instruction_list *code, const struct instruction *jump)
{
    if (jump->step != STEP_BRANCH && jump->step != STEP_JUMP)
        return NONE;
    const struct instruction *found =
        bsearch(&jump->target, code->items, code->count, sizeof(*found), by_address);

    return found ? (int)(found - code->items) : NONE;
}

static int cut_blocks(struct graph *graph)
{
    const instruction_list *code = graph->code;
    int *starts = graph->block_of;

    vec_each(instruction, code) {
        int target = target_of(code, instruction);

        if (target != NONE)
            starts[target] = true;
    }
    for (int i = 0; i < (int)code->count; i++) {
        if ((!i || starts[i] || code->items[i - 1].step > STEP_PADDING) &&
            vec_push(&graph->blocks, (struct block){i, i, NONE, NONE, NONE, NONE, NO_LOOP}))
            return -ENOMEM;
        graph->block_of[i] = (int)graph->blocks.count - 1;
        graph->blocks.items[graph->block_of[i]].last = i;
    }
    return 0;
}

static int add_edge(struct graph *graph, int from, int to)
{
    struct block *blocks = graph->blocks.items;

    if (vec_push(&graph->edges,
                 (struct edge){from, to, blocks[from].first_out, blocks[to].first_in}))
        return -ENOMEM;
    blocks[from].first_out = blocks[to].first_in = (int)graph->edges.count - 1;
    return 0;
}

static int connect_direct(struct graph *graph)
{
    int err = 0;

    for (int i = 0; !err && i < (int)graph->blocks.count; i++) {
        const struct block *block = &graph->blocks.items[i];
        const struct instruction *last = &graph->code->items[block->last];
        int target = target_of(graph->code, last);

        if (target != NONE)
            err = add_edge(graph, i, graph->block_of[target]);
        if (!err && last->step <= STEP_BRANCH && i + 1 < (int)graph->blocks.count)
            err = add_edge(graph, i, i + 1);
    }
    return err;
}

/* Lists the blocks that the entry leads to, each after all that are first reached through it. */
static void rank_blocks(struct graph *graph)
{
    struct block *blocks = graph->blocks.items;
    int *path = graph->pending.items; /* the next edge to try, at each depth */
    int *owners = path + graph->blocks.count;
    int depth = 0;

    vec_each(block, &graph->blocks) {
        block->seen = block == blocks;
        block->rank = NONE;
    }
    graph->ranked.count = 0;
    owners[0] = 0;
    path[0] = blocks[0].first_out;
    while (depth >= 0) {
        if (path[depth] == NONE) {
            blocks[owners[depth]].rank = (int)graph->ranked.count;
            graph->ranked.items[graph->ranked.count++] = owners[depth--];
            continue;
        }
        const struct edge *edge = &graph->edges.items[path[depth]];

        path[depth] = edge->next_out;
        if (!blocks[edge->to].seen) {
            blocks[edge->to].seen = true;
            owners[++depth] = edge->to;
            path[depth] = blocks[edge->to].first_out;
        }
    }
}

/* Padding before the target of a jump, such as the head of a loop. */
static bool only_aligns(const struct graph *graph, int block)
{
    for (int i = graph->blocks.items[block].first; i <= graph->blocks.items[block].last; i++) {
        if (graph->code->items[i].step != STEP_PADDING)
            return false;
    }
    return true;
}

/*
 * The tables of `switch` are not read. Their cases are the blocks that nothing else leads to, and
 * all go to one computed jump that the entry leads to directly, which cannot close a false cycle
 * through an earlier switch.
 */
static int connect_cases(struct graph *graph)
{
    int jump = NONE, err = 0;

    vec_each(block, &graph->ranked) {
        if (graph->code->items[graph->blocks.items[*block].last].step == STEP_COMPUTED)
            jump = *block;
    }
    for (int i = 1; !err && jump != NONE && i < (int)graph->blocks.count; i++) {
        if (graph->blocks.items[i].first_in == NONE && !only_aligns(graph, i))
            err = add_edge(graph, jump, i);
    }
    return err;
}

/* The nearest block that dominates both. */
static int meet(const struct block *blocks, int a, int b)
{
    while (a != b) {
        if (blocks[a].rank < blocks[b].rank)
            a = blocks[a].dominator;
        else
            b = blocks[b].dominator;
    }
    return a;
}

static void find_dominators(struct graph *graph)
{
    struct block *blocks = graph->blocks.items;

    blocks[0].dominator = 0;
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t rank = graph->ranked.count - 1; rank-- > 0;) {
            int block = graph->ranked.items[rank], dominator = NONE;

            for (int edge = blocks[block].first_in; edge != NONE;
                 edge = graph->edges.items[edge].next_in) {
                int from = graph->edges.items[edge].from;

                if (blocks[from].dominator != NONE)
                    dominator = dominator == NONE ? from : meet(blocks, from, dominator);
            }
            changed |= dominator != blocks[block].dominator;
            blocks[block].dominator = dominator;
        }
    }
}

/* Queues the blocks that lead to this one and that `head` dominates. */
static int queue_sources(struct graph *graph, int block, int head)
{
    const struct block *blocks = graph->blocks.items;

    for (int edge = blocks[block].first_in; edge != NONE; edge = graph->edges.items[edge].next_in) {
        int from = graph->edges.items[edge].from;

        if (blocks[from].rank != NONE && (block != head || meet(blocks, from, head) == head) &&
            vec_push(&graph->pending, from))
            return -ENOMEM;
    }
    return 0;
}

/* Walks back from the jumps to `head`. An inner loop was found earlier, and is crossed at once. */
static int gather_loop(struct graph *graph, struct loop_forest *forest, int head)
{
    struct block *blocks = graph->blocks.items;
    int loop = (int)forest->loops.count, err = queue_sources(graph, head, head);

    if (err || !graph->pending.count)
        return err;
    err = vec_push(&forest->loops, (struct natural_loop){blocks[head].first, NO_LOOP});
    blocks[head].loop = loop;
    while (!err && graph->pending.count) {
        int block = graph->pending.items[--graph->pending.count], inner = blocks[block].loop;

        while (inner != NO_LOOP && forest->loops.items[inner].parent != NO_LOOP)
            inner = forest->loops.items[inner].parent;
        if (inner == loop)
            continue;
        if (inner == NO_LOOP) {
            blocks[block].loop = loop;
        } else {
            forest->loops.items[inner].parent = loop;
            block = graph->block_of[forest->loops.items[inner].entry];
        }
        err = queue_sources(graph, block, head);
    }
    return err;
}

static int analyse(struct graph *graph, struct loop_forest *forest)
{
    int err = cut_blocks(graph);

    err = err ? err : connect_direct(graph);
    err = err ? err : vec_reserve(&graph->ranked, graph->blocks.count);
    err = err ? err : vec_reserve(&graph->pending, 2 * graph->blocks.count);
    if (err)
        return err;
    rank_blocks(graph);
    if ((err = connect_cases(graph)))
        return err;
    rank_blocks(graph);
    find_dominators(graph);
    vec_each(head, &graph->ranked)
        err = err ? err : gather_loop(graph, forest, *head);
    for (size_t i = 0; !err && i < graph->code->count; i++)
        err = vec_push(&forest->innermost, graph->blocks.items[graph->block_of[i]].loop);
    return err;
}

int loop_forest__find(struct loop_forest *forest, const instruction_list *code)
{
    forest->loops.count = forest->innermost.count = 0;
    if (!code->count)
        return 0;
    struct graph graph = {code, calloc(code->count, sizeof(int))};
    int err = graph.block_of ? analyse(&graph, forest) : fail_memory();

    free(graph.block_of);
    vec_free(&graph.blocks);
    vec_free(&graph.edges);
    vec_free(&graph.ranked);
    vec_free(&graph.pending);
    return err;
}

void loop_forest__free(struct loop_forest *forest)
{
    vec_free(&forest->loops);
    vec_free(&forest->innermost);
}
