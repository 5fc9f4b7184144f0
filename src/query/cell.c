/* The order of cells. */
#include <math.h>
#include <string.h>

#include "query/table.h"

double cell__value(struct cell cell)
{
    return cell.kind == CELL_NUMBER ? (double)cell.number
           : cell.kind == CELL_REAL ? cell.real
                                    : NAN;
}

bool column__is_quantity(const struct column *column)
{
    return column->type == COLUMN_COUNT || column->type == COLUMN_BYTES ||
           column->type == COLUMN_DURATION || column->type == COLUMN_REAL ||
           column->type == COLUMN_PERCENT;
}

static int compare_frames(const struct frame_record *a, const struct frame_record *b)
{
    if (!a || !b || a == b)
        return COMPARE(!a, !b);
    int order = strcmp(frame__name(a), frame__name(b));

    return order ? order : COMPARE(a->line, b->line);
}

/* The blamed site comes first, since that is what a table shows. */
static int compare_stacks(const struct stack *a, const struct stack *b)
{
    if (a == b)
        return 0;
    int order = compare_frames(stack__site(a), stack__site(b));

    for (size_t i = 0; !order && i < MIN(a->depth, b->depth); i++)
        order = compare_frames(a->frames[i], b->frames[i]);
    return order ? order : COMPARE(a->depth, b->depth);
}

int cell__compare(struct cell a, struct cell b)
{
    static const int ranks[] = {
        [CELL_NUMBER] = 0, [CELL_REAL] = 0, [CELL_TEXT] = 1, [CELL_STACK] = 2,
        [CELL_OBJECT] = 3, [CELL_NULL] = 3, [CELL_TASK] = 3, [CELL_FILE] = 3};

    if (a.kind == CELL_NUMBER && b.kind == CELL_NUMBER)
        return COMPARE(a.number, b.number);
    if (ranks[a.kind] != ranks[b.kind] || a.kind == CELL_NULL)
        return COMPARE(ranks[a.kind], ranks[b.kind]);
    if (a.kind == CELL_TEXT)
        return a.text == b.text ? 0 : strverscmp(a.text, b.text);
    if (a.kind == CELL_STACK)
        return compare_stacks(a.stack, b.stack);
    return COMPARE(cell__value(a), cell__value(b));
}
