#include "source/sample_checks.h"

#include "base/option_names.h"

#include <inttypes.h>

#include "format/cell.h"
#include "format/header.h"
#include "source/dialect.h"
#include "source/input_state.h"

#define ROWS_MAX 64
/* How far below a title the table is looked for. */
#define TITLE_ROWS_MAX 10
/* The first fields of a row are enough to tell names from data. */
#define CELLS_MAX 32

enum cell_kind {
    CELL_EMPTY,  /* or NA, or absent */
    CELL_NUMBER, /* or a date, or a time */
    CELL_TEXT,
};

struct row {
    struct bytes record;
    uint64_t line;
    size_t width;
    size_t used_width; /* up to the last field that is not empty */
    uint8_t kinds[CELLS_MAX];
};

/* The header, if there is one, and the first records. */
struct sample {
    const struct input *input;
    const struct input_options *options;
    const struct format *format;
    struct row rows[ROWS_MAX];
    size_t count;
    bool warned; /* one wrong guess sets off several checks, and the first knows best */
};

#define WARN(sample, ...)                                                                          \
    ((sample)->warned = true, job_warn((sample)->input->job, __VA_ARGS__), FARO_OK)

static enum cell_kind kind_of_cell(struct bytes text)
{
    bool digits = false;
    text = without_outer_blanks(text);
    if (!text.size || cell_is_na(text))
        return CELL_EMPTY;
    for (size_t at = 0; at < text.size; at++) {
        digits |= is_digit(text.data[at]);
        if (!is_digit(text.data[at]) && !strchr(digits ? "+-.,:/ eETZ" : "+-.", text.data[at]))
            return CELL_TEXT;
    }
    return digits ? CELL_NUMBER : CELL_EMPTY;
}

static void add_row(struct sample *sample, struct bytes record, uint64_t line)
{
    struct row *row = &sample->rows[sample->count++];
    *row = (struct row){.record = record, .line = line};
    struct field_cursor cursor = fields_of(sample->format, record);
    for (struct field field; fields_next(&cursor, &field);) {
        if (row->width < CELLS_MAX)
            row->kinds[row->width] = kind_of_cell(field_unquoted(&field));
        row->width++;
        row->used_width = field_unquoted(&field).size ? row->width : row->used_width;
    }
}

static void read_sample(const struct input *input, const struct format *format,
                        struct sample *sample)
{
    const struct input_state *state = input->state;
    *sample = (struct sample){.input = input, .options = &state->options, .format = format};
    if (input->header.size)
        add_row(sample, input->header, 0);
    uint64_t line = state->sample_line;
    for (struct bytes rest = state->sample; rest.size && sample->count < ROWS_MAX;) {
        struct bytes record = {rest.data, scan_first(format, rest)};
        if (!record.size)
            break;
        if (!format_is_blank(format, record))
            add_row(sample, record, line);
        line += scan_count(record, format->terminator);
        rest = (struct bytes){rest.data + record.size, rest.size - record.size};
    }
}

static bool row_starts(const struct sample *sample, size_t row, const char *start)
{
    return row < sample->count &&
           bytes_start_with(sample->rows[row].record, bytes_of_string(start));
}

static struct short_text row_text(const struct sample *sample, size_t row)
{
    return quoted_text(format_content(sample->format, sample->rows[row].record));
}

static bool row_has(const struct row *row, enum cell_kind kind)
{
    return memchr(row->kinds, kind, MIN(row->width, CELLS_MAX));
}

/* Whether a row has a cell of `kind` in some column that has only numbers below it. */
static bool stands_above_numbers(const struct sample *sample, size_t row, enum cell_kind kind)
{
    for (size_t column = 0; column < CELLS_MAX; column++) {
        unsigned below = 0;
        for (size_t i = row + 1; i < sample->count; i++)
            below |= 1U << sample->rows[i].kinds[column];
        if (sample->rows[row].kinds[column] == kind && below >> CELL_NUMBER == 1)
            return true;
    }
    return false;
}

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
    for (size_t at = 0; at < bases.size; at++)
        if (!is_letter(bases.data[at]) && bases.data[at] != '-' && bases.data[at] != '*')
            return false;
    return bases.size;
}

