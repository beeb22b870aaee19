#include "ops/reduce/query_binding.h"

#include <stdio.h>
#include <stdlib.h>

#include "ops/reduce/aggregates.h"
#include "ops/reduce/typed_rows.h"

static bool name_is_taken(const struct query *query, const char *name)
{
    for (size_t i = 0; i < query->name_count; i++)
        if (strcmp(query->names[i], name) == 0)
            return true;
    return false;
}

/* Names a row's next column `prefix`_`column`, with _2, _3 ... if need be. Either may be "". */
static faro_status add_name(struct query *query, const char *prefix, const char *column)
{
    if (query->name_count == QUERY_COLUMNS_MAX)
        return fail(FARO_E_ARGUMENT, "a row may have %d columns, key and aggregates together",
                    QUERY_COLUMNS_MAX);
    size_t capacity = strlen(prefix) + strlen(column) + sizeof "__99";
    char *name = malloc(capacity);
    if (!name)
        return fail_memory();
    int length = snprintf(name, capacity, "%s%s%s", prefix, *prefix && *column ? "_" : "", column);
    for (unsigned copy = 2; name_is_taken(query, name); copy++)
        snprintf(name + length, capacity - length, "_%u", copy);
    query->names[query->name_count++] = name;
    return FARO_OK;
}

/* For the row's column that was named last. */
static struct aggregate *add_aggregate(struct query *query, enum function function, size_t column)
{
    struct aggregate *aggregate = &query->aggregates[query->aggregate_count++];
    *aggregate = (struct aggregate){function, function_traits[function].item,
                                    function_traits[function].direction, .column = column,
                                    .place = MAX(query->name_count, 1) - 1};
    return aggregate;
}

/* Whether equal values have equal cells. A float has two zeroes, and a decimal may be padded. */
static bool is_canonical(const struct row_schema *schema, const struct row_node *node)
{
    for (uint32_t i = 0; i < node->leaf_count; i++) {
        const struct row_leaf *leaf = &schema->leaves[node->first_leaf + i];
        if (leaf->type.kind == SCALAR_FLOAT || leaf->type.kind == SCALAR_INT96 ||
            (leaf->type.kind == SCALAR_DECIMAL_BE && !leaf->width))
            return false;
    }
    return true;
}

static enum grouping grouping_by_columns(const struct query *query, bool sorted)
{
    const struct format *format = &query->input->format;
    bool typed = query_is_typed(query);
    if (format->kind == FORMAT_JSONL || format->null_bytes || (typed && sorted) ||
        key_spec_has_rules(query->input->key))
        return GROUPING_SPELLED;
    for (size_t i = 0; i < query->key_columns; i++)
        if (*query->columns.at[i].flags ||
            (typed && !is_canonical(format->schema, query_input_node(query, i))))
            return GROUPING_SPELLED;
    return typed ? GROUPING_CELLS : GROUPING_DECODED;
}

static faro_status bind_key(struct query *query, const struct query_request *request)
{
    TRY(columns_add(&query->columns, request->by, query->input->header));
    query->key_columns = query->columns.count;
    query->grouping = grouping_by_columns(query, request->sorted);
    for (size_t i = 0; i < query->key_columns; i++) {
        TRY(add_name(query, "", query->columns.at[i].name));
        if (query->grouping == GROUPING_SPELLED)
            add_aggregate(query, FUNCTION_SPELLING, i);
    }
    return FARO_OK;
}

static void bind_typed_record(struct query *query, bool sorted)
{
    const struct row_schema *schema = query->input->format.schema;
    if (!sorted && is_canonical(schema, &schema->nodes[ROW_ROOT]))
        query->grouping = GROUPING_CELLS;
    else
        add_aggregate(query, FUNCTION_SPELLING, 0);
}

