/* Gives the records of an input, or of some partitions of a dataset, in their order. */
#include "jobs/request.h"
#include "ops/cat/cat.h"

struct cat_request {
    struct job_request request;
    struct cat cat;
    struct number_range partitions;
};

static const struct option_spec options[] = {
    {"partitions", 0, "N[-M]",
     "one partition or an inclusive range, numbered from 0 (default: all)", option_range,
     offsetof(struct cat_request, partitions)},
    {"output", 'o', "FILE", "the file to write", option_output_file,
     REQUEST(operation.output.paths), .incidental = true},
    {0},
};

static faro_status configure(struct job_request *request)
{
    struct cat_request *own = (struct cat_request *)request;
    if (request->reading->by)
        return fail(FARO_E_ARGUMENT, "cat looks at no key; drop {by}");
    request->reading->sequential = true;
    request->reading->reads_only_columns = request->reading->select != NULL;
    return number_range_narrow(own->partitions, &own->cat.partition_begin, &own->cat.partition_end);
}

/* The command reads `raw` when it takes nothing but a dataset or Parquet. */
static faro_status check_input(struct job_request *request)
{
    const struct input *input = request->operation.inputs[0];
    if (!request->reading->raw || input->dataset || input->format.kind == FORMAT_TYPED)
        return FARO_OK;
    return fail(FARO_E_ARGUMENT,
                "%s is not a dataset or Parquet; name those, or the first -o directory of 'faro "
                "partition'",
                input->name);
}

const struct job_type cat_job = {
    .name = "cat",
    JOB_REQUEST(struct cat_request, cat),
    .options = options,
    .methods = &cat_operator,
    .configure = configure,
    .bind_inputs = check_input,
};