/* Rows of one width, under a line of names or with line ends in quotes. Prose has ", ". */
static bool looks_like_csv(const struct sample *lines, uint8_t separator)
{
    struct format csv = format_of_kind(FORMAT_CSV);
    struct sample sample;
    csv.separator = separator;
    read_sample(lines->input, &csv, &sample);
    const struct row *first = sample.rows;
    if (sample.count < 2 || first->width < 2 || lines->rows->width > 1 ||
        row_starts(&sample, 0, "{") || row_starts(&sample, 0, "["))
        return false;
    bool spans_lines = false;
    for (const struct row *row = first; row < first + sample.count; row++) {
        if (row->width != first->width)
            return false;
        spans_lines |= scan_count(row->record, '\n') > 1;
    }
    if (spans_lines || lines->input->header.size || row_has(first, CELL_NUMBER))
        return spans_lines;
    return stands_above_numbers(&sample, 0, CELL_TEXT) ||
           !memmem(first->record.data, first->record.size, (uint8_t[]){separator, ' '}, 2);
}

/* The checks follow. Each may warn or fail. */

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

static faro_status check_cut_as_lines(struct sample *sample)
{
    const struct input_options *options = sample->options;
    const char *output = options->output ?: "", *kind = NULL, *remedy = NULL;
    struct format named, own;
    /* Whoever gives -t, or gives a .csv to plain sort, knows what the file is. */
    bool csv_is_moot = options->separator_given || format_from_path(sample->input->name, &own);
    format_from_path(output, &named);
    if (sample->input->state->format_is_known || options->zero_terminated)
        return FARO_OK;
    if (looks_like_fastq(sample) || named.lines > 1)
        kind = "FASTQ", remedy = "{format lines:4}";
    else if (looks_like_fasta(sample) || named.kind == FORMAT_FASTA)
        kind = "FASTA", remedy = "{format fasta}";
    else if (!csv_is_moot && (looks_like_csv(sample, ',') || looks_like_csv(sample, ';') ||
                              (named.kind == FORMAT_CSV && !sample->input->header.size)))
        kind = "CSV", remedy = "{format csv}";
    else if (row_starts(sample, 0, "##fileformat=VCF") || row_starts(sample, 0, "#CHROM\t") ||
             (path_has_extension(output, ".vcf") && !options->comments.count))
        kind = "VCF", remedy = "{comment '#'}";
    if (!kind)
        return FARO_OK;
    return WARN(sample,
                "%s seems to be %s, but each line is taken for a record; say %s to keep its "
                "records and header in place",
                sample->input->name, kind, spell_options(remedy).text);
}

