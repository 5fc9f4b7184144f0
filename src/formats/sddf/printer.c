#include "formats/sddf/printer.h"

#include <fcntl.h>
#include <unistd.h>

#define WRITE_BYTES (64 << 10)

static int write_out(struct sddf_printer *printer, size_t least)
{
    struct buffer *out = &printer->out;

    if (!printer->err)
        printer->err = out->err;
    if (out->size < least)
        return printer->err;
    if (!printer->err && !gzwrite(printer->file, out->bytes, out->size))
        printer->err = fail_errno("cannot write the SDDF");
    buffer__reset(out);
    return printer->err;
}

/* The size counts a closing NUL, as in Pablo's own files. */
static void add_text(struct buffer *out, const char *text)
{
    buffer__printf(out, "[%zu] { \"", strlen(text) + 1);
    for (const u8 *byte = (const u8 *)text; *byte; byte++) {
        if (*byte < ' ' || *byte > '~' || *byte == '"' || *byte == '\\')
            buffer__printf(out, "\\%03o", *byte);
        else
            buffer__add_char(out, (char)*byte);
    }
    buffer__add_text(out, "\" }");
}

static void add_list(struct buffer *out, const struct list *list)
{
    buffer__printf(out, "[%zu] {", list->count);
    for (size_t i = 0; i < list->count; i++) {
        buffer__add_text(out, i ? ", " : " ");
        buffer__add_number(out, (s64)list->items[i]);
    }
    buffer__add_text(out, " }");
}

static void add_seconds(struct buffer *out, s64 ns)
{
    u64 size = ns < 0 ? -(u64)ns : (u64)ns;

    buffer__printf(out, "%s%llu.%09llu, ", ns < 0 ? "-" : "", size / NS_PER_S, size % NS_PER_S);
}

static void describe_calls(struct buffer *out)
{
    for (u32 call = 0; call < CALL_COUNT; call++) {
        buffer__printf(out, "\n#%u:\n\"%s\" {\n", call + 1, sddf_call_names[call]);
        for (size_t i = 0; i < SDDF_FILE_NAME + (call == CALL_OPEN); i++) {
            const struct sddf_call_column *column = &sddf_call_columns[i];

            buffer__printf(out, "\t// \"description\" \"%s\"\n\t%s \"%s\"%s;\n",
                           column->description, column->type, column->name,
                           i == SDDF_FILE_NAME ? "[]" : "");
        }
        buffer__add_text(out, "};;\n");
    }
}

static void describe_type(struct buffer *out, const struct record_type *type, size_t tag)
{
    buffer__printf(out, "\n#%zu:\n\"" SDDF_OWN_PREFIX "%s\" {\n", tag, type->name);
    for (const struct field *field = type->fields; field < type->fields + type->field_count;
         field++) {
        if (*field->unit)
            buffer__printf(out, "\t// \"unit\" \"%s\"\n", field->unit);
        buffer__printf(out, "\t%s \"%s\"%s;\n",
                       field->kind == FIELD_TEXT   ? "char"
                       : field->kind == FIELD_REAL ? "double"
                       : field->size < sizeof(u32) ? "int"
                                                   : "long",
                       field->name, field->kind >= FIELD_TEXT ? "[]" : "");
    }
    buffer__add_text(out, "};;\n");
}

int sddf_printer__open(struct sddf_printer *printer, FILE *stream, bool compressed)
{
    struct buffer *out = &printer->out;
    int fd = fcntl(fileno(stream), F_DUPFD_CLOEXEC, 3);

    if (fd < 0)
        return fail_errno("cannot write the SDDF");
    printer->file = gzdopen(fd, compressed ? "w3" : "wT");
    if (!printer->file) {
        close(fd);
        return fail_memory();
    }
    buffer__add_text(out, SDDF_MAGIC "\n/*\n * \"made by\" \"" PACKAGE_STRING "\"\n");
    for (u32 syscall = 0; syscall < SYSCALL_COUNT; syscall++)
        buffer__printf(out, " * \"System Call %u\" \"%s\"\n", syscall, syscall__name(syscall));
    buffer__add_text(out, " */ ;;\n");
    describe_calls(out);
    for (size_t i = 0; sddf_own_types[i]; i++)
        describe_type(out, sddf_own_types[i], 100 + i);
    buffer__add_char(out, '\n');
    return out->err;
}

int sddf_printer__close(struct sddf_printer *printer, int err)
{
    if (!err)
        err = write_out(printer, 1);
    if (printer->file && gzclose(printer->file) != Z_OK && !err)
        err = fail_errno("cannot write the SDDF");
    buffer__free(&printer->out);
    return err;
}

int sddf_printer__record(struct sddf_printer *printer, const struct record_type *type,
                         const void *record)
{
    struct buffer *out = &printer->out;

    buffer__printf(out, "\"" SDDF_OWN_PREFIX "%s\" {", type->name);
    for (size_t i = 0; i < type->field_count; i++) {
        const struct field *field = &type->fields[i];
        const void *value = (const char *)record + field->offset;

        buffer__add_text(out, i ? ", " : " ");
        if (field->kind == FIELD_TEXT)
            add_text(out, *(const char *const *)value ? *(const char *const *)value : "");
        else if (field->kind > FIELD_TEXT)
            add_list(out, value);
        else if (field->kind == FIELD_REAL)
            buffer__printf(out, "%.17g", *(const double *)value);
        else
            buffer__add_number(out, (s64)field__number(field, value));
    }
    buffer__add_text(out, " };;\n");
    return write_out(printer, WRITE_BYTES);
}

int sddf_printer__call(struct sddf_printer *printer, const struct call_record *call, u32 pid,
                       const char *path)
{
    struct buffer *out = &printer->out;
    const s64 numbers[SDDF_FILE_NAME] = {
        [SDDF_PROCESSOR] = pid,
        [SDDF_FILE] = (s64)call->file,
        [SDDF_BYTES] = (s64)call__bytes(call),
        [SDDF_OFFSET] = call->flags & CALL_HAS_OFFSET ? (s64)call->offset : -1,
        [SDDF_SIZE] = (s64)call->size,
        [SDDF_RESULT] = call->result,
        [SDDF_SYSCALL] = call->syscall,
        [SDDF_FLAGS] = call->flags,
        [SDDF_TASK] = (s64)call->task,
        [SDDF_STACK] = (s64)call->stack,
        [SDDF_NEW_FILE] = (s64)call->new_file,
        [SDDF_OTHER_END] = (s64)call->other_end_ns,
        [SDDF_FILLED] = call->filled_bytes,
    };

    buffer__printf(out, "\"%s\" { ", sddf_call_names[call->call]);
    add_seconds(out, call->time_ns);
    add_seconds(out, (s64)call->duration_ns);
    for (size_t i = SDDF_PROCESSOR; i < ARRAY_SIZE(numbers); i++) {
        buffer__add_text(out, i > SDDF_PROCESSOR ? ", " : "");
        buffer__add_number(out, numbers[i]);
    }
    if (call->call == CALL_OPEN) {
        buffer__add_text(out, ", ");
        add_text(out, path);
    }
    buffer__add_text(out, " };;\n");
    return write_out(printer, WRITE_BYTES);
}
