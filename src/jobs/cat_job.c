/* Gives the records of an input, or of some partitions of a dataset, in their order. */
#include "jobs/print_rows.h"
#include "jobs/request.h"

struct cat {
    struct number_range partitions;
    struct input *part; /* those partitions, if they are given */
};

struct cat_request {
    struct job_request request;
    struct cat cat;
};

static const struct option_spec options[] = {
    {"partitions", 0, "N[-M]",
     "one partition or an inclusive range, numbered from 0 (default: all)", option_range,
     offsetof(struct cat_request, cat.partitions)},
    {"output", 'o', "FILE", "the file to write", option_output_file,
     REQUEST(operation.output.paths), .incidental = true},
    {0},
};

static faro_status configure(struct job_request *request)
{
    if (request->reading->by)
        return fail(FARO_E_ARGUMENT, "cat looks at no key; drop {by}");
    request->reading->sequential = true;
    return FARO_OK;
}

static faro_status plan_cat(struct operation *operation)
{
    struct cat *cat = operation->state;
    const struct input *whole = operation->inputs[0];
    operation->plan.early_conversion = EARLY_ALL;
    operation->plan.held_bytes = 0;
    if (!cat->partitions.given)
        return FARO_OK;
    if (!whole->dataset)
        return fail(FARO_E_ARGUMENT,
                    "only one dataset of faro's has partitions; drop {partitions}");
    if (cat->partitions.last >= UINT32_MAX)
        return fail(FARO_E_ARGUMENT, "no dataset has that many partitions");
    faro_range range = {cat->partitions.first, cat->partitions.last + 1, 0, whole->dataset->maps};
    operation->plan.writes_every_record = false;
    operation->output.expected_bytes = 0;
    TRY(input_open_partitions(whole, range.partition_begin, range.partition_end, &cat->part));
    return dataset_check_present(whole->dataset, range);
}

static faro_status run_cat(struct operation *operation)
{
    const struct cat *cat = operation->state;
    return send_rows(operation, cat->part ?: operation->inputs[0]);
}

static void close_cat(struct operation *operation)
{
    input_close(((struct cat *)operation->state)->part);
}

static const struct operator_methods cat_operator = {plan_cat, run_cat, close_cat};

const struct job_type cat_job = {
    "cat",    sizeof(struct cat_request), offsetof(struct cat_request, cat), options, &cat_operator,
    configure};
