/* What lies above an operand's records, and the signs there that it is not what it is taken for. */
#include "jobs/input_supply.h"
#include "record/fields.h"

#define LITERAL(text) ((struct bytes){(const uint8_t *)(text), sizeof(text) - 1})
#define BYTE_ORDER_MARK LITERAL("\xef\xbb\xbf")

static bool starts_with(struct bytes text, struct bytes prefix)
{
    return text.size >= prefix.size && bytes_equal((struct bytes){text.data, prefix.size}, prefix);
}

/* By its mark, or by ASCII with a zero beside every letter. */
static bool is_utf16(const struct format *format, struct bytes text)
{
    if (starts_with(text, LITERAL("\xff\xfe")) || starts_with(text, LITERAL("\xfe\xff")))
        return true;
    if (text.size < 8 || format->terminator == '\0' || format->separator == '\0')
        return false;
    for (size_t i = 1; i < 8; i++)
        if (!text.data[i] == !text.data[i - 1])
            return false;
    return true;
}

static faro_status check_encoding(const struct source *source)
{
    const char *name = source->operand->name;
    struct bytes text = source_ahead(source);
    if (is_utf16(&source->input->format, text))
        return fail(FARO_E_INPUT, "%s is UTF-16 text; convert it with iconv -f UTF-16 -t UTF-8",
                    name);
    if (starts_with(text, LITERAL("\x1f\x8b\x08")))
        return fail(FARO_E_INPUT, "%s holds gzip data; name it *.gz, or pipe it through gzip -dc",
                    name);
    if (starts_with(text, LITERAL("\x28\xb5\x2f\xfd")))
        return fail(FARO_E_INPUT, "%s holds zstd data; name it *.zst, or pipe it through zstd -dc",
                    name);
    return FARO_OK;
}

static faro_status check_line_ends(const struct source *source)
{
    struct bytes text = source_ahead(source);
    if (source->input->format.terminator != '\n' || text.size < 2 ||
        memchr(text.data, '\n', text.size))
        return FARO_OK;
    /* A long first line may hold a stray CR, but hardly one every kilobyte. */
    uint64_t returns = scan_count((struct bytes){text.data, text.size - 1}, '\r');
    if (returns <= (source->drained ? 0 : text.size / KIB))
        return FARO_OK;
    return fail(FARO_E_INPUT, "%s ends its lines with CR alone; convert it with tr '\\r' '\\n'",
                source->operand->name);
}

/* Shows the next whole unit of `format`, which is empty at the end. */
static faro_status peek(struct source *source, const struct worker *worker,
                        const struct format *format, struct bytes *unit)
{
    for (;;) {
        struct bytes ahead = source_ahead(source);
        *unit = (struct bytes){ahead.data, ahead.size ? scan_first(format, ahead) : 0};
        if (unit->size || source_ended(source))
            return FARO_OK;
        if (ahead.size > source->input->engine->record_limit_bytes) {
            struct scan_summary summary;
            scan_summarize(format, ahead, &summary);
            scan_advance(format, ahead, &summary, &source->scan);
            return source_refuse_record(source);
        }
        if (!source->drained) {
            TRY(source_look_further(source, worker));
        } else if (format_is_text(format) && ahead.data[ahead.size - 1] != format->terminator) {
            source->ahead.data[source->ahead_end++] = format->terminator;
        } else {
            uint64_t lines = 0;
            faro_status status = scan_refuse_partial(format, ahead, &lines);
            return input_blame(source->input, source->index, source->scan.lines + lines + 1,
                               status);
        }
    }
}

static void skip(struct source *source, struct bytes unit)
{
    const struct format *format = &source->input->format;
    source->ahead_at += unit.size;
    source->scan.lines += format_is_text(format) ? scan_count(unit, format->terminator) : 1;
}

static faro_status keep(struct source *source, struct bytes unit, struct top *top)
{
    struct faro_engine *engine = source->input->engine;
    if (top->size + unit.size > engine->record_limit_bytes)
        return input_blame(
            source->input, source->index, source->scan.lines + 1,
            fail_at(engine_refuse_record(engine), "the comments and header count as one record"));
    TRY(region_grow(&top->text, &engine->budget, top->size + unit.size));
    memcpy(top->text.data + top->size, unit.data, unit.size);
    top->size += unit.size;
    skip(source, unit);
    return FARO_OK;
}

faro_status top_peek(struct source *source, const struct worker *worker, struct bytes *record)
{
    const struct format *format = &source->input->format;
    for (;;) {
        TRY(peek(source, worker, format, record));
        if (!record->size || !format_is_blank(format, *record))
            return FARO_OK;
        skip(source, *record);
    }
}

static faro_status read_comments(struct source *source, const struct worker *worker,
                                 const char *comment, struct top *top)
{
    const struct format *format = &source->input->format;
    struct bytes prefix = {(const uint8_t *)comment, strlen(comment)}, line;
    struct format lines = format_of_kind(FORMAT_LINES); /* a quote in a comment opens nothing */
    lines.terminator = format->terminator;
    for (;;) {
        TRY(peek(source, worker, &lines, &line));
        if (starts_with(line, prefix))
            TRY(keep(source, line, top));
        else if (line.size && format_is_blank(format, line))
            skip(source, line);
        else
            return FARO_OK;
    }
}

static faro_status copy_schema_top(struct source *source, struct top *top)
{
    const struct dataset *dataset = source->own_dataset ?: source->operand->dataset;
    const struct schema *schema = &dataset->manifest.schema;
    if (!schema->header.size)
        return FARO_OK;
    TRY(region_reserve(&top->text, &source->input->engine->budget, schema->header.size));
    memcpy(top->text.data, schema->header.data, schema->header.size);
    top->size = schema->header.size;
    top->mark_bytes = starts_with(schema->header, BYTE_ORDER_MARK) ? BYTE_ORDER_MARK.size : 0;
    top->header_bytes = MIN(schema->names.size, top->size - top->mark_bytes);
    return FARO_OK;
}

