#include "result/used_ids.h"

static int visit_column(const struct batch *batch, size_t field, u32 first, u32 end,
                        id_visitor visit, void *context)
{
    u64 last = 0;
    int status = 0;

    /* Where all rows are alike, any one stands for them. */
    end = MIN(end, first + batch__rows_to_search(batch, field));
    for (u32 row = first; !status && row < end; row++) {
        struct list ids = batch__ids(batch, field, row);

        for (size_t i = 0; !status && i < ids.count; i++) {
            if (ids.items[i] && ids.items[i] != last)
                status = visit(context, last = ids.items[i]);
        }
    }
    return status;
}

int batch__each_use(const struct batch *batch, u32 first, u32 end, id_visitor visit, void *context)
{
    const struct record_type *type = batch->type;
    int status = 0;

    for (size_t field = record_type__defines(type); !status && field < type->field_count; field++) {
        if (type->fields[field].kind == FIELD_ID || type->fields[field].kind == FIELD_IDS)
            status = visit_column(batch, field, first, end, visit, context);
    }
    return status;
}
