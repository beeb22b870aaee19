#include "source/dialect.h"

#include "format/cell.h"

#define LITERAL(text)                                                                              \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }

/* How files start. No text starts so by chance. The first match counts. */
static const struct signature {
    size_t at;
    struct bytes bytes;
    const char *kind;
    const char *remedy; /* NULL for a byte-order mark, whose `kind` is the encoding */
} signatures[] = {
    {0, LITERAL(BYTE_ORDER_MARK), NULL, NULL},
    {0, LITERAL("\xff\xfe\0\0"), "UTF-32", NULL},
    {0, LITERAL("\0\0\xfe\xff"), "UTF-32", NULL},
    {0, LITERAL("\xff\xfe"), "UTF-16", NULL},
    {0, LITERAL("\xfe\xff"), "UTF-16", NULL},
    {0, LITERAL("\x1f\x8b\x08"), "gzip", "name it *.gz, or pipe it through gzip -dc"},
    {0, LITERAL("\x28\xb5\x2f\xfd"), "zstd", "name it *.zst, or pipe it through zstd -dc"},
    {0, LITERAL("\xfd\x37zXZ\0"), "xz", "name it *.xz, or pipe it through xz -dc"},
    {4, LITERAL("1AY&SY"), "bzip2", "name it *.bz2, or pipe it through bzip2 -dc"},
    {0, LITERAL("\x04\x22\x4d\x18"), "lz4", "name it *.lz4, or pipe it through lz4 -dc"},
    {0, LITERAL("PK\x03\x04"), "zip", "unzip it or, if it is a workbook, save it as CSV"},
    {0, LITERAL("\xd0\xcf\x11\xe0"), "Microsoft Office", "save it as CSV"},
    {0, LITERAL("PAR1\x15"), "Parquet",
     "faro reads that only from a plain file, as Parquet, and not beside text"},
};

/* List 0 is the key's. Any may be NULL. */
static const char *column_list(const struct input_options *options, size_t index)
{
    return index ? options->columns[index - 1] : options->by;
}

bool options_pick_columns(const struct input_options *options)
{
    for (size_t i = 0; i <= options->column_count; i++)
        if (column_list(options, i))
            return true;
    return options->select != NULL;
}

bool options_name_columns(const struct input_options *options)
{
    for (size_t i = 0; i <= options->column_count; i++)
        if (columns_are_named(column_list(options, i)))
            return true;
    return columns_are_named(options->select);
}

/* A job that only counts has a list without columns, and counts every line of headerless text. */
static enum blank_lines blanks_of_table(const struct input_options *options,
                                        const struct format *format)
{
    bool is_plain = format->kind == FORMAT_LINES && options->header != INPUT_HEADER_PRESENT;
    bool reads_rows = options_pick_columns(options) || (options->column_count && !is_plain);
    if (reads_rows && (format_is_table(format) || format->kind == FORMAT_JSONL))
        return BLANK_SPACES;
    return format_of_kind(format->kind).blanks;
}

faro_status dialect_apply_options(const struct input_options *options, struct format *format)
{
    if (options->separator_given)
        format->separator = options->separator;
    if (options->escape && strlen(options->escape) != 1)
        return fail(FARO_E_ARGUMENT, "{escape} takes one byte, as in {escape '\\'}");
    if (options->escape && format->kind == FORMAT_CSV)
        format->escape = *options->escape == '"' ? 0 : *options->escape;
    if (options->number_format)
        TRY(format_set_numbers(format, options->number_format));
    if (options->nulls.count)
        format->null_bytes = 0;
    for (size_t i = 0; i < options->nulls.count; i++)
        TRY(format_add_null(format, options->nulls.items[i]));
    format->blanks = blanks_of_table(options, format);
    return FARO_OK;
}

static const struct signature *find_signature(struct bytes text)
{
    for (const struct signature *known = signatures; known < signatures + COUNT_OF(signatures);
         known++) {
        size_t at = MIN(known->at, text.size);
        if (bytes_start_with((struct bytes){text.data + at, text.size - at}, known->bytes))
            return known;
    }
    return NULL;
}

/* ASCII with a zero beside every letter. */
static bool looks_like_utf16(const struct format *format, struct bytes text)
{
    if (text.size < 8 || format->terminator == '\0' || format->separator == '\0')
        return false;
    for (size_t i = 1; i < 8; i++)
        if (!text.data[i] == !text.data[i - 1])
            return false;
    return true;
}

faro_status dialect_decode(struct source *source, const struct worker *worker)
{
    const struct format *format = &source->input->format;
    const char *name = source->operand->name;
    struct bytes text = source_ahead(source);
    const struct signature *known = find_signature(text);
    if (known && known->remedy)
        return fail(FARO_E_INPUT, "%s holds %s data; %s", name, known->kind, known->remedy);
    const char *encoding = known ? known->kind : source->input->state->options.encoding;
    if (encoding)
        TRY(source_transcode(source, worker, encoding));
    else if (text.data && looks_like_utf16(format, text))
        return fail(FARO_E_INPUT,
                    "%s is UTF-16 text without a mark; read it with {encoding} UTF-16%s", name,
                    *text.data ? "LE" : "BE");
    if (line_ends_are_cr(format, source_ahead(source), source->drained))
        source_convert_line_ends(source);
    return FARO_OK;
}

