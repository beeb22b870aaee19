#include "source/sample_checks.h"

#include <inttypes.h>

#include "base/option_names.h"
#include "format/cell.h"
#include "format/decimal.h"
#include "format/header.h"
#include "source/dialect.h"
#include "source/sample.h"

/* How far below a title the table is looked for. */
#define TITLE_ROWS_MAX 10

#define WARN(sample, ...)                                                                          \
    ((sample)->warned = true, job_warn((sample)->input->job, __VA_ARGS__), FARO_OK)

static bool row_starts(const struct sample *sample, size_t row, const char *start)
{
    return row < sample->count &&
           bytes_start_with(sample->rows[row].record, bytes_of_string(start));
}

static struct short_text row_text(const struct sample *sample, size_t row)
{
    return quoted_text(format_content(sample->format, sample->rows[row].record));
}

static bool row_has(const struct sample_row *row, enum cell_kind kind)
{
    return memchr(row->kinds, kind, MIN(row->width, SAMPLE_CELLS_MAX));
}

/* Whether a row has a cell of `kind` in some column that has only numbers below it. */
static bool stands_above_numbers(const struct sample *sample, size_t row, enum cell_kind kind)
{
    for (size_t column = 0; column < SAMPLE_CELLS_MAX; column++) {
        unsigned below = 0;
        for (size_t i = row + 1; i < sample->count; i++)
            below |= 1U << sample->rows[i].kinds[column];
        if (sample->rows[row].kinds[column] == kind && below >> CELL_NUMBER == 1)
            return true;
    }
    return false;
}

/* Whether a row may be a header: text in every cell, and only numbers below some of them. */
static bool names_numbers(const struct sample *sample, size_t row)
{
    const struct sample_row *names = &sample->rows[row];
    return !row_has(names, CELL_NUMBER) && !row_has(names, CELL_EMPTY) &&
           stands_above_numbers(sample, row, CELL_TEXT);
}

/* Whether the format alone, and no option, says that the first row is a header. */
static bool header_is_assumed(const struct sample *sample)
{
    return sample->options->header == INPUT_HEADER_BY_FORMAT && sample->input->header.size;
}

static bool looks_like_fastq(const struct sample *sample)
{
    return sample->count >= 4 && row_starts(sample, 0, "@") && row_starts(sample, 2, "+") &&
           sample->rows[1].record.size == sample->rows[3].record.size;
}

static bool looks_like_fasta(const struct sample *sample)
{
    if (sample->count < 2 || !row_starts(sample, 0, ">"))
        return false;
    struct bytes bases = format_content(sample->format, sample->rows[1].record);
    /* A short line in lower case is more likely a word, unless it is DNA or RNA. */
    for (size_t at = 0; at < bases.size; at++) {
        uint8_t byte = bases.data[at];
        bool may_be_word = bases.size < 30 && to_upper(byte) != byte;
        if ((!is_letter(byte) || may_be_word) && !strchr("acgtun-*", byte))
            return false;
    }
    return bases.size;
}

/* Whether every cell starts as a column's name does. In prose, a space follows a comma. */
static bool starts_like_names(const struct sample *sample)
{
    struct field_cursor cursor = fields_of(sample->format, sample->rows->record);
    for (struct field field; fields_next(&cursor, &field);) {
        struct bytes name = field_unquoted(&field);
        if (!name.size || *name.data == ' ' || is_digit(*name.data))
            return false;
    }
    return true;
}

/* Rows of one width, under a line of names or with line ends in quotes. */
static bool looks_like_csv(const struct sample *lines, uint8_t separator)
{
    struct format csv = format_of_kind(FORMAT_CSV);
    struct sample sample;
    csv.separator = separator;
    sample_read(lines->input, &csv, &sample);
    const struct sample_row *first = sample.rows;
    if (sample.count < 2 || first->width < 2 || lines->rows->width > 1 ||
        row_starts(&sample, 0, "{") || row_starts(&sample, 0, "["))
        return false;
    bool spans_lines = false;
    for (const struct sample_row *row = first; row < first + sample.count; row++) {
        if (row->width != first->width)
            return false;
        spans_lines |= scan_count(row->record, '\n') > 1;
    }
    if (spans_lines || lines->input->header.size || row_has(first, CELL_NUMBER))
        return spans_lines;
    /* Scripts run GNU sort on any text, so for a plain sort a row of words is too weak a sign. */
    return stands_above_numbers(&sample, 0, CELL_TEXT) ||
           (!lines->options->raw && starts_like_names(&sample));
}

