#include "ops/sort/sort.h"

#include <stdlib.h>

#include "ops/phases.h"
#include "ops/sort/check.h"
#include "ops/sort/merge_inputs.h"
#include "ops/sort/top.h"

/* For a plan, when no record has been looked at. */
#define USUAL_RECORD_BYTES 100

/* GNU sort's keys and ordering letters mean what they do there, under a header too. */
static faro_status open_key(struct sort *sort, uint64_t salt)
{
    const struct format *format = &sort->input->format;
    bool is_gnu = sort->raw || sort->key_count || (sort->flags & ~KEY_REVERSE);
    key_spec_close(sort->key);
    sort->key = NULL;
    if (sort->by || !is_gnu) {
        struct key_options options = {.by = sort->by,
                                      .header = sort->input->header,
                                      .input_is_empty = sort->input->is_empty,
                                      .flags = sort->flags,
                                      .salt = salt,
                                      .rules = sort->input->rules};
        return key_spec_open(format, &options, &sort->key);
    }
    if (!format_is_text(format))
        return fail(FARO_E_ARGUMENT,
                    format->kind == FORMAT_TYPED
                        ? "{key} and GNU's orderings are for text; use {by COLUMN}"
                        : "{key} and GNU's orderings are for text; use {by OFFSET+LENGTH}");
    bool by_commas = sort->separator == GNU_BLANKS && format->kind == FORMAT_CSV;
    struct gnu_options options = {
        .keys = sort->keys,
        .key_count = sort->key_count,
        .flags = sort->flags,
        .separator = by_commas ? format->separator : sort->separator,
        .stable = sort->stable || sort->unique,
        .salt = salt,
        .rules = sort->input->rules,
        .header = sort->input->header,
    };
    return key_spec_open_gnu(format, &options, &sort->key);
}

/* A merge of the inputs joins records, which shards must count and measure one by one. */
static bool merges_inputs(const struct operation *operation)
{
    const struct sort *sort = operation->state;
    return sort->merge && !sort->input->is_filtered && !sink_has_shards(&operation->output);
}

static void plan_limit(struct operation *operation, bool merges)
{
    struct plan *plan = &operation->plan;
    const struct input *input = operation->inputs[0];
    uint64_t record_bytes = input->first.size ?: USUAL_RECORD_BYTES;
    plan->writes_every_record = false;
    operation->output.expected_bytes = 0;
    if (merges || !top_fits(operation->job, operation->output.limit, record_bytes))
        return;
    notes_set(&plan->notes, "strategy", "keep the first records so far, and drop the others");
    notes_set(&plan->notes, "shuffle", "no");
    plan->held_bytes = MIN(plan->held_bytes, operation->output.limit * record_bytes);
}

static faro_status plan_sort(struct operation *operation)
{
    struct sort *sort = operation->state;
    struct plan *plan = &operation->plan;
    sort->input = operation->inputs[0];
    sort->raw &= sort->input->format.kind != FORMAT_TYPED;
    bool streams = sort->check || (merges_inputs(operation) && sort_merge_streams(sort->input));
    notes_set(&plan->notes, "strategy", "%s",
              sort->check ? "compare each record with the one before"
              : streams   ? "merge the inputs as they are read"
                          : "sort batches into runs, then merge them by key range");
    notes_set(&plan->notes, "shuffle", "%s", streams ? "no" : "yes");
    notes_set(&plan->notes, "format", "%s", input_format_name(sort->input).text);
    plan->held_bytes = streams ? 0 : plan->input_bytes;
    plan->writes_every_record = !sort->unique && !sort->check;
    plan->writes_nothing = sort->check;
    if (operation->output.limited)
        plan_limit(operation, merges_inputs(operation));
    TRY(open_key(sort, operation->seed));
    operation->output.order = sort->key;
    /* If ties are broken by the whole line, no column can be dropped before the sort. */
    plan->early_conversion = sort->merge                          ? EARLY_NONE
                             : key_spec_order(sort->key).by_value ? EARLY_CHECK
                                                                  : EARLY_SELECT;
    return FARO_OK;
}

static faro_status run_sort(struct operation *operation)
{
    struct sort *sort = operation->state;
    TRY(open_key(sort, operation->seed)); /* a resumed job has its first seed back by now */
    if (sort->check)
        return sort_check(sort);
    /* A merge would read what it has just written. A sort has read all before it writes. */
    if (merges_inputs(operation) && !operation->sink->extends_input)
        return sort_merge_inputs(sort, operation->sink);

    struct runs runs = {
        .job = operation->job, .order = key_spec_order(sort->key), .fold.enabled = sort->unique};
    struct read_phase reading = {
        .name = "read",
        .input = sort->input,
        .runs = &runs,
        .batches = {.key = sort_encoded_key(sort), .extra_bytes = KEY_SORT_BYTES},
        .conversion = operation->conversion};
    faro_status status = operation->output.limited
                             ? top_read(&reading, operation->output.limit, operation->checkpoints)
                             : read_phase_run(&reading, operation->checkpoints);
    operation->sink->total_records = input_records(sort->input);
    status =
        status ?: merge_phase_run(&(struct merge_phase){.runs = &runs, .sink = operation->sink});
    runs_free(&runs);
    return status;
}

static void close_sort(struct operation *operation)
{
    struct sort *sort = operation->state;
    key_spec_close(sort->key);
    free(sort->keys);
}

const struct operator_methods sort_operator = {plan_sort, run_sort, close_sort};