uint8_t dialect_named_separator(const struct format *format, struct bytes line)
{
    if (format->kind != FORMAT_CSV || !line.size)
        return 0;
    struct bytes start = bytes_of_string("sep="), text = format_content(format, line);
    if (text.size > 2 && *text.data == '"' && text.data[text.size - 1] == '"')
        text = (struct bytes){text.data + 1, text.size - 2};
    if (text.size != start.size + 1 || !loosely_equal((struct bytes){text.data, start.size}, start))
        return 0;
    return text.data[start.size];
}

static struct bytes without_blank_lines(const struct format *format, struct bytes text)
{
    for (;;) {
        size_t size = format_count_spaces(format, text) + 1;
        if (size > text.size || text.data[size - 1] != format->terminator)
            return text;
        text = (struct bytes){text.data + size, text.size - size};
    }
}

/* Text is taken for JSON only if a column is named. As lines, it would then need a header. */
static bool is_json_lines(const struct input *input, struct bytes text)
{
    const struct input_state *state = input->state;
    struct bytes name = without_leading_blanks(text);
    if (state->format_is_known || !options_name_columns(&state->options))
        return false;
    return bytes_start_with(name, bytes_of_string("{\"")) ||
           (path_has_extension(input->name, ".json") && name.size && strchr("{[", *name.data));
}

/* Whether the header's names are in quotes, as R writes them. As lines, no name would match. */
static bool has_quoted_names(const struct input *input, struct bytes text)
{
    const struct input_options *options = &input->state->options;
    const struct format *format = &input->format;
    if (format->kind != FORMAT_LINES || format->lines > 1 || options->format ||
        !input->state->has_header || !options_name_columns(options) || !text.size)
        return false;
    const uint8_t *end = memchr(text.data, format->terminator, text.size);
    const uint8_t between[] = {'"', format->separator, '"'};
    return end && *text.data == '"' && memmem(text.data, end - text.data, between, sizeof between);
}

/* For a header without commas: the one of ';' and tab that it has, or else '|', or else 0. */
static uint8_t separator_of_header(const struct format *format, struct bytes text)
{
    bool seen[UINT8_MAX + 1] = {0}, quoted = false;
    for (size_t at = 0; at < text.size && (quoted || text.data[at] != format->terminator); at++) {
        quoted ^= text.data[at] == '"';
        seen[text.data[at]] |= !quoted;
    }
    if (seen[format->separator] || (seen[';'] && seen['\t']))
        return 0;
    return seen[';'] ? ';' : seen['\t'] ? '\t' : seen['|'] ? '|' : 0;
}

void dialect_detect_format(struct input *input, uint8_t named_separator, struct bytes text)
{
    struct input_state *state = input->state;
    struct format *format = &input->format;
    text = without_blank_lines(format, text);
    if (is_json_lines(input, text)) {
        format->kind = FORMAT_JSONL;
        state->format_is_known = true;
        state->has_header = false;
    } else if (has_quoted_names(input, text)) {
        format->kind = FORMAT_CSV;
        state->format_is_known = state->separator_is_known = true;
    }
    if (format->kind != FORMAT_CSV || state->separator_is_known)
        return;
    uint8_t separator = named_separator
                            ?: state->has_header ? separator_of_header(format, text)
                                                 : 0;
    state->separator_is_known = separator && separator != '"' && separator != format->escape;
    if (state->separator_is_known)
        format->separator = separator;
}

/* A list with an unknown column is skipped here, since its job reports that. */
static uint64_t picked_fields(const struct input *input)
{
    const struct input_options *options = &input->state->options;
    uint64_t picked = 0;
    for (size_t i = 0; i <= options->column_count; i++) {
        struct columns columns = {.format = input->format};
        if (columns_add(&columns, column_list(options, i), input->header) == FARO_OK)
            for (size_t column = 0; column < columns.count; column++)
                picked |= (uint64_t)1 << MIN(columns.at[column].index, 63);
        columns_free(&columns);
    }
    return picked;
}

/* The number of fields in the header, or else in what has been read of the first row. */
static size_t table_width(const struct input *input, struct bytes text)
{
    const struct format *format = &input->format;
    struct bytes row = input->header.size ? input->header : without_blank_lines(format, text);
    if (!row.size)
        return 1;
    size_t size = scan_first(format, row);
    if (!size)
        return 1 + scan_count(row, format->separator);
    return fields_count(format, (struct bytes){row.data, size});
}

void dialect_choose_checks(struct input *input, struct bytes text)
{
    struct input_state *state = input->state;
    const struct input_options *options = &state->options;
    struct format *format = &input->format;
    state->checks = (struct row_checks){.comments = options->comments};
    format->blanks = blanks_of_table(options, format);
    if (!format_is_table(format))
        return;
    size_t width = table_width(input, text);
    /* With one column, a blank line may be a row whose cell is empty. */
    bool empty_is_null = cell_is_null(format, bytes_of_string(""));
    if (width == 1)
        format->blanks = empty_is_null ? BLANK_NONE : format_of_kind(format->kind).blanks;
    state->width = width;
    state->checks.width = input->header.size ? width : 0;
    state->checks.wide = input->header.size && (options_pick_columns(options) || options->rejects);
    state->checks.quotes = format->kind == FORMAT_CSV ? !options->escape && !format->escape
                                                      : width > 1 && !options->format;
    /* In lines, the scan kernel finds such rows only by the tab that they start with. */
    bool is_tsv = format->separator == '\t' && format->blanks == BLANK_SPACES;
    state->checks.empty = width > 1 && !empty_is_null && (format->kind == FORMAT_CSV || is_tsv);
    state->checks.picked = picked_fields(input);
}