/* `item` is the aggregate's COL[:FLAGS]. */
static faro_status bind_own_key(const struct query *query, struct aggregate *aggregate,
                                struct bytes item)
{
    const char *flags = query->columns.at[aggregate->column].flags;
    bool as_text = strcmp(flags, "s") == 0; /* which is how a key goes without a flag */
    char *by = strndup((const char *)item.data, item.size - (as_text ? strlen(":s") : 0));
    if (!by)
        return fail_memory();
    faro_status status = input_bind(query->input, by, &aggregate->key);
    free(by);
    aggregate->skips_na = strpbrk(flags, "nght");
    return status;
}

static faro_status refuse_flags(const char *flags, const char *advice)
{
    return fail(FARO_E_ARGUMENT, "':%s' has no meaning here; %s", flags, advice);
}

static faro_status bind_extreme(const struct query *query, struct aggregate *aggregate,
                                struct bytes item)
{
    const char *flags = query->columns.at[aggregate->column].flags;
    if (strlen(flags) > 1 || !strchr("nst", *flags))
        return refuse_flags(flags, "a column is numeric, text with :s, or a time with :t");
    if (*flags == 's' || *flags == 't' || query_is_typed(query))
        aggregate->item = ITEM_TEXT;
    if (*flags != 't' && !query_is_typed(query))
        return FARO_OK;
    aggregate->order = BY_KEY;
    return bind_own_key(query, aggregate, item);
}

static faro_status bind_numeric(const struct query *query, struct aggregate *aggregate)
{
    const struct column *column = &query->columns.at[aggregate->column];
    if (*column->flags && strcmp(column->flags, "n") != 0)
        return refuse_flags(column->flags, "leave it out");
    if (!query_is_typed(query))
        return FARO_OK;
    const struct row_node *node = query_input_node(query, aggregate->column);
    if (!node_is_plain(node) || !(scalar_is_number(node->type) || node->type.kind == SCALAR_BOOL))
        return fail(FARO_E_ARGUMENT,
                    "column %s does not hold numbers; name one of integers, decimals or floats",
                    quoted_text(bytes_of_string(column->name)).text);
    aggregate->of_floats = node->type.kind == SCALAR_FLOAT;
    if (aggregate->of_floats && aggregate->item != ITEM_QUANTILE)
        aggregate->item = ITEM_FLOAT_SUM;
    return FARO_OK;
}

static faro_status bind_column(const struct query *query, struct aggregate *aggregate,
                               struct bytes item)
{
    const char *flags = query->columns.at[aggregate->column].flags;
    switch (aggregate->function) {
    case FUNCTION_COUNT_DISTINCT:
        return bind_own_key(query, aggregate, item);
    case FUNCTION_FIRST:
    case FUNCTION_LAST:
        aggregate->order = BY_POSITION;
        return *flags ? refuse_flags(flags, "leave it out") : FARO_OK;
    case FUNCTION_MIN:
    case FUNCTION_MAX:
        return bind_extreme(query, aggregate, item);
    default:
        return bind_numeric(query, aggregate);
    }
}

/* A quantile is headed as a percentile: p99.9. */
static struct short_text heading_of(const struct aggregate_request *request)
{
    char heading[NUMBER_TEXT_BYTES] = "";
    char *end = stpcpy(heading, function_traits[request->function].heading);
    struct fraction fraction = request->fraction;
    if (request->function == FUNCTION_QUANTILE) {
        struct number percent = {fraction.numerator, 2 - (int)fraction.decimals, .present = true};
        number_trim(&percent);
        *number_print((uint8_t *)end, &percent) = '\0';
    }
    return short_text_of(heading);
}

