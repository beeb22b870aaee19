#include "ops/shuf/shuf.h"

#include <inttypes.h>

#include "ops/phases.h"

#define KEY_BYTES sizeof(uint64_t)
/* Keys are tallied by their length in bits and their next few bits, like floating-point numbers. */
#define MANTISSA_BITS 4
#define MAGNITUDES ((64 - MANTISSA_BITS + 1) << MANTISSA_BITS)

struct shuf {
    uint64_t seed, limit;
    struct runs runs;

    /* With a limit, a key is of no use once that many smaller ones have been seen. */
    pthread_mutex_t mutex;
    uint64_t tally[MAGNITUDES];
};

/* Output `index` of SplitMix64 from `state`. docs/commands.md promises these bits for good. */
static inline uint64_t split_mix(uint64_t state, uint64_t index)
{
    uint64_t mixed = state + (index + 1) * 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
}

/* Writes each record's key, big-endian. Each input has its own state, whose outputs they are. */
static void make_keys(const struct shuf *shuf, const struct input_batch *batch, uint8_t *keys)
{
    for (size_t i = 0; i < batch->part_count; i++) {
        struct batch_part part = batch->parts[i];
        uint64_t state = split_mix(split_mix(shuf->seed, 0), part.position.input);
        for (uint32_t at = part.begin; at < part.end; at++)
            store_be64(keys + at * KEY_BYTES, split_mix(state, part.position.record++));
    }
}

static faro_status add_all(void *context, struct worker *worker, struct batch_reader *unused,
                           const struct input_batch *batch)
{
    (void)unused;
    struct region *space = &worker->space;
    struct shuf *shuf = context;
    struct records keyed = batch->records;
    size_t keys_bytes = keyed.count * KEY_BYTES;
    TRY(region_grow(space, worker->job->budget, keys_bytes + (keyed.count + 1) * sizeof(uint32_t)));
    uint8_t *keys = space->data;
    uint32_t *key_at = (uint32_t *)(keys + keys_bytes);
    make_keys(shuf, batch, keys);
    for (uint32_t i = 0; i <= keyed.count; i++)
        key_at[i] = i * KEY_BYTES;
    keyed.keys = keys;
    keyed.key_at = key_at;
    return runs_add(&shuf->runs, worker, &keyed, batch->position);
}

/* Never falls as the key rises. */
static inline unsigned magnitude_of(uint64_t key)
{
    unsigned shift = bit_width(key >> (MANTISSA_BITS + 1));
    return (shift << MANTISSA_BITS) + (key >> shift);
}

/* Counts a batch's keys. Returns the greatest magnitude that may still reach the result. */
static unsigned tally_keys(struct shuf *shuf, const uint8_t *keys, uint32_t count)
{
    uint32_t tally[MAGNITUDES] = {0};
    for (uint32_t i = 0; i < count; i++)
        tally[magnitude_of(load_be64(keys + i * KEY_BYTES))]++;

    pthread_mutex_lock(&shuf->mutex);
    unsigned magnitude = 0;
    for (uint64_t seen = 0;; magnitude++) {
        seen += shuf->tally[magnitude] += tally[magnitude];
        if (seen >= shuf->limit || magnitude == MAGNITUDES - 1)
            break;
    }
    pthread_mutex_unlock(&shuf->mutex);
    return magnitude;
}

static faro_status pick_useful(struct shuf *shuf, struct worker *worker,
                               const struct input_batch *batch)
{
    TRY(region_grow(&worker->space, worker->job->budget, batch->records.count * KEY_BYTES));
    make_keys(shuf, batch, worker->space.data);
    unsigned last_magnitude = tally_keys(shuf, worker->space.data, batch->records.count);
    for (uint32_t i = 0; i < batch->records.count; i++) {
        struct bytes key = {worker->space.data + i * KEY_BYTES, KEY_BYTES};
        if (magnitude_of(load_be64(key.data)) <= last_magnitude)
            TRY(record_buffer_append(&worker->rows, key, records_value(&batch->records, i)));
    }
    return FARO_OK;
}

/* Of N records, this keeps about limit * (1 + ln(N / limit)). */
static faro_status add_useful(void *context, struct worker *worker, struct batch_reader *unused,
                              const struct input_batch *batch)
{
    (void)unused;
    struct shuf *shuf = context;
    record_buffer_clear(&worker->rows);
    TRY(pick_useful(shuf, worker, batch));
    struct records useful = record_buffer_records(&worker->rows);
    return useful.count ? runs_add(&shuf->runs, worker, &useful, batch->position) : FARO_OK;
}

static faro_status plan_shuf(struct operation *operation)
{
    const struct input *input = operation->inputs[0];
    struct sink_options *output = &operation->output;
    struct plan *plan = &operation->plan;
    notes_set(&plan->notes, "strategy", "sort by a hash of each record's number%s",
              output->limited ? ", dropping what cannot be in the result" : "");
    notes_set(&plan->notes, "shuffle", "yes");
    notes_set(&plan->notes, "format", "%s", format_name(&input->format).text);
    notes_set(&operation->job->stats.notes, "seed", "%" PRIu64, operation->seed);
    if (!output->limited)
        return FARO_OK;
    plan->writes_every_record = false;
    output->expected_bytes = 0;
    /* A few records are kept for each one that is wanted. */
    if (output->limit < input->size_bytes / MAX(4 * input->first.size, 1))
        plan->held_bytes = 4 * input->first.size * output->limit;
    return FARO_OK;
}

static faro_status run_shuf(struct operation *operation)
{
    struct shuf *shuf = &(struct shuf){0};
    struct job *job = operation->job;
    bool limited = operation->output.limited;
    shuf->seed = operation->seed;
    shuf->limit = operation->output.limit;
    shuf->runs.job = job;
    notes_set(&job->stats.notes, "seed", "%" PRIu64, shuf->seed);
    if (limited && !shuf->limit)
        return FARO_OK;

    /* A checkpoint need not keep the tally: one that starts again only drops fewer keys. */
    struct read_phase reading = {
        .name = "read",
        .input = operation->inputs[0],
        .runs = &shuf->runs,
        .batches.extra_bytes = KEY_BYTES + sizeof(uint32_t) + KEY_SORT_BYTES,
        .context = shuf,
        .add = limited ? add_useful : add_all,
        .memory_bytes = job->work_bytes / (limited ? 2 : 1), /* half is for the copies */
    };
    faro_status status = read_phase_run(&reading, operation->checkpoints);
    operation->sink->total_records = input_records(reading.input);
    status =
        status
            ?: merge_phase_run(&(struct merge_phase){.runs = &shuf->runs, .sink = operation->sink});
    runs_free(&shuf->runs);
    return status;
}

const struct operator_methods shuf_operator = {plan_shuf, run_shuf, NULL};