/* The checks follow. Each may warn or fail. */

/* Refuses to pick columns if the first line lacks the separator, and has another. */
static faro_status check_commas(struct sample *sample)
{
    const struct input_state *state = sample->input->state;
    struct bytes line = sample->rows->record;
    if (state->separator_is_known || !options_pick_columns(sample->options))
        return FARO_OK;
    if (!state->format_is_known && memchr(line.data, ',', line.size) && sample->rows->width == 1)
        return fail(FARO_E_ARGUMENT,
                    "%s: the first line has commas but no tab; say {format csv}, {format jsonl} "
                    "or {format lines}",
                    sample->input->name);
    uint8_t other = fields_other_separator(sample->format, line);
    if (sample->format->kind == FORMAT_CSV && other)
        return fail(FARO_E_ARGUMENT,
                    "%s: the first line has %s but no comma; say {field-separator} %s",
                    sample->input->name, quoted_text((struct bytes){&other, 1}).text,
                    separator_argument(other).text);
    return FARO_OK;
}

/* Warns if a format with headers or records of several lines is read as lines by default. */
static faro_status check_cut_as_lines(struct sample *sample)
{
    const struct input_options *options = sample->options;
    /* A mapper's output may have any format, so its name says nothing about the input. */
    const char *output = options->as_hadoop ? "" : options->output ?: "";
    const char *kind = NULL, *remedy = NULL;
    struct format named, own;
    /* A user who gives -t, or sorts a .csv as plain lines, knows what the file is. */
    bool csv_is_known = options->separator_given || format_from_path(sample->input->name, &own);
    format_from_path(output, &named);
    if (sample->input->state->format_is_known || options->zero_terminated)
        return FARO_OK;
    if (looks_like_fastq(sample) || named.lines > 1)
        kind = "FASTQ", remedy = "{format lines:4}";
    else if (looks_like_fasta(sample) || named.kind == FORMAT_FASTA)
        kind = "FASTA", remedy = "{format fasta}";
    else if (!csv_is_known && (looks_like_csv(sample, ',') || looks_like_csv(sample, ';') ||
                               (named.kind == FORMAT_CSV && !sample->input->header.size)))
        kind = "CSV", remedy = "{format csv}";
    else if (row_starts(sample, 0, "##fileformat=VCF") || row_starts(sample, 0, "#CHROM\t") ||
             (path_has_extension(output, ".vcf") && !options->comments.count))
        kind = "VCF", remedy = "{comment '#'}";
    else if (row_starts(sample, 0, "##gff-version"))
        kind = "GFF", remedy = "{comment '#'} {all-comments}";
    else if (row_starts(sample, 0, "@HD\tVN:") || row_starts(sample, 0, "@SQ\tSN:"))
        kind = "SAM", remedy = "{comment @}";
    if (!kind)
        return FARO_OK;
    return WARN(sample,
                "%s seems to be %s, but each line is taken for a record; say %s to keep its "
                "records and header in place",
                sample->input->name, kind, spell_options(remedy).text);
}

/*
 * Refuses a header of one name above wider rows. A spreadsheet pads its title with empty fields,
 * but a single empty field may be a column without a name.
 */
static faro_status check_bare_title(struct sample *sample)
{
    const struct sample_row *rows = sample->rows;
    if (!header_is_assumed(sample) || rows->used_width > 1)
        return FARO_OK;
    size_t own_width = rows->width == 2 ? 2 : 1;
    for (size_t i = 1; i < sample->count && i <= TITLE_ROWS_MAX; i++) {
        bool last = i + 1 == sample->count || i == TITLE_ROWS_MAX;
        if (rows[i].used_width <= own_width || (!last && rows[i].width < rows[i + 1].used_width))
            continue;
        return fail(
            FARO_E_INPUT,
            "%s: %s looks like a title line above the header; drop it with {skip-lines} "
            "%" PRIu64 "%s, or say {header} if it is the header",
            sample->input->name, row_text(sample, 0).text, rows[i].line - 1,
            spell_options(row_starts(sample, 0, "#") ? ", keep it with {comment '#'}" : "").text);
    }
    return FARO_OK;
}

