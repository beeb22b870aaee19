#include "jobs/request.h"
#include "ops/reduce/reduce.h"

struct reduce_request {
    struct job_request request;
    struct reduce reduce;
    const char *column_lists[QUERY_COLUMNS_MAX];
    /* The columns of the quantiles, without their fractions. */
    char quantile_columns[8 * KIB];
    size_t quantile_bytes;
};

static faro_status add_request(struct reduce_request *own, struct aggregate_request aggregate)
{
    struct query_request *request = &own->reduce.request;
    if (request->count == COUNT_OF(request->aggregates))
        return fail(FARO_E_ARGUMENT, "there may be %zu aggregates at most", request->count);
    request->aggregates[request->count++] = aggregate;
    return FARO_OK;
}

/* The row's `low` is the function. */
static faro_status option_aggregate(const struct option_spec *option, void *field, const char *text)
{
    return add_request(field, (struct aggregate_request){option->low, text});
}

/* COL=FRACTION,... */
static faro_status option_quantile(const struct option_spec *option, void *field, const char *text)
{
    struct reduce_request *own = field;
    char *columns = own->quantile_columns + own->quantile_bytes;
    const char *at = strrchr(text, '=');
    if (!at || at == text)
        return fail(FARO_E_ARGUMENT, "give a column and a fraction, as in {quantile amount=0.9}");
    if ((size_t)(at - text) >= sizeof own->quantile_columns - own->quantile_bytes)
        return fail(FARO_E_LIMIT, "its columns' names may take %zu bytes together; use numbers",
                    sizeof own->quantile_columns);
    memcpy(columns, text, at - text);
    own->quantile_bytes += at - text + 1;
    while (*at++) {
        struct aggregate_request aggregate = {FUNCTION_QUANTILE, columns};
        struct bytes fraction = {(const uint8_t *)at, strcspn(at, ",")};
        if (!fraction_parse(fraction, &aggregate.fraction))
            return fail(FARO_E_ARGUMENT,
                        "%s is not a fraction from 0 to 1 with up to %d decimals; the 90th "
                        "percentile is 0.9",
                        quoted_text(fraction).text, FRACTION_DECIMALS_MAX);
        TRY(add_request(own, aggregate));
        at += fraction.size;
    }
    return FARO_OK;
}

static const struct option_spec options[] = {
    {"count", 0, NULL, "count the records", option_aggregate, 0, FUNCTION_COUNT},
    {"count-distinct", 0, "COL", "count the distinct values in a column, exactly", option_aggregate,
     0, FUNCTION_COUNT_DISTINCT},
    {"sum", 0, "COL", "add up a column, exactly", option_aggregate, 0, FUNCTION_SUM},
    {"min", 0, "COL", "the minimum of a column, as numbers; COL:s compares text, and COL:t times",
     option_aggregate, 0, FUNCTION_MIN},
    {"max", 0, "COL", "the maximum of a column, as numbers; COL:s compares text, and COL:t times",
     option_aggregate, 0, FUNCTION_MAX},
    {"mean", 0, "COL", "the average of a column, to 16 digits or more", option_aggregate, 0,
     FUNCTION_MEAN},
    {"median", 0, "COL", "the exact median of a column", option_aggregate, 0, FUNCTION_MEDIAN},
    {"quantile", 0, "COL=F", "the quantile F of a column, from 0 to 1, as in ms=0.9,0.99",
     option_quantile},
    {"stddev", 0, "COL", "the sample standard deviation of a column", option_aggregate, 0,
     FUNCTION_STDDEV},
    {"first", 0, "COL", "a column's first non-empty value, in input order", option_aggregate, 0,
     FUNCTION_FIRST},
    {"last", 0, "COL", "a column's last non-empty value, in input order", option_aggregate, 0,
     FUNCTION_LAST},
    {"sorted", 0, NULL, "print the rows in the order of their keys", option_flag,
     offsetof(struct reduce_request, reduce.request.sorted)},
    {"output", 'o', "FILE", "write to FILE, which appears whole or not at all", option_output_file,
     REQUEST(operation.output.paths), .incidental = true},
    {0},
};

static faro_status configure(struct job_request *request)
{
    struct reduce_request *own = (struct reduce_request *)request;
    struct input_options *reading = request->reading;
    struct query_request *query = &own->reduce.request;
    query->by = reading->by;
    reading->reads_only_columns = query->by || query->count;
    reading->columns = own->column_lists;
    for (size_t i = 0; i < query->count; i++)
        own->column_lists[reading->column_count++] = query->aggregates[i].columns;
    return FARO_OK;
}

const struct job_type reduce_job = {
    .name = "reduce",
    JOB_REQUEST(struct reduce_request, reduce),
    .options = options,
    .methods = &reduce_operator,
    .configure = configure,
    .makes_rows = true,
};
