#include "source/sample.h"

#include "format/cell.h"
#include "format/fields.h"
#include "format/scan.h"

enum cell_kind kind_of_cell(struct bytes text)
{
    bool digits = false;
    text = without_outer_blanks(text);
    if (!text.size || cell_is_na(text))
        return CELL_EMPTY;
    for (size_t at = 0; at < text.size; at++) {
        digits |= is_digit(text.data[at]);
        if (!is_digit(text.data[at]) && !strchr(digits ? "+-.,:/ eETZ%" : "+-.$", text.data[at]))
            return CELL_TEXT;
    }
    return digits ? CELL_NUMBER : CELL_EMPTY;
}

static void add_row(struct sample *sample, struct bytes record, uint64_t line)
{
    struct sample_row *row = &sample->rows[sample->count++];
    *row = (struct sample_row){.record = record, .line = line};
    struct field_cursor cursor = fields_of(sample->format, record);
    for (struct field field; fields_next(&cursor, &field);) {
        if (row->width < SAMPLE_CELLS_MAX)
            row->kinds[row->width] = kind_of_cell(field_unquoted(&field));
        row->width++;
        row->used_width = field_unquoted(&field).size ? row->width : row->used_width;
    }
}

void sample_read(const struct input *input, const struct format *format, struct sample *sample)
{
    const struct input_state *state = input->state;
    *sample = (struct sample){.input = input, .options = &state->options, .format = format};
    if (input->header.size)
        add_row(sample, input->header, 0);
    uint64_t line = state->sample_line;
    for (struct bytes rest = state->sample; rest.size && sample->count < SAMPLE_ROWS_MAX;) {
        struct bytes record = {rest.data, scan_first(format, rest)};
        if (!record.size)
            break;
        if (!format_is_blank(format, record))
            add_row(sample, record, line);
        line += scan_count(record, format->terminator);
        rest = (struct bytes){rest.data + record.size, rest.size - record.size};
    }
}
