#include "ui/tui/detail.h"

#include <ctype.h>

#include "query/blame_text.h"
#include "ui/render/cell.h"

#define CONTEXT_LINES 5
#define SIDE_BY_SIDE_WIDTH 100
#define SOURCE_WIDTH 88 /* 80 columns and a line number */
#define LEAST_STACK_LINES 3
#define NAME_WIDTH 18
#define TAB_WIDTH 4

static struct cell cell_named(struct detail detail, const char *column)
{
    return table__cell(detail.table, detail.row, column);
}

const struct stack *detail__stack(struct detail detail)
{
    struct cell cell = cell_named(detail, "stack");

    return cell.kind == CELL_STACK && cell.stack->depth ? cell.stack : NULL;
}

int detail__blamed_frame(struct detail detail)
{
    const struct stack *stack = detail__stack(detail);
    const struct frame_record *site = stack__site(stack);
    int position = 0;

    while (stack && stack->frames[position] != site)
        position++;
    return position;
}

/* Returns the canvas's line that holds `line`, or -1 if the result does not have it. */
static int add_source(struct canvas *canvas, struct session *session, const char *path, u32 line)
{
    struct buffer text = {0};
    int marked = -1;

    if (!line || !session__source_line(session, path, line))
        return -1;
    for (u64 at = line > CONTEXT_LINES ? line - CONTEXT_LINES : 1; at <= (u64)line + CONTEXT_LINES;
         at++) {
        const char *source = session__source_line(session, path, at);

        if (!source)
            continue;
        for (buffer__reset(&text); *source; source++) {
            if (*source == '\t')
                buffer__printf(&text, "%*s", TAB_WIDTH - (int)(text.size % TAB_WIDTH), "");
            else
                buffer__add_char(&text, *source);
        }
        marked = at == line ? canvas->lines : marked;
        canvas__add(canvas, at == line ? STYLE_WARNING : STYLE_FAINT, "%c %4llu  ",
                    at == line ? '>' : ' ', at);
        canvas__add(canvas, at == line ? STYLE_WARNING : STYLE_PLAIN, "%s", buffer__text(&text));
        canvas__end_line(canvas);
    }
    buffer__free(&text);
    return marked;
}

static void add_frame(struct canvas *canvas, const struct frame_record *frame, bool marked,
                      bool full)
{
    struct buffer text = {0};

    frame__add_name(&text, frame);
    size_t name_size = text.size;

    canvas__add(canvas, marked ? STYLE_ACCENT : STYLE_PLAIN, "%c %s", marked ? '>' : ' ',
                buffer__text(&text));
    frame__format(buffer__reset(&text), frame, full);
    canvas__add(canvas, marked ? STYLE_PLAIN : STYLE_FAINT, "%s%s",
                text.err ? "" : buffer__text(&text) + name_size,
                frame->inlined ? " (inlined)" : "");
    canvas__end_line(canvas);
    buffer__free(&text);
}

/* A fold opens while the selection is in it. Returns the line of the selected frame. */
static int add_frames(struct canvas *canvas, const struct stack *stack, size_t selected)
{
    struct buffer fold = {0};
    int line = 0;

    for (size_t i = 0; i < stack->depth;) {
        size_t folded = stack__format_fold(buffer__reset(&fold), stack, i),
               end = i + MAX(folded, 1);

        if (folded && (selected < i || selected >= end)) {
            canvas__add(canvas, STYLE_FAINT, "  %s", buffer__text(&fold));
            canvas__end_line(canvas);
            i = end;
        }
        for (; i < end; i++) {
            line = i == selected ? canvas->lines : line;
            add_frame(canvas, stack->frames[i], i == selected, false);
        }
    }
    buffer__free(&fold);
    return line;
}

static void add_cut(struct canvas *canvas, const struct stack *stack)
{
    if (!stack__why_cut(stack))
        return;
    canvas__add(canvas, STYLE_WARNING, "  (incomplete: %s)", stack__why_cut(stack));
    canvas__end_line(canvas);
}

/* Adds "name value" to the line, or to the next if it does not fit. */
static void add_value(struct canvas *canvas, const struct column *column, struct cell cell,
                      int width)
{
    struct buffer name = {0}, text = {0};

    column__format_heading(&name, column);
    for (size_t i = 0; i < name.size; i++)
        name.bytes[i] = (char)tolower((u8)name.bytes[i]);
    cell__format(&text, column, cell);
    int length = (int)(name.size + 1 + text.size);

    if (canvas->x && canvas->x + length > width)
        canvas__end_line(canvas);
    canvas__add(canvas, STYLE_FAINT, "%s ", buffer__text(&name));
    if (length > width)
        canvas__wrap(canvas, STYLE_PLAIN, width, buffer__text(&text));
    else
        canvas__add(canvas, STYLE_PLAIN, "%s  ", buffer__text(&text));
    buffer__free(&name);
    buffer__free(&text);
}

