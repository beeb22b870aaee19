/* Keys of typed rows (format/row.h). They are encoded as the JSON values that they resemble. */
#ifndef KEY_TYPED_KEY_H
#define KEY_TYPED_KEY_H

#include "format/row.h"
#include "key/collate.h"

/* A value that is not null. A time is its seconds, as under the flag t. */
faro_status typed_key_add_scalar(struct scalar_type type, struct bytes value,
                                 struct key_buffer *buffer);

/* A struct, list or map, or for ROW_ROOT a whole row: the values of its leaves, in their order. */
faro_status typed_key_add_cells(const struct row_schema *schema, uint32_t node, struct bytes cells,
                                struct key_buffer *buffer);

/* What is hashed for a number or a time: its canonical spelling, in `buffer->spare`. */
faro_status typed_key_spell(struct scalar_type type, struct bytes value, struct key_buffer *buffer,
                            struct bytes *form);

#endif