static faro_status bind_request(struct query *query, const struct aggregate_request *request)
{
    struct short_text heading = heading_of(request);
    const char *list = request->columns;
    if (!list) {
        TRY(add_name(query, heading.text, ""));
        add_aggregate(query, FUNCTION_COUNT, 0);
        return FARO_OK;
    }
    size_t first = query->columns.count;
    TRY(columns_add(&query->columns, list, query->input->header));
    for (size_t i = first; i < query->columns.count; i++) {
        TRY(add_name(query, heading.text, query->columns.at[i].name));
        struct aggregate *aggregate = add_aggregate(query, request->function, i);
        aggregate->fraction =
            request->function == FUNCTION_MEDIAN ? (struct fraction){5, 1} : request->fraction;
        TRY(bind_column(query, aggregate, columns_take_item(&list)));
    }
    return FARO_OK;
}

static bool have_one_column(const struct query *query, const struct aggregate *a,
                            const struct aggregate *b)
{
    const struct column *x = &query->columns.at[a->column], *y = &query->columns.at[b->column];
    if (query->input->format.kind != FORMAT_JSONL)
        return x->index == y->index && x->length == y->length;
    /* The name of a longer path could be that of a member with dots in it. */
    return query->columns.paths[a->column].count == query->columns.paths[b->column].count &&
           strcmp(x->name, y->name) == 0;
}

/* The quantiles of a column share a series. */
static unsigned find_series(struct query *query, const struct aggregate *aggregate)
{
    for (unsigned i = 1; aggregate->item == ITEM_QUANTILE && i <= query->series_count; i++)
        if (query->series[i]->item == ITEM_QUANTILE &&
            have_one_column(query, query->series[i], aggregate))
            return i;
    query->series[++query->series_count] = aggregate;
    return query->series_count;
}

static void lay_out_state(struct query *query)
{
    struct aggregate *first = query->aggregates, *end = first + query->aggregate_count;
    for (struct aggregate *aggregate = first; aggregate < end; aggregate++)
        query->counts |= aggregate->item == ITEM_COUNT;
    size_t bytes = query->counts ? sizeof(uint64_t) : 0;
    for (struct aggregate *aggregate = first; aggregate < end; aggregate++) {
        if (aggregate->item < ITEM_COUNT) {
            query->has_items = true;
            aggregate->offset = bytes;
            bytes += item_bytes(aggregate);
        }
    }
    query->state_bytes = bytes;
    for (struct aggregate *aggregate = first; aggregate < end; aggregate++) {
        if (aggregate->item > ITEM_COUNT) {
            aggregate->series = find_series(query, aggregate);
            aggregate->offset = bytes;
            bytes += item_bytes(aggregate);
        }
    }
}

faro_status query_open(struct query *query, const struct input *input,
                       const struct query_request *request)
{
    *query = (struct query){.input = input,
                            .row_format = input->format,
                            .grouping = request->count ? GROUPING_TOTAL : GROUPING_RECORD,
                            .columns.format = input->format};
    query->columns.input_is_empty = !input->first.size && !input->header.size;
    bool typed = query_is_typed(query);
    if (!format_is_text(&input->format) && !typed && request->count)
        query->row_format = format_of_kind(FORMAT_LINES);

    if (query->grouping == GROUPING_RECORD && !request->by && key_spec_has_rules(input->key))
        return fail(FARO_E_ARGUMENT, "{locale} orders a key's columns; name them with {by}");
    if (request->by)
        TRY(bind_key(query, request));
    else if (typed && !request->count)
        bind_typed_record(query, request->sorted);
    for (size_t i = 0; i < request->count; i++)
        TRY_AT(bind_request(query, &request->aggregates[i]), "%s: %s", input->name,
               function_option(request->aggregates[i].function).text);
    lay_out_state(query);
    query->keys_suffice =
        !query->has_items && !query->series_count && query->grouping != GROUPING_CELLS;
    return typed ? typed_rows_describe(query) : FARO_OK;
}

void query_close(struct query *query)
{
    columns_free(&query->columns);
    row_schema_free(&query->schema);
    for (size_t i = 0; i < query->aggregate_count; i++)
        key_spec_close(query->aggregates[i].key);
    for (size_t i = 0; i < query->name_count; i++)
        free(query->names[i]);
}
