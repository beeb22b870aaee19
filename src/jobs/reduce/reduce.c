/* Plans a reduce job and runs its phases. */
#include "jobs/reduce/reduce.h"

#include <inttypes.h>

#include "jobs/reduce/in_place.h"
#include "record/ascii.h"

static faro_status open_input(struct reduce *reduce, struct faro_engine *engine)
{
    const struct reduce_options *options = reduce->options;
    struct input_options input = options->input;

    input.output = options->output_path;
    input.columns = reduce->column_lists;
    for (size_t i = 0; i < options->request_count; i++)
        if (options->requests[i].columns)
            reduce->column_lists[input.column_count++] = options->requests[i].columns;
    reduce->input_options = input;
    return input_open(engine, options->operands, options->operand_count, &reduce->input_options,
                      &reduce->input);
}

/* Why a key's records might lie in several partitions, or NULL if they cannot. */
static const char *reason_to_shuffle(const struct reduce *reduce)
{
    const struct input *input = reduce->input;
    if (!input->dataset)
        return "yes: the input is not one dataset that is partitioned on the key";
    const struct schema *schema = &input->dataset->manifest.schema;
    if (!format_equal(&schema->format, &input->format))
        return "yes: the dataset was partitioned in another format";
    if (schema->partitioning.partitioner == PARTITIONER_CUSTOM ||
        schema->partitioning.partitioner == PARTITIONER_ROUND_ROBIN ||
        !partitioning_has_key(&schema->partitioning, input->key))
        return "yes: the dataset is not partitioned on the key";
    if (reduce->options->sorted)
        return "yes: --sorted merges the keys of all partitions";
    return NULL;
}

faro_status reduce_open(struct reduce *reduce, struct faro_engine *engine,
                        const struct reduce_options *options)
{
    *reduce = (struct reduce){.options = options};
    TRY(open_input(reduce, engine));
    TRY(query_open(&reduce->query, reduce->input, options->input.by, options->requests,
                   options->request_count));
    if (reduce->query.grouping == GROUPING_TOTAL) {
        reduce->shuffle = "no: a total has no key";
        return FARO_OK;
    }
    reduce->shuffle = reason_to_shuffle(reduce);
    reduce->in_place = !reduce->shuffle;
    if (reduce->in_place)
        reduce->shuffle = "no: the dataset is already partitioned on the key";
    return FARO_OK;
}

void reduce_close(struct reduce *reduce)
{
    query_close(&reduce->query);
    input_close(reduce->input);
}

/* JSON has no header to check a name against, so a misspelled one shows only at the end. */
static faro_status check_columns_met(const struct passes *passes)
{
    const struct query *query = passes->query;
    TRY(input_finish(query->input));
    if (query->keys_suffice || !passes->engine->stats.records_in)
        return FARO_OK;
    for (size_t i = 0; i < query->columns.count; i++)
        if (!(passes->columns_met >> i & 1))
            return input_refuse_member(query->input, query->columns.at[i].name);
    return FARO_OK;
}

static faro_status run_whole(struct passes *passes, struct input *input, struct runs *runs)
{
    TRY(pass_combine(passes, input, runs));
    TRY(check_columns_met(passes));
    TRY(rows_write_top(passes->query, passes->output));
    return pass_merge(passes, runs);
}

static faro_status run_in_place(struct passes *passes)
{
    TRY(rows_write_top(passes->query, passes->output));
    TRY(reduce_in_place(passes));
    return check_columns_met(passes);
}

faro_status reduce_run(struct reduce *reduce)
{
    const struct reduce_options *options = reduce->options;
    struct input *input = reduce->input;
    struct stats *stats = &input->engine->stats;
    struct output_options output = {
        .path = options->output_path, .sync = options->sync, .inputs = {input}};
    struct passes passes = {
        .engine = input->engine, .query = &reduce->query, .sorted = options->sorted};
    struct runs runs = pass_runs(&passes);

    TRY(output_open(input->engine, &output, &passes.output));
    stats_note(stats, "shuffle", "%s", reduce->shuffle);
    stats_phase(stats, "combine", input->stored_bytes);
    faro_status status =
        reduce->in_place ? run_in_place(&passes) : run_whole(&passes, input, &runs);
    stats_note(stats, "combiner",
               "passed on %" PRIu64 " partial aggregates, %" PRIu64 " of them around the tables",
               passes.passed_on, passes.bypassed);
    if (!status)
        status = output_commit(passes.output);
    runs_free(&runs);
    output_close(passes.output);
    return status;
}
