#include "format/row_validation.h"

#include "format/row.h"

/* No cell takes 2^35 bytes. */
#define SIZE_BITS_MAX 35

static ALWAYS_INLINE bool take_varint(struct bytes *rest, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; rest->size && shift < SIZE_BITS_MAX; shift += 7) {
        uint8_t byte = *take_front(rest, 1).data;
        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static ALWAYS_INLINE bool skip(struct bytes *rest, uint64_t size)
{
    return take_front(rest, size).size == size;
}

/* The level at which the list that repeats at `repetition` has an element. */
static unsigned definition_of_list(const struct row_schema *schema, const struct row_leaf *leaf,
                                   unsigned repetition)
{
    const struct row_node *node = &schema->nodes[leaf->node];
    while (node->repetition != NODE_REPEATED || node->max_repetition != repetition)
        node = &schema->nodes[node->parent];
    return node->max_definition;
}

static bool are_elements(const struct row_schema *schema, const struct row_leaf *leaf,
                         struct bytes rest)
{
    for (unsigned last_definition = UINT32_MAX;;) {
        struct bytes levels = take_front(&rest, 2);
        if (levels.size < 2)
            return false;
        unsigned repetition = levels.data[0], definition = levels.data[1];
        if (repetition > leaf->max_repetition || definition > leaf->max_definition ||
            !repetition != (last_definition == UINT32_MAX))
            return false;
        if (repetition &&
            MIN(definition, last_definition) < definition_of_list(schema, leaf, repetition))
            return false;
        uint64_t size = leaf->width;
        if (definition == leaf->max_definition &&
            !((size || take_varint(&rest, &size)) && skip(&rest, size)))
            return false;
        if (!rest.size)
            return true;
        last_definition = definition;
    }
}

static bool is_row(const struct row_schema *schema, struct bytes rest)
{
    for (const struct row_leaf *leaf = schema->leaves; leaf < schema->leaves + schema->leaf_count;
         leaf++) {
        uint64_t size = leaf->cell_bytes;
        if (size ? leaf->max_definition && rest.size && *rest.data > leaf->max_definition
                 : !take_varint(&rest, &size))
            return false;
        if (!leaf->cell_bytes && !leaf->max_repetition)
            size -= MIN(size, leaf->max_definition);
        struct bytes cell = take_front(&rest, size);
        if (cell.size < size || (leaf->max_repetition && !are_elements(schema, leaf, cell)))
            return false;
    }
    return !rest.size;
}

faro_status rows_validate(const struct row_schema *schema, struct bytes *rows)
{
    struct bytes rest = *rows;
    while (rest.size >= ROW_SIZE_BYTES && load_be32(rest.data) <= rest.size - ROW_SIZE_BYTES) {
        if (!is_row(schema, take_front(&rest, load_be32(take_front(&rest, ROW_SIZE_BYTES).data))))
            return fail(FARO_E_CORRUPT, "a row does not have the manifest's columns");
    }
    rows->size -= rest.size;
    return FARO_OK;
}
