#include "format/parquet/nesting_check.h"

#include <stdlib.h>

#include "format/row.h"

/* A leaf and the next, and the deepest node that is above both. */
struct leaf_pair {
    uint32_t leaf, ancestor;
};

faro_status nesting_check_open(struct nesting_check *check, const struct row_schema *schema)
{
    check->schema = schema;
    if (!(check->pairs = calloc(schema->leaf_count + 1, sizeof *check->pairs)))
        return fail_memory();
    for (uint32_t leaf = 0; leaf + 1 < schema->leaf_count; leaf++) {
        uint32_t node = schema->leaves[leaf].node;
        while (schema->nodes[node].end <= schema->leaves[leaf + 1].node)
            node = schema->nodes[node].parent;
        if (schema->nodes[node].max_repetition)
            check->pairs[check->count++] = (struct leaf_pair){leaf, node};
    }
    return FARO_OK;
}

/* The levels of the next element as far as they concern `ancestor`, or -1 at the end. */
static int next_levels(const struct row_leaf *leaf, const struct row_node *ancestor,
                       struct bytes *elements)
{
    while (elements->size) {
        struct leaf_value value = element_take(leaf, elements);
        if (value.repetition <= ancestor->max_repetition)
            return value.repetition << 8 | MIN(value.definition, ancestor->max_definition);
    }
    return -1;
}

static bool pair_agrees(const struct leaf_pair *pair, struct row_cursor *cursor)
{
    const struct row_leaf *leaves = &cursor->schema->leaves[pair->leaf];
    const struct row_node *ancestor = &cursor->schema->nodes[pair->ancestor];
    const uint8_t *at = row_seek(cursor, pair->leaf);
    struct bytes first = cell_take_elements(&at);
    struct bytes second = cell_take_elements(&at);
    for (int levels = 0; levels >= 0;) {
        levels = next_levels(&leaves[0], ancestor, &first);
        if (levels != next_levels(&leaves[1], ancestor, &second))
            return false;
    }
    return true;
}

faro_status nesting_check_rows(const struct nesting_check *check, struct bytes rows)
{
    while (check->count && rows.size) {
        struct bytes row = take_front(&rows, ROW_SIZE_BYTES + load_be32(rows.data));
        struct row_cursor cursor = row_cursor_of(check->schema, row);
        for (const struct leaf_pair *pair = check->pairs; pair < check->pairs + check->count;
             pair++)
            if (!pair_agrees(pair, &cursor))
                return fail(FARO_E_CORRUPT,
                            "column %s: its pages are damaged: its fields differ in their elements",
                            row_schema_path(check->schema, pair->ancestor).text);
    }
    return FARO_OK;
}
