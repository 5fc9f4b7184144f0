/* Reads blkparse's default output. Lines that are not events, such as its totals, are skipped. */
#include <ctype.h>
#include <stdint.h>
#include <string.h>

#include "base/device.h"
#include "formats/blktrace/blktrace.h"
#include "formats/lines.h"

#define MAX_LINE 4096
#define HEAD_BYTES 4096
#define MAX_MAJOR 0xfff
#define MAX_MINOR ((1U << DEVICE_MINOR_BITS) - 1)

/* Each of these skips blanks, and moves on only if it finds what it wants. */
static bool take_text(const char **at, const char *text)
{
    const char *start = *at + strspn(*at, " \t");

    if (strncmp(start, text, strlen(text)) != 0)
        return false;
    *at = start + strlen(text);
    return true;
}

static bool take_number(const char **at, u64 most, u64 *number)
{
    const char *start = *at + strspn(*at, " \t");
    char *end;

    if (!isdigit((u8)*start))
        return false;
    errno = 0;
    u64 value = strtoull(start, &end, 10);

    if (errno || value > most)
        return false;
    *number = value;
    *at = end;
    return true;
}

static bool take_word(const char **at, char *word, size_t size)
{
    const char *start = *at + strspn(*at, " \t");
    size_t length = strcspn(start, " \t\r\n");

    if (!length || length >= size)
        return false;
    snprintf(word, size, "%.*s", (int)length, start);
    *at = start + length;
    return true;
}

static bool take_device(const char **at, u32 *device)
{
    u64 major, minor;

    if (!take_number(at, MAX_MAJOR, &major) || !take_text(at, ",") ||
        !take_number(at, MAX_MINOR, &minor))
        return false;
    *device = device__number(major, minor);
    return true;
}

/* blkparse prints a negative time as it wraps at 2^64 ns, most versions with seconds of 32 bits. */
static bool take_time(const char **at, u64 *time_ns)
{
    const u64 wrap_ns = (u32)(UINT64_MAX / NS_PER_S) * (u64)NS_PER_S + UINT64_MAX % NS_PER_S + 1;
    u64 seconds, ns;

    if (!take_number(at, UINT64_MAX / NS_PER_S, &seconds) || !take_text(at, ".") ||
        strspn(*at, "0123456789") != 9 || !take_number(at, NS_PER_S, &ns))
        return false;
    *time_ns = seconds * NS_PER_S + ns;
    if (*time_ns < wrap_ns && wrap_ns - *time_ns <= BLK_MOST_NEGATIVE_NS)
        *time_ns -= wrap_ns;
    return true;
}

/* "8,0 3 1 0.000000000 697 Q WS". Some versions put the cgroup's id before the action. */
static bool take_head(const char **at, struct blk_record *record, char action[24], char rwbs[16])
{
    u64 cpu, sequence, pid;

    if (!take_device(at, &record->device) || !take_number(at, UINT32_MAX, &cpu) ||
        !take_number(at, UINT32_MAX, &sequence) || !take_time(at, &record->time_ns) ||
        !take_number(at, UINT32_MAX, &pid) || !take_word(at, action, 24) ||
        (strchr(action, ',') && !take_word(at, action, 24)))
        return false;
    record->cpu = cpu;
    record->pid = pid;
    return take_word(at, rwbs, 16);
}

/* An F before the operation is a flush, and one after it forces unit access. */
static u32 categories_of(const char *rwbs)
{
    static const char letters[] = "RWDSAMF";
    static const u32 bits[] = {BLK_IS_READ,  BLK_IS_WRITE, BLK_IS_DISCARD, BLK_IS_SYNC,
                               BLK_IS_AHEAD, BLK_IS_META,  BLK_IS_FUA};
    u32 categories = *rwbs == 'F' ? BLK_IS_FLUSH : 0;

    for (rwbs += *rwbs == 'F'; *rwbs; rwbs++) {
        if (strchr(letters, *rwbs))
            categories |= bits[strchr(letters, *rwbs) - letters];
    }
    return categories;
}

static u32 action_of(const char *word)
{
    static const char letters[] = "QMFGRDCIA";
    static const u8 actions[] = {BLK_QUEUE,       BLK_BACK_MERGE, BLK_FRONT_MERGE,
                                 BLK_GET_REQUEST, BLK_REQUEUE,    BLK_ISSUE,
                                 BLK_COMPLETE,    BLK_INSERT,     BLK_REMAP};

    return !word[1] && strchr(letters, *word) ? actions[strchr(letters, *word) - letters] : 0;
}

