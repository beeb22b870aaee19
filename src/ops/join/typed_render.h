/* Adds cells of a typed join's output (ops/join/typed_layout.h) to a buffer's partial value. */
#ifndef OPS_JOIN_TYPED_RENDER_H
#define OPS_JOIN_TYPED_RENDER_H

#include "ops/join/typed_layout.h"

/* A record's own cells. `spare` is for unescaping. */
faro_status render_cells(const struct typed_layout *layout, enum join_side side,
                         const struct format *format, struct bytes record, struct region *spare,
                         struct record_buffer *out);

/* A side's cells where it is missing: nulls, but for the left's key, which is the right's. */
faro_status render_missing_cells(const struct typed_layout *layout, enum join_side side,
                                 const struct field *key_fields, size_t key_count,
                                 struct region *spare, struct record_buffer *out);

#endif
