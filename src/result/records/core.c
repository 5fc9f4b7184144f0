#include "result/records/core.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "result/writer.h"

/* clang-format off */
RECORD_TYPE(fact,
    FIELD(fact, name, TEXT, ""),
    FIELD(fact, text, TEXT, ""),
    FIELD(fact, number, INT, ""));
RECORD_TYPE(note,
    FIELD(note, time_ns, TIME, "ns"),
    FIELD(note, level, UINT, ""),
    FIELD(note, topic, TEXT, ""),
    FIELD(note, text, TEXT, ""));
RECORD_TYPE(tally,
    FIELD(tally, time_ns, TIME, "ns"),
    FIELD(tally, name, TEXT, ""),
    FIELD(tally, count, UINT, ""));
RECORD_TYPE(clocks,
    FIELD(clocks, time_ns, TIME, "ns"),
    FIELD(clocks, raw_ns, DELTA, "ns"),
    FIELD(clocks, wall_ns, DELTA, "ns"),
    FIELD(clocks, tsc, DELTA, "ticks"));
RECORD_TYPE(mark,
    FIELD(mark, time_ns, TIME, "ns"),
    FIELD(mark, kind, UINT, ""),
    FIELD(mark, text, TEXT, ""));
RECORD_TYPE(part,
    FIELD(part, time_ns, TIME, "ns"));
RECORD_TYPE(cut,
    FIELD(cut, time_ns, TIME, "ns"));
/* clang-format on */

void record__text_fact(struct writer *writer, const char *name, const char *text)
{
    writer__add(writer, &fact_type, &(struct fact_record){.name = name, .text = text});
}

void record__number_fact(struct writer *writer, const char *name, s64 number)
{
    writer__add(writer, &fact_type, &(struct fact_record){.name = name, .number = number});
}

void record__note(struct writer *writer, enum note_level level, const char *topic,
                  const char *format, ...)
{
    char text[2048];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    writer__add(writer, &note_type, &(struct note_record){clock__now(), level, topic, text});
}

void record__tally(struct writer *writer, const char *name, u64 count)
{
    if (count)
        writer__add(writer, &tally_type, &(struct tally_record){clock__now(), name, count});
}

void record__mark(struct writer *writer, enum mark_kind kind, const char *text)
{
    writer__add(writer, &mark_type, &(struct mark_record){clock__now(), kind, text});
}
