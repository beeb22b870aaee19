#include "ops/reduce/typed_rows.h"

#include "ops/reduce/aggregates.h"

#define SUM_BYTES sizeof(wide_t)

/* A column that holds values of the input's. */
static faro_status add_copy(struct query *query, size_t place, size_t column, bool may_lack_value)
{
    const struct format *format = &query->input->format;
    const struct row_node *node = query_input_node(query, column);
    struct row_node model = *node;
    model.name = query->names[place];
    if (node_is_plain(node)) {
        bool optional = may_lack_value || node->max_definition || format->null_bytes;
        model.repetition = optional ? NODE_OPTIONAL : NODE_REQUIRED;
    } else if (node->depth > 1 || (may_lack_value && node->repetition == NODE_REQUIRED)) {
        /* The levels of all its values would change. */
        return fail(FARO_E_ARGUMENT,
                    "%s: %s is a struct, list or map that %s, so reduce cannot print it; name the "
                    "fields in it",
                    query->input->name,
                    row_schema_path(format->schema, query->columns.at[column].index).text,
                    node->depth > 1 ? "lies within another" : "may not be null");
    }
    return row_schema_add_column(&query->schema, format->schema, query->columns.at[column].index,
                                 &model);
}

static faro_status add_result(struct query *query, const struct aggregate *aggregate)
{
    struct row_node leaf = {query->names[aggregate->place], NODE_OPTIONAL, NODE_LEAF,
                            .type.kind = SCALAR_FLOAT, .width = sizeof(double)};
    if (aggregate->item == ITEM_TEXT)
        return add_copy(query, aggregate->place, aggregate->column, true);
    if (aggregate->item == ITEM_COUNT || aggregate->item == ITEM_DISTINCT) {
        leaf.repetition = NODE_REQUIRED;
        leaf.type.kind = SCALAR_INT;
    } else if (aggregate->function == FUNCTION_SUM && !aggregate->of_floats) {
        int8_t scale = query_input_node(query, aggregate->column)->type.scale;
        leaf.type = (struct scalar_type){SCALAR_DECIMAL_BE, CLAMP(scale, 0, SUM_DIGITS)};
        leaf.width = SUM_BYTES;
        leaf.precision = NUMBER_DIGITS;
    }
    return row_schema_add_leaf(&query->schema, &leaf);
}

faro_status typed_rows_describe(struct query *query)
{
    if (!query->name_count)
        return FARO_OK; /* rows are the input's records */
    for (size_t i = 0; i < query->key_columns; i++)
        TRY(add_copy(query, i, i, false));
    for (size_t i = 0; i < query->aggregate_count; i++)
        if (query->aggregates[i].function != FUNCTION_SPELLING)
            TRY(add_result(query, &query->aggregates[i]));
    size_t place = 0;
    FOR_EACH_CHILD (child, &query->schema, ROW_ROOT)
        query->nodes[place++] = child;
    query->row_format.schema = &query->schema;
    return FARO_OK;
}

static uint8_t *put_null(const struct query *query, const struct aggregate *aggregate, uint8_t *out)
{
    const struct row_node *node = &query->schema.nodes[query->nodes[aggregate->place]];
    for (uint32_t i = 0; i < node->leaf_count; i++)
        out = cell_put(&query->schema.leaves[node->first_leaf + i], (struct leaf_value){0}, out);
    return out;
}

static uint8_t *put_double(uint8_t *out, double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    *out = 1;
    store_le64(out + 1, bits);
    return out + 1 + sizeof bits;
}

static faro_status put_sum(const struct query *query, const struct aggregate *aggregate,
                           const struct sum *sum, uint8_t **out)
{
    signed_wide_t integer;
    if (!sum_to_integer(sum, typed_leaf(query, aggregate->place)->type.scale, &integer))
        return fail(FARO_E_LIMIT,
                    "{sum}: a total of column %s has over %d digits, which is the limit of its "
                    "type; ask for {mean} and {count} instead",
                    quoted_text(bytes_of_string(query->columns.at[aggregate->column].name)).text,
                    NUMBER_DIGITS);
    **out = 1;
    store_be64(*out + 1, (wide_t)integer >> 64);
    store_be64(*out + 1 + sizeof(uint64_t), integer);
    *out += 1 + SUM_BYTES;
    return FARO_OK;
}

static double double_of(const struct aggregate *aggregate, const void *item)
{
    const struct float_sum *floats = item;
    if (aggregate->item == ITEM_QUANTILE)
        return aggregate->of_floats ? quantile_of_floats(item) : quantile_of_numbers(item);
    if (aggregate->function == FUNCTION_STDDEV)
        return aggregate->of_floats ? float_sum_deviation(item) : (double)moments_deviation(item);
    if (!aggregate->of_floats)
        return sum_divide(item, ((const struct sum *)item)->terms);
    return float_sum_divide(floats, aggregate->function == FUNCTION_MEAN ? floats->terms : 1);
}

static faro_status put_aggregate(const struct query *query, const struct aggregate *aggregate,
                                 const void *item, uint8_t **out)
{
    if (aggregate->function != FUNCTION_SPELLING && !item_has_result(aggregate, item)) {
        *out = put_null(query, aggregate, *out);
    } else if (aggregate->item == ITEM_TEXT) {
        struct bytes cells = text_shown(aggregate, item);
        *out = mempcpy(*out, cells.data, cells.size);
    } else if (aggregate->item == ITEM_COUNT || aggregate->item == ITEM_DISTINCT) {
        store_le64(*out, *(const uint64_t *)item);
        *out += sizeof(uint64_t);
    } else if (aggregate->function == FUNCTION_SUM && !aggregate->of_floats) {
        return put_sum(query, aggregate, item, out);
    } else {
        *out = put_double(*out, double_of(aggregate, item));
    }
    return FARO_OK;
}

/* Cells of fixed size, and nulls. */
static size_t frame_bytes(const struct row_schema *schema)
{
    size_t bytes = ROW_SIZE_BYTES;
    for (uint32_t i = 0; i < schema->leaf_count; i++)
        bytes += cell_bound(&schema->leaves[i], 0);
    return bytes;
}

faro_status typed_rows_write(const struct query *query, struct bytes key, void *state,
                             struct sink_writer *writer)
{
    const struct aggregate *first = query->aggregates, *end = first + query->aggregate_count;
    size_t key_size = query->grouping == GROUPING_CELLS ? key.size : 0;
    size_t room = frame_bytes(&query->schema) + key_size;
    uint8_t *start;

    for (const struct aggregate *aggregate = first; aggregate < end; aggregate++)
        if (aggregate->item == ITEM_TEXT)
            room += text_shown(aggregate, state_item(state, aggregate)).size;
    TRY(sink_room(writer, room, &start));
    uint8_t *out = start + ROW_SIZE_BYTES;
    if (key_size)
        out = mempcpy(out, key.data, key_size);
    for (const struct aggregate *aggregate = first; aggregate < end; aggregate++)
        TRY(put_aggregate(query, aggregate, state_item(state, aggregate), &out));
    store_be32(start, out - start - ROW_SIZE_BYTES);
    sink_advance(writer, out - start);
    return FARO_OK;
}
