#include "ops/shuf/shuf.h"

#include <inttypes.h>

#include "ops/shuf/sample.h"

/* Writes each record's key, big-endian. */
static void make_keys(const struct shuf *shuf, const struct input_batch *batch, uint8_t *keys)
{
    for (size_t i = 0; i < batch->part_count; i++) {
        struct batch_part part = batch->parts[i];
        uint64_t state = shuf_operand_state(shuf, part.position.input);
        for (uint32_t at = part.begin; at < part.end; at++)
            store_be64(keys + at * SHUF_KEY_BYTES, split_mix(state, part.position.record++));
    }
}

static faro_status add_all(void *context, struct worker *worker, struct batch_reader *unused,
                           const struct input_batch *batch)
{
    (void)unused;
    struct region *space = &worker->space;
    struct shuf *shuf = context;
    struct records keyed = batch->records;
    size_t keys_bytes = keyed.count * SHUF_KEY_BYTES;
    TRY(region_grow(space, worker->job->budget, keys_bytes + (keyed.count + 1) * sizeof(uint32_t)));
    uint8_t *keys = space->data;
    uint32_t *key_at = (uint32_t *)(keys + keys_bytes);
    make_keys(shuf, batch, keys);
    for (uint32_t i = 0; i <= keyed.count; i++)
        key_at[i] = i * SHUF_KEY_BYTES;
    keyed.keys = keys;
    keyed.key_at = key_at;
    return runs_add(&shuf->runs, worker, &keyed, batch->position);
}

/* `count` * `part` / `whole`, to the nearest whole number. */
static uint64_t share_of(uint64_t count, uint64_t part, uint64_t whole)
{
    return ((unsigned __int128)count * part + whole / 2) / whole;
}

static faro_status plan_shuf(struct operation *operation)
{
    const struct shuf *shuf = operation->state;
    const struct input *input = operation->inputs[0];
    struct sink_options *output = &operation->output;
    struct plan *plan = &operation->plan;
    bool drops = output->limited || shuf->has_percent;
    notes_set(&plan->notes, "strategy", "sort by a hash of each record's number%s",
              drops ? ", dropping what cannot be in the result" : "");
    notes_set(&plan->notes, "shuffle", "yes");
    notes_set(&plan->notes, "format", "%s", input_format_name(input).text);
    notes_set(&operation->job->stats.notes, "seed", "%" PRIu64, operation->seed);
    plan->early_conversion = EARLY_SELECT;
    plan->may_hold_far_less = shuf->weights.size;
    plan->writes_every_record = !drops && !shuf->weights.size;
    if (!drops)
        return FARO_OK;
    output->expected_bytes = 0;
    if (shuf->has_percent && input->size_bytes != INPUT_SIZE_UNKNOWN)
        plan->held_bytes = share_of(input->size_bytes, shuf->percent, SHUF_WHOLE_PERCENT);
    /* A few records are kept for each one that is wanted. */
    if (output->limited && output->limit < plan->held_bytes / MAX(4 * input->first.size, 1))
        plan->held_bytes = 4 * input->first.size * output->limit;
    return FARO_OK;
}

/* Whether there is more to count than the input's records. */
static bool counts_draws(const struct shuf *shuf)
{
    return shuf->weights.size || shuf->has_percent || shuf->output->keys_name_splits;
}

static faro_status read_input(struct shuf *shuf, struct operation *operation)
{
    struct input *input = operation->inputs[0];
    struct job *job = operation->job;
    struct read_phase reading = {
        .name = "read",
        .input = input,
        .runs = &shuf->runs,
        .batches.extra_bytes = SHUF_KEY_BYTES + sizeof(uint32_t) + KEY_SORT_BYTES,
        .conversion = operation->conversion,
        .context = shuf,
        .add = add_all,
        .save = counts_draws(shuf) ? shuf_sample_save : NULL,
        .restore = counts_draws(shuf) ? shuf_sample_restore : NULL,
    };
    if (counts_draws(shuf) || shuf->output->limited) {
        /* The other half is for the copies, whose buffers grow with room to spare. */
        reading.memory_bytes = job->work_bytes / 2;
        shuf->copy_bytes = MIN(job->work_bytes / 3 / job->workers, BATCH_BYTES_MAX);
        reading.add = shuf_sample_batch;
    }
    return read_phase_run(&reading, operation->checkpoints);
}

/* Tells the sink what is known only once the input has been read. */
static void set_counts(const struct shuf *shuf, struct operation *operation)
{
    struct sink_options *output = &operation->output;
    uint64_t total = counts_draws(shuf) ? shuf->drawn : input_records(operation->inputs[0]);
    uint64_t count = shuf->has_percent ? share_of(total, shuf->percent, SHUF_WHOLE_PERCENT) : total;
    output->limit = output->limited ? MIN(output->limit, count) : count;
    output->limited |= shuf->has_percent;
    operation->sink->total_records = total;
    for (uint64_t i = 0, shares = 0, begin = 0, end; i < output->split_count; i++, begin = end) {
        end = share_of(output->limit, shares += shuf->shares[i], shuf->all_shares);
        output->splits[i].records =
            output->keys_name_splits ? shuf->drawn_in_split[i] : end - begin;
    }
}

static faro_status run_shuf(struct operation *operation)
{
    struct shuf *shuf = operation->state;
    const struct sink_options *output = shuf->output = &operation->output;
    shuf->seed = operation->seed;
    shuf->key = output->keys_name_splits ? operation->inputs[0]->key : NULL;
    shuf->runs.job = operation->job;
    for (unsigned i = 0; i < output->split_count; i++)
        shuf->all_shares += shuf->shares[i];
    notes_set(&operation->job->stats.notes, "seed", "%" PRIu64, shuf->seed);
    if (output->limited && !output->limit)
        return FARO_OK;

    faro_status status = read_input(shuf, operation);
    set_counts(shuf, operation);
    status =
        status
            ?: merge_phase_run(&(struct merge_phase){.runs = &shuf->runs, .sink = operation->sink});
    runs_free(&shuf->runs);
    return status;
}

static void close_shuf(struct operation *operation)
{
    region_free(&((struct shuf *)operation->state)->weights);
}

const struct operator_methods shuf_operator = {plan_shuf, run_shuf, close_shuf};