static faro_status warn_of_title(struct sample *sample, size_t header)
{
    return WARN(sample,
                "%s: %s is taken for the header, but may be a title above it; drop it with "
                "{skip-lines} %" PRIu64 ", or say {header} if it is the header",
                sample->input->name, row_text(sample, 0).text, sample->rows[header].line - 1);
}

/* Warns of a title of several fields: a row of names follows, which is wider or above numbers. */
static faro_status check_title(struct sample *sample)
{
    const struct sample_row *rows = sample->rows;
    if (!header_is_assumed(sample))
        return FARO_OK;
    bool unlike_names = memmem(rows->record.data, rows->record.size, ", ", 2) ||
                        row_has(rows, CELL_EMPTY) || row_has(rows, CELL_NUMBER);
    bool one_name_of_two = rows->used_width == 1 && rows->width == 2;
    for (size_t i = 1; i < sample->count && i <= TITLE_ROWS_MAX; i++) {
        const struct sample_row *row = &rows[i], *next = i + 1 < sample->count ? row + 1 : row;
        if (row_has(row, CELL_NUMBER) && row->used_width >= rows->width &&
            row->used_width >= next->used_width)
            break;
        if (row_has(row, CELL_NUMBER) || row_has(row, CELL_EMPTY) || row->width != next->width)
            continue;
        bool names = one_name_of_two || (unlike_names && names_numbers(sample, i));
        return row->width > rows->width || names ? warn_of_title(sample, i) : FARO_OK;
    }
    return FARO_OK;
}

static bool has_only_decimal_commas(struct bytes record)
{
    for (size_t at = 0; at < record.size; at++)
        if (record.data[at] == ',' &&
            !(at && is_digit(record.data[at - 1]) && is_digit(record.data[at + 1])))
            return false;
    return true;
}

/*
 * The first row from which `separator` gives rows of equal width, if commas there are decimal
 * points or give uneven rows. Otherwise SIZE_MAX.
 */
static size_t start_of_table(const struct sample *sample, uint8_t separator)
{
    struct format other = *sample->format;
    other.separator = separator;
    const struct sample_row *last = &sample->rows[sample->count - 1];
    size_t width = fields_count(&other, last->record), start = sample->count;
    bool decimal = true, uneven = false;
    for (; start && fields_count(&other, sample->rows[start - 1].record) == width; start--) {
        const struct sample_row *row = &sample->rows[start - 1];
        struct bytes content = format_content(sample->format, row->record);
        if (row != sample->rows || !sample->input->header.size)
            decimal &= has_only_decimal_commas(content);
        uneven |= row->width != last->width;
    }
    return width > 1 && (decimal || uneven) ? start : SIZE_MAX;
}

/* Warns if another separator fits the rows better than commas, perhaps below a title. */
static faro_status check_separator(struct sample *sample)
{
    if (sample->format->kind != FORMAT_CSV || sample->input->state->separator_is_known)
        return FARO_OK;
    for (const char *other = ";\t|"; *other; other++) {
        size_t start = start_of_table(sample, *other);
        if (start == 0 && options_pick_columns(sample->options))
            return WARN(sample,
                        "%s is split at commas, but its separator seems to be %s; say "
                        "{field-separator %s}, or {field-separator} "
                        ", if commas are right",
                        sample->input->name,
                        quoted_text((struct bytes){(const uint8_t *)other, 1}).text,
                        separator_argument(*other).text);
        if (start && start <= TITLE_ROWS_MAX && start + 1 < sample->count &&
            header_is_assumed(sample) && !row_has(&sample->rows[start], CELL_NUMBER) &&
            sample->rows[start].width == 1 && sample->rows[start].record.data[0] != '"')
            return warn_of_title(sample, start);
    }
    return FARO_OK;
}

/*
 * Whether the numbers in the first row name columns: several years, or 0, 1, 2 and so on, as pandas
 * numbers them, or dates above plain numbers.
 */