/* A spreadsheet pads its title with empty fields; one alone may be a column without a name. */
static faro_status check_bare_title(struct sample *sample)
{
    const struct row *rows = sample->rows;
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

/* A title with commas in it: a row of names follows, which is wider or stands above numbers. */
static faro_status check_title(struct sample *sample)
{
    const struct row *rows = sample->rows;
    if (!header_is_assumed(sample))
        return FARO_OK;
    bool is_prose =
        memmem(rows->record.data, rows->record.size, ", ", 2) || rows->used_width < rows->width;
    for (size_t i = 1; i < sample->count && i <= TITLE_ROWS_MAX; i++) {
        const struct row *row = &rows[i], *next = i + 1 < sample->count ? row + 1 : row;
        if (row_has(row, CELL_NUMBER) && row->used_width >= rows->width &&
            row->used_width >= next->used_width)
            break;
        if (row_has(row, CELL_NUMBER) || row_has(row, CELL_EMPTY) || row->width != next->width)
            continue;
        bool names = is_prose && stands_above_numbers(sample, i, CELL_TEXT);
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

/* From which row on `separator` makes rows of one width, where commas are doubtful; or SIZE_MAX. */
static size_t start_of_table(const struct sample *sample, uint8_t separator)
{
    struct format other = *sample->format;
    other.separator = separator;
    const struct row *last = &sample->rows[sample->count - 1];
    size_t width = fields_count(&other, last->record), start = sample->count;
    bool decimal = true, uneven = false;
    for (; start && fields_count(&other, sample->rows[start - 1].record) == width; start--) {
        const struct row *row = &sample->rows[start - 1];
        struct bytes content = format_content(sample->format, row->record);
        if (row != sample->rows || !sample->input->header.size)
            decimal &= has_only_decimal_commas(content);
        uneven |= row->width != last->width;
    }
    return width > 1 && (decimal || uneven) ? start : SIZE_MAX;
}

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

/* Several rising years name columns. */
static bool has_years(const struct sample *sample)
{
    struct field_cursor cursor = fields_of(sample->format, sample->rows->record);
    uint64_t last = 1899, count = 0;
    for (struct field field; fields_next(&cursor, &field);) {
        struct bytes text = field_unquoted(&field);
        if (kind_of_cell(text) != CELL_NUMBER)
            continue;
        uint64_t year = text.size == 4 ? value_of_digits(text) : 0;
        if (year <= last || year > 2100)
            return false;
        last = year;
        count++;
    }
    return count > 1;
}

static faro_status check_header_is_data(struct sample *sample)
{
    if (!header_is_assumed(sample) || options_name_columns(sample->options) ||
        !stands_above_numbers(sample, 0, CELL_NUMBER) ||
        stands_above_numbers(sample, 0, CELL_TEXT) || has_years(sample))
        return FARO_OK;
    return WARN(sample,
                "%s: %s is taken for the header, but looks like data; say {no-header}, or "
                "{header} if it is the header",
                sample->input->name, row_text(sample, 0).text);
}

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

faro_status sample_check(const struct input *input)
{
    static faro_status (*const checks[])(struct sample *) = {
        check_commas, check_cut_as_lines,   check_bare_title, check_separator,
        check_title,  check_header_is_data, check_tabs,
    };
    if (!format_is_table(&input->format) || !input->state->sample_is_file)
        return FARO_OK;
    struct sample sample;
    read_sample(input, &input->format, &sample);
    for (size_t i = 0; i < COUNT_OF(checks) && sample.count && !sample.warned; i++)
        TRY(checks[i](&sample));
    return FARO_OK;
}

/* A message is a cause and then, after the first "; " that is not in quotes, a remedy. */
static int cause_length(const char *message)
{
    bool quoted = false;
    const char *at = message;
    for (; *at && (quoted || strncmp(at, "; ", 2) != 0); at++)
        quoted ^= *at == '\'';
    return (int)(at - message);
}

static bool lines_are_quoted(const struct input *input, struct bytes line)
{
    const struct input_state *state = input->state;
    struct sample sample;
    if (input->format.kind != FORMAT_LINES || !state->checks.quotes)
        return false;
    read_sample(input, &input->format, &sample);
    for (size_t i = 0; i < sample.count; i++)
        if (row_check(&state->checks, &input->format, DOUBT_QUOTES, sample.rows[i].record) ==
            ROW_QUOTED)
            return true;
    return scan_count(line, '"') % 2;
}

void sample_advise(const struct input *input, struct position position, struct bytes rest)
{
    const struct input_options *options = &input->state->options;
    const struct format *format = &input->format;
    const char *message = message_get();
    int cause = cause_length(message);
    const uint8_t *end = memchr(rest.data, format->terminator, rest.size);
    struct bytes line = {rest.data, end ? (size_t)(end - rest.data) : rest.size};
    bool is_row = format_is_table(format) || format->kind == FORMAT_JSONL;
    bool may_be_header = !position.record && !input->header.size && format_is_table(format) &&
                         options->header == INPUT_HEADER_BY_FORMAT;

    if (is_row && row_is_comment(&options->comments, line))
        message_set(0, "%.*s; move comments to the top from anywhere with {all-comments}", cause,
                    message);
    else if (is_row && !options->comments.count && bytes_start_with(line, bytes_of_string("#")))
        message_set(
            0, "%.*s; if this line is a comment, add {comment '#'}%s", cause, message,
            spell_options(position.record || input->header.size ? " {all-comments}" : "").text);
    else if (may_be_header && strstr(message, "is not a number") &&
             !strstr(message, "number-format"))
        message_set(0, "%.*s; if this line names the columns, add {header}", cause, message);
    else if (lines_are_quoted(input, line))
        message_set(
            0, "%.*s; if its fields are quoted, read it with {format csv} {field-separator} %s",
            cause, message, separator_argument(format->separator).text);
    else if (!options->rejects && !options->raw && !strstr(message, spell_options("{escape}").text))
        message_set(0, "%s; {rejects FILE} sets such records aside", message);
}