/* What follows the head: "[sector [+ count]] [name or error]", or a remap's source. */
static int take_rest(struct blk_trace *trace, struct blk_record *record, const char *at)
{
    u32 action = record->action & 0xff, from = 0;
    char name[BLK_NAME_SIZE] = "";
    bool has_sector = take_number(&at, UINT64_MAX, &record->sector);
    bool ends = action == BLK_COMPLETE || action == BLK_REQUEUE;
    u64 sectors = 0, error = 0;

    if (has_sector && take_text(&at, "+")) {
        if (!take_number(&at, UINT32_MAX / SECTOR_BYTES, &sectors))
            return fail(-EINVAL, "no size under 4 GiB follows the '+'");
    } else if (take_text(&at, "(") || (has_sector && !ends && action != BLK_REMAP)) {
        trace->passthroughs +=
            action == BLK_ISSUE; /* its number is a size, and a command follows */
        return 0;
    }
    record->bytes = sectors * SECTOR_BYTES;
    if (action == BLK_REMAP) {
        if (!take_text(&at, "<-") || !take_text(&at, "(") || !take_device(&at, &from))
            return fail(-EINVAL, "a remap lacks its '<- (major,minor)'");
        return blk_trace__add(trace, record, name, from);
    }
    /* blkparse -t puts the elapsed time here. */
    if (take_text(&at, "("))
        at += strcspn(at, "[");
    if (!take_text(&at, "[") || !strrchr(at, ']'))
        return fail(-EINVAL, "the event does not end in [%s]", ends ? "error" : "process");
    if (ends) {
        take_text(&at, "-");
        if (!take_number(&at, UINT16_MAX, &error))
            return fail(-EINVAL, "a completion's [error] is not a number");
        record->error = error;
    } else if (strncmp(at, "(null)]", 7) != 0) {
        snprintf(name, sizeof(name), "%.*s", (int)(strrchr(at, ']') - at), at);
    }
    return blk_trace__add(trace, record, name, from);
}

static int take_line(struct blk_trace *trace, const char *line)
{
    struct blk_record record = {0};
    const char *at = line;
    char action[24], rwbs[16];

    if (!take_head(&at, &record, action, rwbs))
        return take_device(&line, &record.device)
                   ? fail(-EINVAL, "this is not blkparse's default format: device, CPU, sequence, "
                                   "seconds, pid, action, RWBS")
                   : 0;
    record.action = action_of(action);
    if (!record.action)
        return 0;
    record.action |= categories_of(rwbs) << BLK_CATEGORY_SHIFT;
    return take_rest(trace, &record, at);
}

/* A thread's name is any bytes, so only encodings with wider units are converted. */
static int open_lines(struct lines *lines, FILE *stream, const void *head, size_t size)
{
    const struct encoding *encoding;
    int err = encoding__detect(head, size, &encoding);

    *lines = (struct lines){0};
    return err ?: lines__open(lines, stream, encoding->is_wide ? encoding : NULL);
}

bool blk_text__recognise(const u8 *head, size_t size)
{
    FILE *stream = fmemopen((void *)head, size, "r");
    struct lines lines;
    bool found = false;

    if (!stream)
        return false;
    for (int err = open_lines(&lines, stream, head, size);
         !err && !found && lines__next(&lines) > 0;) {
        const char *at = lines.text.items;
        char action[24], rwbs[16];

        found = take_head(&at, &(struct blk_record){0}, action, rwbs) && isalpha((u8)*action);
    }
    lines__close(&lines);
    fclose(stream);
    return found;
}

int blk_text__read(struct blk_trace *trace, FILE *stream)
{
    char head[HEAD_BYTES];
    size_t size = fread(head, 1, sizeof(head), stream);
    struct lines lines;

    rewind(stream);
    int err = open_lines(&lines, stream, head, size);

    while (!err && (err = lines__next(&lines)) > 0) {
        err = lines.text.count - 1 > MAX_LINE ? fail(-E2BIG, "it is longer than %d bytes", MAX_LINE)
                                              : take_line(trace, lines.text.items);
        if (err == -EINVAL && !lines.ended) {
            trace->cut_files++;
            err = 0;
        }
        if (err)
            error__prefix("line %u", lines.number);
    }
    lines__close(&lines);
    return err;
}
