/*
 * The output of a join in which a side has typed rows (format/row.h): it has typed rows too. The
 * fields of a side that is text become optional strings.
 */
#ifndef OPS_JOIN_TYPED_LAYOUT_H
#define OPS_JOIN_TYPED_LAYOUT_H

#include "format/row_schema.h"
#include "ops/join/join_key.h"

#define NO_LEAF UINT32_MAX

enum step_kind {
    STEP_COPY,
    STEP_MAKE_OPTIONAL, /* of a side that may be missing: every definition level goes up by one */
    STEP_WIDEN,         /* an integer key, to 64 bits, so that the other side's keys fit */
    STEP_FIELD,         /* of text */
};

/* Makes `count` of the output's cells, from `leaf` on, out of a side's from `source` on. */
struct cell_step {
    enum step_kind kind;
    uint32_t source, leaf, count;
};

struct typed_layout {
    struct row_schema schema;
    struct cell_step *steps[2]; /* by side, in the order of their sources */
    size_t step_counts[2];
    uint32_t left_leaves;
    size_t text_width; /* the fields of the side that is text, if any */
    /* By key column: the left's leaf that holds it even in a row with no left side, or NO_LEAF. */
    uint32_t key_leaves[COLUMNS_MAX];
};

/* `layout` starts as zeroes, and is closed after a failure too. */
faro_status typed_layout_open(const struct join_options *options, const struct join_key keys[2],
                              struct typed_layout *layout);
void typed_layout_close(struct typed_layout *layout);

#endif
