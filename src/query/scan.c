/* Visits a session's records of one type. */
#include <stdint.h>
#include <string.h>

#include "base/error.h"
#include "query/definitions.h"

int session__scan_between(struct session *session, const struct record_type *type, s64 from_ns,
                          s64 to_ns, session_visitor visit, void *context)
{
    struct cursor *cursor = cursor__new();
    int status = cursor ? 0 : -ENOMEM;

    for (u32 host = 0; !status && host < session__host_count(session); host++) {
        struct reader *reader = session__reader(session, host);

        for (size_t chunk = 0; !status && chunk < reader__chunk_count(reader); chunk++) {
            struct chunk_info info = reader__chunk(reader, chunk);
            const void *records = NULL;

            if (info.last_ns < from_ns || info.first_ns >= to_ns ||
                strcmp(info.type, type->name) != 0)
                continue;
            long rows = reader__decode(reader, chunk, type, cursor, &records);

            status = (int)MIN(rows, 0);
            for (long row = 0; !status && row < rows; row++)
                status = visit(context, (const u8 *)records + row * type->size, host);
        }
    }
    cursor__free(cursor);
    return status < 0 ? status : definitions__status(session__definitions(session));
}

int session__scan(struct session *session, const struct record_type *type, session_visitor visit,
                  void *context)
{
    return session__scan_between(session, type, INT64_MIN, INT64_MAX, visit, context);
}