faro_status top_read(struct source *source, const struct worker *worker, struct top *top)
{
    const struct supply *supply = source->input->supply;
    if (supply->options.raw || supply->borrows)
        return FARO_OK;
    if (source->reader)
        return copy_schema_top(source, top);
    if (format_is_text(&source->input->format)) {
        TRY(check_encoding(source));
        TRY(check_line_ends(source));
        struct bytes text = source_ahead(source);
        if (starts_with(text, BYTE_ORDER_MARK)) {
            TRY(keep(source, (struct bytes){text.data, BYTE_ORDER_MARK.size}, top));
            top->mark_bytes = top->size;
        }
    }
    if (supply->options.comment)
        TRY(read_comments(source, worker, supply->options.comment, top));
    if (!supply->has_header)
        return FARO_OK;
    struct bytes header;
    TRY(top_peek(source, worker, &header));
    top->header_bytes = header.size;
    return header.size ? keep(source, header, top) : FARO_OK;
}

static struct bytes unquoted(const struct field *field)
{
    return field->type == FIELD_QUOTED ? (struct bytes){field->raw.data + 1, field->raw.size - 2}
                                       : field->raw;
}

/* Line ends, and quotes that were not needed, make no difference. */
static bool headers_agree(const struct format *format, struct bytes a, struct bytes b)
{
    if (!a.size || !b.size)
        return a.size == b.size;
    if (format->kind != FORMAT_CSV)
        return bytes_equal(format_content(format, a), format_content(format, b));
    struct field_cursor a_cursor = fields_of(format, a), b_cursor = fields_of(format, b);
    struct field a_field, b_field;
    while (fields_next(&a_cursor, &a_field))
        if (!fields_next(&b_cursor, &b_field) ||
            !bytes_equal(unquoted(&a_field), unquoted(&b_field)))
            return false;
    return !fields_next(&b_cursor, &b_field);
}

static struct short_text header_text(const struct format *format, struct bytes header)
{
    return header.size ? quoted_text(format_content(format, header)) : (struct short_text){"none"};
}

faro_status top_check(const struct source *source, const struct top *top)
{
    const struct input *input = source->input;
    struct supply *supply = input->supply;
    if (supply->borrows)
        return FARO_OK;
    size_t header_at = top->size - top->header_bytes;
    struct bytes header = {top->text.data + header_at, top->header_bytes};
    struct bytes comments = {top->text.data + top->mark_bytes, header_at - top->mark_bytes};
    bool empty = !header.size && source_ended(source);
    if (!empty && !headers_agree(&input->format, header, input->header))
        return input_blame(input, source->index, MAX(source->scan.lines, 1),
                           fail(FARO_E_INPUT,
                                "the header %s differs from %s in %s; give the inputs the same "
                                "columns, or use --no-header if they have no header",
                                header_text(&input->format, header).text,
                                header_text(&input->format, input->header).text, input->name));
    if (comments.size && !bytes_equal(comments, supply->comments) && supply->options.warn &&
        !atomic_exchange(&supply->warned_of_comments, true))
        supply->options.warn("%s has other comment lines than %s, and only the latter's are kept",
                             source->operand->name, input->name);
    return FARO_OK;
}

static bool has_columns(const struct input_options *options)
{
    bool any = options->by;
    for (size_t i = 0; i < options->column_count; i++)
        any |= options->columns[i] != NULL;
    return any;
}

/* How many fields there are, up to the last one that is not empty. */
static size_t width_in_use(const struct format *format, struct bytes record)
{
    struct field_cursor cursor = fields_of(format, record);
    struct field field;
    size_t width = 0;
    for (size_t count = 1; fields_next(&cursor, &field); count++)
        width = unquoted(&field).size ? count : width;
    return width;
}

/* A spreadsheet pads its title with empty fields. One alone may be a column without a name. */
static bool header_is_title(const struct input *input)
{
    const struct format *format = &input->format;
    return input->supply->options.header == INPUT_HEADER_BY_FORMAT && input->header.size &&
           input->first.size && width_in_use(format, input->header) == 1 &&
           fields_count(format, input->header) != 2 && width_in_use(format, input->first) > 1;
}

faro_status top_check_shape(const struct input *input, bool format_implied)
{
    const struct input_options *options = &input->supply->options;
    const struct format *format = &input->format;
    struct bytes line = input->header.size ? input->header : input->first;
    if (!line.size || format->kind > FORMAT_CSV)
        return FARO_OK;
    bool title = header_is_title(input);
    bool needs_separator = !options->separator_given && (has_columns(options) || title);
    if (needs_separator && !options->format && !format_implied &&
        memchr(line.data, ',', line.size) && !memchr(line.data, '\t', line.size))
        return fail(FARO_E_ARGUMENT,
                    "%s: the first line has commas but no tab; say --format csv, --format jsonl "
                    "or --format lines",
                    input->name);
    uint8_t other = format->kind == FORMAT_CSV ? fields_other_separator(format, line) : 0;
    if (needs_separator && other)
        return fail(FARO_E_ARGUMENT,
                    "%s: the first line has %s but no comma; name the separator with -t",
                    input->name, quoted_text((struct bytes){&other, 1}).text);
    if (title)
        return fail(FARO_E_INPUT,
                    "%s: %s looks like a title line above the header; pass its start to --comment, "
                    "or say --header if it is the header",
                    input->name, header_text(format, line).text);
    return FARO_OK;
}
