/*
 * The data stands in the page as deflated JSON in base64. Besides being small, that leaves no byte
 * of any name for the HTML parser to see.
 */
#include "ui/html/html.h"

#include <zlib.h>

#include "ui/html/page_data.h"

#define MOST_PAGE_BYTES 9900000
/* Unpacking and parsing take most of the time to open a page, and go by this size. */
#define MOST_JSON_BYTES 32000000
#define MOST_SHRINKS 16

/* What comes before and after the data. build-aux/make-page makes them from src/ui/html/page. */
extern const char html_page_start[], html_page_end[];

static void add_base64(struct buffer *out, const u8 *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    for (size_t at = 0; at < size; at += 3) {
        size_t count = MIN(size - at, 3);
        char group[] = "====";
        u32 bits = 0;

        for (size_t i = 0; i < count; i++)
            bits |= (u32)bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i <= count; i++)
            group[i] = digits[bits >> (18 - 6 * i) & 63];
        buffer__add(out, group, 4);
    }
}

static int add_deflated(struct buffer *out, const struct buffer *json)
{
    uLongf size = compressBound(json->size);
    u8 *bytes = malloc(size);
    bool done = bytes && compress(bytes, &size, (const u8 *)json->bytes, json->size) == Z_OK;

    if (done)
        add_base64(out, bytes, size);
    free(bytes);
    return done ? 0 : fail_memory();
}

static int fill(struct page_data *data, const char *filter_text)
{
    page_data__begin_member(data, "version");
    page_data__add_text(data, PACKAGE_VERSION);
    page_data__begin_member(data, "filter");
    page_data__add_text(data, filter_text);
    int err = page_data__add_overview(data);

    err = err ? err : page_data__add_requests(data);
    err = err ? err : page_data__add_timeline(data);
    err = err ? err : page_data__add_profiles(data);
    return err ? err : page_data__finish(data);
}

int html__write(const struct query *query, const char *filter_text, FILE *stream)
{
    struct buffer page = {0};
    double excess = 2; /* the page's size over the size allowed */
    int err = 0;

    /* No allowance bounds the length of names or the depth of stacks, so measure and try again. */
    for (u32 shrink = 0; !err && excess > 1 && shrink <= MOST_SHRINKS; shrink += 1 + (excess > 4)) {
        struct page_data data;

        err = page_data__init(&data, query, shrink);
        buffer__add_text(buffer__reset(&page), html_page_start);
        err = err ? err : fill(&data, filter_text);
        err = err ? err : add_deflated(&page, &data.json);
        buffer__add_text(&page, html_page_end);
        excess = MAX((double)page.size / MOST_PAGE_BYTES, (double)data.json.size / MOST_JSON_BYTES);
        page_data__free(&data);
    }
    err = err ? err : buffer__flush(&page, stream);
    buffer__free(&page);
    return err;
}
