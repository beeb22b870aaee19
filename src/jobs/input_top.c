/* What lies above an operand's records, and the signs there that it is not what it is taken for. */
#include "jobs/input_supply.h"
#include "record/fields.h"

#define LITERAL(text) ((struct bytes){(const uint8_t *)(text), sizeof(text) - 1})
#define BYTE_ORDER_MARK LITERAL("\xef\xbb\xbf")
/* How far below a title the table is looked for. */
#define TITLE_ROWS_MAX 10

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

/* Each signature has a byte that text lacks, or is too long to start a text by chance. */
static faro_status check_signature(const char *name, struct bytes text)
{
    const struct {
        size_t at;
        struct bytes signature;
        const char *kind, *remedy;
    } known[] = {
        {0, LITERAL("\x1f\x8b\x08"), "gzip", "name it *.gz, or pipe it through gzip -dc"},
        {0, LITERAL("\x28\xb5\x2f\xfd"), "zstd", "name it *.zst, or pipe it through zstd -dc"},
        {0, LITERAL("\xfd\x37zXZ\0"), "xz", "pipe it through xz -dc"},
        {4, LITERAL("1AY&SY"), "bzip2", "pipe it through bzip2 -dc"},
        {0, LITERAL("\x04\x22\x4d\x18"), "lz4", "pipe it through lz4 -dc"},
        {0, LITERAL("PK\x03\x04"), "zip", "unzip it or, if it is a workbook, save it as CSV"},
        {0, LITERAL("\xd0\xcf\x11\xe0"), "Microsoft Office", "save it as CSV"},
        {0, LITERAL("PAR1\x15"), "Parquet", "export it as CSV or JSON Lines"},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        size_t at = MIN(known[i].at, text.size);
        if (starts_with((struct bytes){text.data + at, text.size - at}, known[i].signature))
            return fail(FARO_E_INPUT, "%s holds %s data; %s", name, known[i].kind, known[i].remedy);
    }
    return FARO_OK;
}

static faro_status check_encoding(const struct source *source)
{
    const char *name = source->operand->name;
    struct bytes text = source_ahead(source);
    if (is_utf16(&source->input->format, text))
        return fail(FARO_E_INPUT, "%s is UTF-16 text; convert it with iconv -f UTF-16 -t UTF-8",
                    name);
    return check_signature(name, text);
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

/* The whole records that opening the input has read, and not consumed. */
static struct bytes sample_of(const struct input *input)
{
    return input->supply->sources ? source_ahead(input->supply->sources) : (struct bytes){0};
}

/* Takes the next whole record off a sample. */
static bool sample_next(const struct format *format, struct bytes *sample, struct bytes *record)
{
    *record = (struct bytes){sample->data, sample->size ? scan_first(format, *sample) : 0};
    if (record->size)
        *sample = (struct bytes){sample->data + record->size, sample->size - record->size};
    return record->size;
}

/*
 * A spreadsheet pads its title with empty fields; one alone may be a column without a name. Empty
 * rows and more titles may follow before the table starts.
 */
static bool header_is_title(const struct input *input)
{
    const struct format *format = &input->format;
    if (input->supply->options.header != INPUT_HEADER_BY_FORMAT || !input->header.size)
        return false;
    struct bytes line = format_content(format, input->header);
    if (starts_with(line, LITERAL("sep=")) && line.size == sizeof "sep=") /* a note to Excel */
        return true;
    if (width_in_use(format, input->header) != 1)
        return false;
    size_t own_width = fields_count(format, input->header) == 2 ? 2 : 1;
    struct bytes sample = sample_of(input), row;
    for (int i = 0; i < TITLE_ROWS_MAX && sample_next(format, &sample, &row); i++)
        if (width_in_use(format, row) > own_width)
            return true;
    return false;
}

void top_warn_of_missing(const struct input *input, const struct columns *columns)
{
    const struct input_options *options = &input->supply->options;
    if (input->format.kind != FORMAT_JSONL || !options->warn)
        return;
    bool found[COLUMNS_MAX] = {0};
    size_t records = 0;
    for (struct bytes sample = sample_of(input), record;
         sample_next(&input->format, &sample, &record);) {
        struct field fields[COLUMNS_MAX];
        if (format_is_blank(&input->format, record))
            continue;
        if (columns_pick(columns, record, fields) != FARO_OK)
            return; /* the job will meet it, and name its line */
        records++;
        for (size_t i = 0; i < columns->count; i++)
            found[i] |= fields[i].type != FIELD_MISSING;
    }
    for (size_t i = 0; records && i < columns->count; i++)
        if (!found[i])
            options->warn("%s: '%s' is missing from the first %zu record%s; check its spelling "
                          "and letter case",
                          input->name, columns->at[i].name, records, records == 1 ? "" : "s");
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