static bool numbers_are_names(const struct sample *sample)
{
    struct field_cursor names = fields_of(sample->format, sample->rows[0].record),
                        values = fields_of(sample->format, sample->rows[1].record);
    uint64_t count = 0, last = 0;
    bool years = true, counts_up = true;
    for (struct field name, value; fields_next(&names, &name) && fields_next(&values, &value);) {
        struct bytes text = without_outer_blanks(field_unquoted(&name));
        if (kind_of_cell(text) != CELL_NUMBER)
            continue;
        struct decimal unused;
        if (decimal_parse(text, &unused) == DECIMAL_TEXT &&
            (memchr(text.data, '/', text.size) || memchr(text.data + 1, '-', text.size - 1)) &&
            decimal_parse(field_unquoted(&value), &unused) == DECIMAL_NUMBER)
            return true;
        const uint8_t *at = text.data;
        bool is_whole = take_digits(&at, at + text.size).size == text.size;
        uint64_t number = is_whole ? value_of_digits(text) : UINT64_MAX;
        years &= number >= 1900 && number <= 2100 && number != last;
        counts_up &= number == count++;
        last = number;
    }
    return (years && count > 1) ||
           (counts_up && (count > 2 || sample->rows->kinds[0] == CELL_EMPTY));
}

static faro_status check_header_is_data(struct sample *sample)
{
    if (!header_is_assumed(sample) || options_name_columns(sample->options) ||
        !stands_above_numbers(sample, 0, CELL_NUMBER) ||
        stands_above_numbers(sample, 0, CELL_TEXT) || numbers_are_names(sample))
        return FARO_OK;
    return WARN(sample,
                "%s: %s is taken for the header, but looks like data; say {no-header}, or "
                "{header} if it is the header",
                sample->input->name, row_text(sample, 0).text);
}

/* Lines have no header by default. Warns if they seem to start with one, perhaps below a title. */
static faro_status check_data_is_header(struct sample *sample)
{
    const struct input_options *options = sample->options;
    size_t width = sample->rows[sample->count - 1].width, row = 0;
    if (options->header != INPUT_HEADER_BY_FORMAT || sample->input->header.size || options->raw ||
        options->format || width < 2)
        return FARO_OK;
    while (row + 1 < sample->count && row < TITLE_ROWS_MAX &&
           sample->rows[row].used_width < width && !stands_above_numbers(sample, row, CELL_NUMBER))
        row++;
    if (sample->rows[row].width != width || !names_numbers(sample, row))
        return FARO_OK;
    char skip[48] = "";
    if (row)
        text_print(skip, sizeof skip, "{skip-lines} %" PRIu64 " ", sample->rows[row].line - 1);
    return WARN(sample,
                "%s: %s is taken for a record, but looks like a header; say %s{header}, or "
                "{no-header} if it is a record",
                sample->input->name, row_text(sample, row).text, skip);
}

/*
 * Whether there are records, and in each the field at `index` starts with `first` and ends with
 * `last`. A `last` of 0 matches any byte. The header is left out, since it may be written
 * otherwise.
 */
static bool all_cells_have(const struct sample *sample, size_t index, uint8_t first, uint8_t last)
{
    const struct sample_row *row = sample->rows + (sample->input->header.size > 0);
    if (row == sample->rows + sample->count)
        return false;
    for (; row < sample->rows + sample->count; row++) {
        struct field_cursor cursor = fields_of(sample->format, row->record);
        struct field field;
        for (size_t i = 0; i <= index; i++)
            if (!fields_next(&cursor, &field))
                return false;
        struct bytes cell = field.raw;
        if (!cell.size || *cell.data != first || (last && cell.data[cell.size - 1] != last))
            return false;
    }
    return true;
}

/* In lines, quotes around a value split no record, but they would be part of its key. */
static faro_status check_quoted_columns(struct sample *sample)
{
    const struct row_checks *checks = &sample->input->state->checks;
    if (sample->format->kind != FORMAT_LINES || !checks->quotes)
        return FARO_OK;
    for (size_t index = 0; index < 64; index++)
        if (checks->picked >> index & 1 && all_cells_have(sample, index, '"', '"'))
            return WARN(sample,
                        "%s: the values of column %zu are in quotes, which are taken for data; say "
                        "{format csv} {field-separator} %s%s, or {format lines} if they are data",
                        sample->input->name, index + 1,
                        separator_argument(sample->format->separator).text,
                        spell_options(sample->input->header.size ? "" : " {no-header}").text);
    return FARO_OK;
}

