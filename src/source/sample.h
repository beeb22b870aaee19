/* Private to the input: its first records, split into cells, for guesses at what they hold. */
#ifndef SOURCE_SAMPLE_H
#define SOURCE_SAMPLE_H

#include "source/input_state.h"

#define SAMPLE_ROWS_MAX 64
/* The first fields of a row are enough to tell names from data. */
#define SAMPLE_CELLS_MAX 32

enum cell_kind {
    CELL_EMPTY,  /* or NA, or absent */
    CELL_NUMBER, /* or a date, or a time */
    CELL_TEXT,
};

struct sample_row {
    struct bytes record;
    uint64_t line;
    size_t width;
    size_t used_width; /* up to the last field that is not empty */
    uint8_t kinds[SAMPLE_CELLS_MAX];
};

/* The header, if there is one, and the first records. */
struct sample {
    const struct input *input;
    const struct input_options *options;
    const struct format *format;
    struct sample_row rows[SAMPLE_ROWS_MAX];
    size_t count;
    bool warned; /* one cause can trip several checks, so only the first one reports */
};

enum cell_kind kind_of_cell(struct bytes text);
/* Splits the input's first bytes as `format` would, which need not be the input's own. */
void sample_read(const struct input *input, const struct format *format, struct sample *sample);

#endif
