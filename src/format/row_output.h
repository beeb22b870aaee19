/* Places typed rows (format/row.h) in a buffer, for readers that then fill in a column at a time.
 */
#ifndef FORMAT_ROW_OUTPUT_H
#define FORMAT_ROW_OUTPUT_H

#include "base/option_names.h"
#include "format/row.h"

/* Whoever adds rows advances `at` and lowers `rows`. */
struct row_output {
    uint8_t *at, *end;     /* under 4 GiB apart, and followed by SLACK_BYTES */
    uint64_t rows;         /* still wanted */
    struct bytes suffix;   /* cells that end every row */
    size_t next_row_bytes; /* the size of a row that did not fit, or 0 */
};

static inline faro_status refuse_long_row(size_t limit_bytes)
{
    return fail(FARO_E_LIMIT, "a row is longer than the limit of %s%s", size_text(limit_bytes).text,
                limit_bytes < GIB ? spell_options(", an eighth of the budget; raise {memory}").text
                                  : "");
}

/*
 * Writes the sizes of as many of *count rows as fit, or until they take `enough_bytes`, and lowers
 * *count to those. starts[i] becomes the offset of row i from output->at, and starts[*count] the
 * end of the last.
 */
static inline faro_status row_output_lay_out(struct row_output *output, const uint64_t *sizes,
                                             size_t limit_bytes, size_t enough_bytes, size_t *count,
                                             uint32_t *starts)
{
    uint8_t *base = output->at;
    size_t room = output->end - base, most = *count, used = 0, i = 0;
    output->next_row_bytes = 0;
    for (; i < most && used < enough_bytes; used += sizes[i++]) {
        if (sizes[i] > MIN(room - used, limit_bytes)) {
            output->next_row_bytes = sizes[i];
            break;
        }
        starts[i] = used;
        store_be32(base + used, sizes[i] - ROW_SIZE_BYTES);
    }
    starts[i] = used;
    *count = i;
    return output->next_row_bytes > limit_bytes ? refuse_long_row(limit_bytes) : FARO_OK;
}

#endif