/* In "a, b", the space belongs to the value, which then matches no key of another file. */
static faro_status check_spaced_keys(struct sample *sample)
{
    const struct input *input = sample->input;
    struct columns key = {.format = input->format};
    if (columns_add(&key, sample->options->by, input->header) == FARO_OK)
        for (const struct column *at = key.at; at < key.at + key.count && !sample->warned; at++)
            if (at->index && !strpbrk(at->flags, "bnghMt") &&
                all_cells_have(sample, at->index, ' ', 0))
                (void)WARN(sample,
                           "%s: the values of column %zu start with a space, which is part of the "
                           "key; add the flag b to ignore it, as in %zu:b",
                           input->name, at->index + 1, at->index + 1);
    columns_free(&key);
    return FARO_OK;
}

/* Warns if columns are picked from lines that seem to be separated by something else than tabs. */
static faro_status check_tabs(struct sample *sample)
{
    struct bytes text = sample->input->state->sample, first = sample->rows->record;
    if (sample->format->kind != FORMAT_LINES || sample->options->format ||
        sample->options->separator_given || !options_pick_columns(sample->options) ||
        sample->rows->width > 1 || memchr(text.data, '\t', text.size))
        return FARO_OK;
    uint8_t other = fields_other_separator(sample->format, first);
    if (!other && !memchr(first.data, ' ', first.size))
        return FARO_OK;
    return WARN(sample,
                "%s: no line at its start has a tab, so column 1 is the whole line; say "
                "{field-separator %s}, or "
                "{format lines} if that is meant",
                sample->input->name, separator_argument(other ?: ' ').text);
}

/* Warns of the first line of the sample that is not JSON. */
static void check_json_lines(const struct input *input)
{
    struct sample sample;
    sample_read(input, &input->format, &sample);
    for (const struct sample_row *row = sample.rows; row < sample.rows + sample.count; row++) {
        struct bytes line = format_content(&input->format, row->record);
        if (!row->line || !without_leading_blanks(line).size ||
            row_is_comment(&sample.options->comments, line) || !json_find(line, NULL, 0, NULL))
            continue;
        job_warn(input->job,
                 "%s:%" PRIu64 ": this line is not JSON, but is taken for a record; {rejects FILE} "
                 "checks every line, and sets such ones aside",
                 input->name, row->line);
        return;
    }
}

/* A job that picks no member parses no line, so it would not notice one that is not JSON. */
static void check_json(const struct input *input)
{
    const struct input_options *options = &input->state->options;
    bool is_jsonl = input->format.kind == FORMAT_JSONL;
    bool is_json = is_jsonl || (!options->format && path_has_extension(input->name, ".json"));
    if (!is_json || !input->first.size || options_pick_columns(options))
        return;
    struct bytes line = format_content(&input->format, input->first);
    if (line.size == 1 && (*line.data == '[' || *line.data == '{'))
        job_warn(input->job,
                 "%s has JSON values of several lines, but each line is taken for a record; put "
                 "each on one line with jq -c %s",
                 input->name, *line.data == '[' ? "'.[]'" : ".");
    else if (is_jsonl && !options->rejects)
        check_json_lines(input);
}

faro_status sample_check(const struct input *input)
{
    static faro_status (*const checks[])(struct sample *) = {
        check_commas,         check_cut_as_lines,   check_separator,      check_bare_title,
        check_title,          check_header_is_data, check_data_is_header, check_tabs,
        check_quoted_columns, check_spaced_keys,
    };
    if (!input->state->sample_is_file)
        return FARO_OK;
    check_json(input);
    if (!format_is_table(&input->format))
        return FARO_OK;
    struct sample sample;
    sample_read(input, &input->format, &sample);
    for (size_t i = 0; i < COUNT_OF(checks) && sample.count && !sample.warned; i++)
        TRY(checks[i](&sample));
    return FARO_OK;
}
