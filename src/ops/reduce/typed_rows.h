/* The result of a query on typed rows (format/row.h): its schema, and a group as one row of it. */
#ifndef OPS_REDUCE_TYPED_ROWS_H
#define OPS_REDUCE_TYPED_ROWS_H

#include "format/row.h"
#include "ops/reduce/query.h"
#include "sink/sink_writer.h"

/* Sets the query's `schema`, `nodes` and the schema of its `row_format`. */
faro_status typed_rows_describe(struct query *query);

/* The leaf of a row's column, or NULL if that is a struct, a list or a map. */
static inline const struct row_leaf *typed_leaf(const struct query *query, size_t place)
{
    const struct row_schema *schema = query->row_format.schema;
    const struct row_node *node = &schema->nodes[query->nodes[place]];
    return node_is_plain(node) ? &schema->leaves[node->first_leaf] : NULL;
}

static inline size_t typed_cell_bound(const struct query *query, size_t place,
                                      const struct field *field)
{
    const struct row_leaf *leaf = typed_leaf(query, place);
    return leaf ? cell_bound(leaf, field->raw.size) : field->raw.size;
}

/* Writes a field of the input as the row's column at `place`, and returns the end. */
static inline uint8_t *typed_cell_put(const struct query *query, size_t place,
                                      const struct field *field, uint8_t *out)
{
    const struct row_leaf *leaf = typed_leaf(query, place);
    if (!leaf)
        return mempcpy(out, field->raw.data, field->raw.size);
    struct leaf_value value = {field->raw, .definition = leaf->max_definition};
    return cell_put(leaf, field_is_null(field) ? (struct leaf_value){0} : value, out);
}

faro_status typed_rows_write(const struct query *query, struct bytes key, void *state,
                             struct sink_writer *writer);

#endif