static void add_values(struct canvas *canvas, struct detail detail, int width)
{
    static const char *const of_request[] = {"file",  "pid",    "process",  "title",
                                             "cause", "status", "wall_time"};
    const struct cell *cells = table__row(detail.table, detail.row);
    struct cell why = cell_named(detail, "why");

    if (why.kind == CELL_TEXT) {
        canvas__add(canvas, STYLE_FAINT, "why ");
        canvas__wrap(canvas, STYLE_STRONG, width, why.text);
    }
    for (size_t i = 0; i < detail.table->columns.count; i++) {
        const struct column *column = &detail.table->columns.items[i];
        bool wanted = why.kind != CELL_TEXT;

        for (size_t j = 0; j < ARRAY_SIZE(of_request); j++)
            wanted |= !strcmp(column->name, of_request[j]);
        if (wanted && cells[i].kind != CELL_NULL && cells[i].kind != CELL_STACK)
            add_value(canvas, column, cells[i], width);
    }
    if (canvas->x)
        canvas__end_line(canvas);
}

/* Draws the part of a canvas around one of its lines, below a rule with a title. */
static void draw_part(const struct canvas *canvas, int line, const char *title, struct area area)
{
    if (area.height < 2)
        return;
    screen__rule(area.y, area.x, area.width);
    screen__put(area.y, area.x + 1, 1, STYLE_PLAIN, " ");
    int x = area.x + 2 + screen__put(area.y, area.x + 2, area.width - 3, STYLE_STRONG, title);

    screen__put(area.y, x, 1, STYLE_PLAIN, " ");
    area.y++;
    area.height--;
    canvas__draw(canvas, area, MAX(MIN(line - area.height / 2, canvas->lines - area.height), 0),
                 -1);
}

static void draw_code(struct detail detail, int frame, struct area area)
{
    const struct stack *stack = detail__stack(detail);
    struct cell source = cell_named(detail, "source"), number = cell_named(detail, "line");
    const char *path = source.kind == CELL_TEXT ? source.text : "";
    u32 line = number.kind == CELL_NUMBER ? number.number : 0;
    struct canvas frames = {0}, text = {0};
    struct area below = area;
    int selected = 0;

    if (stack) {
        selected = add_frames(&frames, stack, frame);
        add_cut(&frames, stack);
        path = stack->frames[frame]->source;
        line = stack->frames[frame]->line;
    }
    int marked = add_source(&text, detail.session, path, line);

    if (marked < 0)
        canvas__wrap(&text, STYLE_FAINT, area.width,
                     line ? "  The result does not hold this line's text."
                          : "  This code has no line information.");
    if (stack && area.width >= SIDE_BY_SIDE_WIDTH) {
        area.width = MIN(area.width * 2 / 5, MAX(area.width - SOURCE_WIDTH, area.width / 3));
        below.x += area.width + 1;
        below.width -= area.width + 1;
    } else if (stack) {
        area.height = 1 + MIN(frames.lines, MAX(area.height - 2 - text.lines, LEAST_STACK_LINES));
        area.height = MIN(area.height, below.height / 2);
        below.y += area.height;
        below.height -= area.height;
    }
    if (stack)
        draw_part(&frames, selected, "Stack", area);
    draw_part(&text, marked, *path ? basename(path) : "Source", below);
    canvas__free(&frames);
    canvas__free(&text);
}

void detail__draw(struct detail detail, int frame, struct area area)
{
    struct cell note = cell_named(detail, "stack_note");
    bool has_code = detail__stack(detail) || cell_named(detail, "line").kind == CELL_NUMBER;
    struct canvas values = {0};

    add_values(&values, detail, area.width - 2);
    if (note.kind == CELL_TEXT && !detail__stack(detail) &&
        cell_named(detail, "why").kind == CELL_TEXT) {
        canvas__add(&values, STYLE_FAINT, "no stack: ");
        canvas__wrap(&values, STYLE_PLAIN, area.width - 2, note.text);
    }
    int height = MIN(values.lines, has_code ? MAX(area.height / 4, 2) : area.height - 1);

    screen__rule(area.y, area.x, area.width);
    canvas__draw(&values, (struct area){area.y + 1, area.x + 2, height, area.width - 2}, 0, -1);
    area.y += 1 + height;
    area.height -= 1 + height;
    if (has_code)
        draw_code(detail, frame, area);
    canvas__free(&values);
}

static void add_whole_stack(struct canvas *canvas, struct session *session, const char *name,
                            const struct stack *stack)
{
    canvas__end_line(canvas);
    canvas__add(canvas, STYLE_STRONG, "%s", name);
    canvas__end_line(canvas);
    for (size_t i = 0; i < stack->depth; i++) {
        const struct frame_record *frame = stack->frames[i];

        add_frame(canvas, frame, !strcmp(name, "stack") && frame == stack__site(stack), true);
        add_source(canvas, session, frame->source, frame->line);
    }
    add_cut(canvas, stack);
}

void detail__add_whole(struct detail detail, struct canvas *canvas, int width)
{
    const struct column *columns = detail.table->columns.items;
    const struct cell *cells = table__row(detail.table, detail.row);
    struct buffer text = {0};

    for (size_t i = 0; i < detail.table->columns.count; i++) {
        if (cells[i].kind == CELL_STACK)
            continue;
        cell__format(buffer__reset(&text), &columns[i], cells[i]);
        canvas__add(canvas, STYLE_FAINT, "%-*s ", NAME_WIDTH, columns[i].name);
        canvas__wrap(canvas, STYLE_PLAIN, width, buffer__text(&text));
    }
    for (size_t i = 0; i < detail.table->columns.count; i++) {
        if (cells[i].kind == CELL_STACK)
            add_whole_stack(canvas, detail.session, columns[i].name, cells[i].stack);
    }
    buffer__free(&text);
}
