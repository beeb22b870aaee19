#include "jobs/request.h"
#include "ops/reduce/reduce.h"

struct reduce_request {
    struct job_request request;
    struct reduce reduce;
    const char *column_lists[QUERY_COLUMNS_MAX];
};

/* The row's `low` is the function. */
static faro_status option_aggregate(const struct option_spec *option, void *field, const char *text)
{
    struct reduce *reduce = &((struct reduce_request *)field)->reduce;
    if (reduce->request_count == COUNT_OF(reduce->requests))
        return fail(FARO_E_ARGUMENT, "there may be %zu aggregates at most", reduce->request_count);
    reduce->requests[reduce->request_count++] = (struct aggregate_request){option->low, text};
    return FARO_OK;
}

static const struct option_spec options[] = {
    {"count", 0, NULL, "count the records", option_aggregate, 0, FUNCTION_COUNT},
    {"sum", 0, "COL", "add up a column, exactly", option_aggregate, 0, FUNCTION_SUM},
    {"min", 0, "COL", "the least number in a column, or with COL:s the least text",
     option_aggregate, 0, FUNCTION_MIN},
    {"max", 0, "COL", "the greatest number in a column, or with COL:s the greatest text",
     option_aggregate, 0, FUNCTION_MAX},
    {"mean", 0, "COL", "the average of a column, to 16 digits or more", option_aggregate, 0,
     FUNCTION_MEAN},
    {"sorted", 0, NULL, "print the rows in the order of their keys", option_flag,
     offsetof(struct reduce_request, reduce.sorted)},
    {"output", 'o', "FILE", "write to FILE, which appears whole or not at all", option_output_file,
     REQUEST(operation.output.paths), .incidental = true},
    {0},
};

static faro_status configure(struct job_request *request)
{
    struct reduce_request *own = (struct reduce_request *)request;
    struct input_options *reading = request->reading;
    own->reduce.by = reading->by;
    reading->reads_only_columns = true;
    reading->columns = own->column_lists;
    for (size_t i = 0; i < own->reduce.request_count; i++)
        own->column_lists[reading->column_count++] = own->reduce.requests[i].columns;
    return FARO_OK;
}

const struct job_type reduce_job = {"reduce",
                                    sizeof(struct reduce_request),
                                    offsetof(struct reduce_request, reduce),
                                    options,
                                    &reduce_operator,
                                    configure,
                                    .resumes = false,
                                    .makes_rows = true};
