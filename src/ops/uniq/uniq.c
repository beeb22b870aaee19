#include "ops/uniq/uniq.h"

#include "ops/phases.h"
#include "ops/uniq/candidates.h"
#include "ops/uniq/choose.h"

static faro_status plan_uniq(struct operation *operation)
{
    struct uniq *uniq = operation->state;
    struct plan *plan = &operation->plan;
    const struct input *input = uniq->input = operation->inputs[0];
    notes_set(&plan->notes, "strategy",
              "sort batches by key, compare them in a merge, and print them in input order; the "
              "spills below are for keys that never repeat");
    notes_set(&plan->notes, "shuffle", "yes");
    notes_set(&plan->notes, "format", "%s", input_format_name(input).text);
    plan->writes_every_record = false;
    plan->may_hold_far_less = !uniq->repeated;
    operation->output.expected_bytes = 0;

    struct key_options options = {.by = uniq->by,
                                  .header = input->header,
                                  .input_is_empty = input->is_empty,
                                  .flags = uniq->ignore_case ? KEY_FOLD : 0,
                                  .null_is_empty = true,
                                  .rules = input->rules};
    TRY(key_spec_open(&input->format, &options, &uniq->key));
    return uniq->sort_by ? input_bind(input, uniq->sort_by, &uniq->rank) : FARO_OK;
}

/* An earlier attempt may have merged its runs too, or had more memory for each. */
static bool are_batches(const struct runs *runs, const struct checkpoints *checkpoints)
{
    for (size_t i = 0; i < runs->count; i++)
        if (runs->list[i].merges)
            return false;
    return !runs->makes_long_runs && !(checkpoints && checkpoints->exist);
}

static faro_status write_by_marks(struct operation *operation, struct runs *runs,
                                  struct marks *marks)
{
    struct chosen chosen = {.marks = marks};
    notes_set(&operation->job->stats.notes, "order", "restored in each batch");
    TRY(choose_records(operation->state, runs, &chosen));
    operation->sink->total_records = chosen.count;
    return marked_runs_write(runs, marks, operation->sink);
}

static faro_status write_by_sorting(struct operation *operation, struct runs *runs)
{
    struct runs copies = {.job = operation->job};
    struct chosen chosen = {.copies = &copies};
    notes_set(&operation->job->stats.notes, "order", "restored by a second sort");
    faro_status status = choose_records(operation->state, runs, &chosen);
    operation->sink->total_records = chosen.count;
    status =
        status ?: merge_phase_run(&(struct merge_phase){.runs = &copies, .sink = operation->sink});
    runs_free(&copies);
    return status;
}

static faro_status run_phases(struct operation *operation, struct runs *runs, struct marks *marks)
{
    bool marks_fit = false;
    TRY(candidates_read(operation, runs));
    if (are_batches(runs, operation->checkpoints))
        TRY(marks_open(marks, runs, operation->job->work_bytes / 8, &marks_fit));
    return marks_fit ? write_by_marks(operation, runs, marks) : write_by_sorting(operation, runs);
}

static faro_status run_uniq(struct operation *operation)
{
    struct runs runs = {0};
    struct marks marks = {0};
    faro_status status = run_phases(operation, &runs, &marks);
    marks_free(&marks);
    runs_free(&runs);
    return status;
}

static void close_uniq(struct operation *operation)
{
    struct uniq *uniq = operation->state;
    key_spec_close(uniq->key);
    key_spec_close(uniq->rank);
}

const struct operator_methods uniq_operator = {plan_uniq, run_uniq, close_uniq};
