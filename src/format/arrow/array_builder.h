/*
 * Builds one Arrow array. Its buffers come from malloc() and not from the budget, since they become
 * the caller's, and may outlast the engine.
 */
#ifndef FORMAT_ARROW_ARRAY_BUILDER_H
#define FORMAT_ARROW_ARRAY_BUILDER_H

#include "format/arrow/fields.h"

/* SLACK_BYTES follow its capacity. */
struct heap_buffer {
    uint8_t *data;
    size_t size, capacity;
};

/* Starts as zeroes. */
struct array_builder {
    size_t length, null_count;
    struct heap_buffer nulls; /* a bit that is set for each, up to the last */
    struct heap_buffer
        slots;               /* a value, a view, an index or an offset for each; a byte for a bit */
    struct heap_buffer text; /* what offsets and views point into */
};

faro_status heap_buffer_grow(struct heap_buffer *buffer, size_t more);

/* Makes room for `more` bytes after its size. */
static inline faro_status heap_buffer_reserve(struct heap_buffer *buffer, size_t more)
{
    return LIKELY(buffer->size + more < buffer->capacity) ? FARO_OK
                                                          : heap_buffer_grow(buffer, more);
}

/* Marks a slot as null. Slots are marked in rising order. */
faro_status array_builder_set_null(struct array_builder *builder, size_t slot);
/* Adds a slot for a cell's value, which is followed by SLACK_BYTES. A NULL `data` gives zeroes. */
faro_status array_builder_add(struct array_builder *builder, const struct arrow_type *type,
                              struct bytes cell);
/*
 * The same for `count` cells of a column that is not nested, which start at cells[i]. It marks
 * nulls, and moves the pointers past the cells.
 */
faro_status array_builder_add_cells(struct array_builder *builder, const struct arrow_type *type,
                                    const struct row_leaf *leaf, const uint8_t **cells,
                                    size_t count);

/*
 * Moves the buffers to `out`, whose children start as zeroes, as does its dictionary if it has one.
 * A list has had its last offset added. Free the builder in any case.
 */
faro_status array_builder_finish(struct array_builder *builder, const struct arrow_type *type,
                                 uint32_t child_count, bool has_dictionary, struct ArrowArray *out);
void array_builder_free(struct array_builder *builder);

#endif
