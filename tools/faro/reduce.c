/* faro reduce: one row for each key, with its aggregates. */
#include "jobs/reduce/reduce.h"
#include "command.h"
#include "jobs/output_name.h"

/* The row's `low` is the function. */
static faro_status option_aggregate(const struct option_spec *option, void *field, const char *text)
{
    struct reduce_options *reduce = field;
    if (reduce->request_count == COUNT_OF(reduce->requests))
        return fail(FARO_E_ARGUMENT, "there may be %zu aggregates at most", reduce->request_count);
    reduce->requests[reduce->request_count++] = (struct request){option->low, text};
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
     offsetof(struct reduce_options, sorted)},
    {"output", 'o', "FILE", "write to FILE, which appears whole or not at all", option_text,
     offsetof(struct reduce_options, output_path)},
    {0},
};

static void explain_plan(const struct invocation *invocation, const struct reduce *reduce)
{
    const struct input *input = reduce->input;
    bool is_total = reduce->query.grouping == GROUPING_TOTAL;

    explain("format", "%s", format_name(&input->format).text);
    explain("shuffle", "%s", reduce->shuffle);
    if (is_total)
        explain("strategy", "one running total for each worker");
    else if (reduce->in_place)
        explain("strategy", "reduce %u partitions in place; only one that outgrows memory spills",
                input->dataset->partitions);
    else
        explain("strategy", "combine in a table for each worker, then merge by key; the spills "
                            "below are for keys that never repeat");
    explain_resources(invocation, input->size_bytes,
                      is_total || reduce->in_place ? 0 : input->size_bytes);
}

static faro_status run(struct invocation *invocation)
{
    struct reduce_options *settings = invocation->settings;
    struct reduce reduce;

    TRY(output_check_name(settings->output_path));
    settings->operands = invocation->operands.items;
    settings->operand_count = invocation->operands.count;
    settings->input = invocation->records;
    settings->sync = invocation->resources.fsync;
    faro_status status = reduce_open(&reduce, invocation->engine, settings);
    if (!status && invocation->resources.explain)
        explain_plan(invocation, &reduce);
    else if (!status)
        status = reduce_run(&reduce);
    reduce_close(&reduce);
    return status;
}

const struct command reduce_command = {
    .name = "reduce",
    .summary = "count, sum and deduplicate by key",
    .usage = "[OPTION]... [FILE]...",
    .description =
        "Print one row for each key: its columns, then the aggregates in the order given.\n"
        "With no aggregate, print the distinct keys; with aggregates and no --by, one\n"
        "total. Empty cells are skipped. Rows have the input's format, and come in no\n"
        "set order without --sorted. A dataset that is partitioned on the key is reduced\n"
        "in place.\n",
    .examples = "  faro reduce --by 1 --count words.txt\n"
                "  faro reduce --by status --count --sum amount --sorted orders.csv\n"
                "  faro reduce --by user.id --min time:s --mean ms events.jsonl.zst\n"
                "  faro reduce -o distinct.txt urls.txt\n",
    .options = options,
    .settings_bytes = sizeof(struct reduce_options),
    .reads_records = true,
    .explains = true,
    .run = run,
};
