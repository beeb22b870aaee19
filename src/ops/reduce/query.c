/* Binds a reduce job's key and aggregates to its input, and names the columns of its rows. */
#include "ops/reduce/query.h"

#include <stdio.h>
#include <stdlib.h>

#include "ops/reduce/sum.h"

static const char *function_name(enum function function)
{
    static const char *const names[] = {
        [FUNCTION_COUNT] = "count",  [FUNCTION_SUM] = "sum",    [FUNCTION_MEAN] = "mean",
        [FUNCTION_MIN] = "min",      [FUNCTION_MAX] = "max",    [FUNCTION_MIN_TEXT] = "min",
        [FUNCTION_MAX_TEXT] = "max", [FUNCTION_SPELLING] = "by"};
    return names[function];
}

struct short_text function_option(enum function function)
{
    char name[16];
    snprintf(name, sizeof name, "{%s}", function_name(function));
    return short_text_of(name);
}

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

/* After add_name(), which checks the limit. */
static void add_aggregate(struct query *query, enum function function, size_t column)
{
    size_t offset = function == FUNCTION_COUNT ? 0 : query->state_bytes;
    if (function >= FUNCTION_MIN_TEXT)
        query->state_bytes += sizeof(struct text);
    else if (function >= FUNCTION_MIN)
        query->state_bytes += sizeof(struct number);
    else if (function >= FUNCTION_SUM)
        query->state_bytes += sizeof(struct sum);
    query->aggregates[query->aggregate_count++] = (struct aggregate){function, column, offset};
}

static faro_status bind_key(struct query *query, const char *by)
{
    const struct input *input = query->input;
    TRY(columns_add(&query->columns, by, input->header));
    query->key_columns = query->columns.count;

    bool spelled = input->format.kind == FORMAT_JSONL || input->format.null_bytes ||
                   key_spec_has_rules(input->key);
    for (size_t i = 0; i < query->key_columns; i++)
        spelled |= *query->columns.at[i].flags;
    query->grouping = spelled ? GROUPING_SPELLED : GROUPING_DECODED;
    for (size_t i = 0; i < query->key_columns; i++) {
        TRY(add_name(query, "", query->columns.at[i].name));
        if (spelled)
            add_aggregate(query, FUNCTION_SPELLING, i);
    }
    return FARO_OK;
}

static faro_status apply_flags(const char *flags, enum function *function)
{
    bool is_extreme = *function == FUNCTION_MIN || *function == FUNCTION_MAX;
    if (is_extreme && strcmp(flags, "s") == 0)
        *function = *function == FUNCTION_MIN ? FUNCTION_MIN_TEXT : FUNCTION_MAX_TEXT;
    else if (*flags && strcmp(flags, "n") != 0)
        return fail(FARO_E_ARGUMENT, "':%s' has no meaning here; %s", flags,
                    is_extreme ? "a column is numeric, or text with :s" : "leave it out");
    return FARO_OK;
}

static faro_status bind_request(struct query *query, const struct aggregate_request *request)
{
    const char *prefix = function_name(request->function);
    if (!request->columns) {
        TRY(add_name(query, prefix, ""));
        add_aggregate(query, FUNCTION_COUNT, 0);
        return FARO_OK;
    }
    size_t first = query->columns.count;
    TRY(columns_add(&query->columns, request->columns, query->input->header));
    for (size_t i = first; i < query->columns.count; i++) {
        enum function function = request->function;
        TRY(apply_flags(query->columns.at[i].flags, &function));
        TRY(add_name(query, prefix, query->columns.at[i].name));
        add_aggregate(query, function, i);
    }
    return FARO_OK;
}

faro_status query_open(struct query *query, const struct input *input, const char *by,
                       const struct aggregate_request *requests, size_t request_count)
{
    *query = (struct query){.input = input,
                            .row_format = input->format,
                            .grouping = request_count ? GROUPING_TOTAL : GROUPING_RECORD,
                            .columns.format = input->format};
    query->columns.input_is_empty = !input->first.size && !input->header.size;
    if (!format_is_text(&input->format) && request_count)
        query->row_format = format_of_kind(FORMAT_LINES);
    for (size_t i = 0; i < request_count; i++)
        query->counts |= requests[i].function == FUNCTION_COUNT;
    query->state_bytes = query->counts ? sizeof(uint64_t) : 0;

    if (query->grouping == GROUPING_RECORD && !by && key_spec_has_rules(input->key))
        return fail(FARO_E_ARGUMENT, "{locale} orders a key's columns; name them with {by}");
    if (by)
        TRY(bind_key(query, by));
    for (size_t i = 0; i < request_count; i++)
        TRY_AT(bind_request(query, &requests[i]), "%s: %s", input->name,
               function_option(requests[i].function).text);
    query->keys_suffice =
        query->grouping != GROUPING_SPELLED && query->columns.count == query->key_columns;
    return FARO_OK;
}

void query_close(struct query *query)
{
    columns_free(&query->columns);
    for (size_t i = 0; i < query->name_count; i++)
        free(query->names[i]);
}
