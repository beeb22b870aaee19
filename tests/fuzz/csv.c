/*
 * The scanner, the batcher and the field splitter, against a reader that takes a byte at a time.
 *
 *     | separator | chunk size | text |
 */
#include "format/scan.h"
#include "fuzz/fuzz.h"
#include "key/collate.h"
#include "key/record_cutter.h"

/* A record or a blank line. */
struct row {
    struct bytes bytes;
    uint64_t lines;
    bool whole, swallows_rows;
    size_t field_count;
    uint32_t value_at[FUZZ_INPUT_BYTES + 3];
    uint8_t values[FUZZ_INPUT_BYTES + 1];
};

static struct bytes row_value(const struct row *row, size_t field)
{
    const uint32_t *at = row->value_at + field;
    return (struct bytes){row->values + at[0], at[1] - at[0]};
}

static bool row_is_blank(const struct row *row)
{
    return row->bytes.size == 1 || (row->bytes.size == 2 && row->bytes.data[0] == '\r');
}

/* `text` ends with a newline. */
static void take_row(struct bytes *text, uint8_t separator, struct row *row)
{
    enum {
        START,
        UNQUOTED,
        QUOTED,
        CLOSED
    } state = START;
    size_t at = 0, size = 0;
    bool spans_lines = false;
    row->lines = row->field_count = 0;
    row->whole = row->swallows_rows = false;
    while (at < text->size && !row->whole) {
        uint8_t byte = text->data[at++];
        row->lines += byte == '\n';
        if (state == QUOTED && byte == '"') {
            state = CLOSED;
        } else if (state == QUOTED) {
            row->values[size++] = byte;
            spans_lines |= byte == '\n';
        } else if (byte == '"' && state != UNQUOTED) {
            if (state == CLOSED)
                row->values[size++] = byte;
            state = QUOTED;
        } else if (byte == separator || byte == '\n') {
            row->value_at[++row->field_count] = size;
            row->whole = byte == '\n';
            spans_lines = false;
            state = START;
        } else if (byte != '\r' || text->data[at] != '\n') {
            row->values[size++] = byte;
            row->swallows_rows |= spans_lines;
            state = UNQUOTED;
        }
    }
    row->bytes = fuzz_take(text, at);
}

static struct row row;

static void check_cuts(const struct format *format, struct bytes text, size_t chunk_bytes)
{
    struct scan_state state = {0};
    struct bytes unread = text;
    size_t rows_end = 0, records = 0;
    take_row(&unread, format->separator, &row);
    require(scan_first(format, text) == (row.whole ? row.bytes.size : 0));
    for (size_t at = 0; at < text.size; at += chunk_bytes) {
        struct bytes chunk =
            fuzz_copy((struct bytes){text.data + at, MIN(chunk_bytes, text.size - at)}, "");
        struct scan_summary summary;
        scan_summarize(format, chunk, &summary);
        size_t cut = scan_advance(format, chunk, &summary, &state);
        while (row.whole && rows_end + row.bytes.size <= at + chunk.size) {
            rows_end += row.bytes.size;
            records += !row_is_blank(&row);
            take_row(&unread, format->separator, &row);
        }
        require(cut == (rows_end > at ? rows_end - at : 0) && state.records == records);
        fuzz_free(chunk);
    }
}

static void check_fields(const struct format *format, struct bytes record)
{
    struct region spare = {0};
    struct field_cursor cursor = fields_of(format, record);
    struct field field;
    require(fields_count(format, record) == row.field_count);
    for (size_t i = 0; i < row.field_count; i++) {
        struct bytes value;
        require(fields_next(&cursor, &field));
        require_ok(field_value(&field, &spare, &fuzz_budget, &value));
        require(bytes_equal(value, row_value(&row, i)));
    }
    require(!fields_next(&cursor, &field));
    region_free(&spare);
}

static void check_key(struct bytes key, size_t column)
{
    static uint8_t spare[2 * FUZZ_INPUT_BYTES + SLACK_BYTES];
    const uint8_t *at = key.data, *end = at + key.size;
    require(bytes_equal(key_decode_text(&at, end, spare), row_value(&row, column)) && at == end);
}

/* Passes over blank lines. Returns whether the next row is one that must be accepted. */
static bool take_record(struct bytes *text, uint8_t separator, size_t column, uint64_t *line)
{
    do {
        *line += row.lines;
        take_row(text, separator, &row);
    } while (row.whole && row_is_blank(&row));
    return row.whole && !row.swallows_rows && column < row.field_count;
}

static void check_batches(const struct format *format, struct bytes text, size_t column,
                          size_t batch_bytes)
{
    struct key_spec *spec;
    require_ok(
        key_spec_open(format, &(struct key_options){.by = (char[]){'1' + column, 0}}, &spec));
    struct bytes chunk = fuzz_copy(text, "");
    struct record_cutter cutter = {.budget = &fuzz_budget, .format = format, .key = spec};
    cutter_start(&cutter, (uint8_t *)chunk.data, chunk.size, 1);

    uint64_t line = 1;
    struct records batch;
    faro_status status;
    row.lines = 0;
    while ((status = cutter_next(&cutter, batch_bytes, &batch)) == FARO_OK && batch.count) {
        for (uint32_t i = 0; i < batch.count; i++) {
            require(take_record(&text, format->separator, column, &line));
            require(bytes_equal(records_value(&batch, i), row.bytes));
            require(cutter_line(&cutter, i) == line);
            check_fields(format, records_value(&batch, i));
            check_key(records_key(&batch, i), column);
        }
    }
    require(!take_record(&text, format->separator, column, &line));
    require(status == (row.bytes.size ? FARO_E_INPUT : FARO_OK));
    cutter_free(&cutter);
    fuzz_free(chunk);
    key_spec_close(spec);
}

void fuzz_csv(struct bytes input)
{
    struct format format = format_of_kind(FORMAT_CSV);
    format.separator = fuzz_take_byte(&input);
    size_t choice = fuzz_take_byte(&input);
    if (format_check(&format) != FARO_OK)
        return;
    struct bytes text = fuzz_copy(input, "\n");
    check_cuts(&format, text, 1 + choice * choice / 16 + text.size / 32);
    check_batches(&format, text, choice % 3, 1 + choice * 8);
    fuzz_free(text);
}
