#include "jobs/sort/presorted.h"

#include <inttypes.h>

/* Records that are being laid out in the merge's buffer. */
struct block {
    uint32_t *value_at, *key_at;
    uint8_t *keys, *values;
    uint32_t count;
};

struct order presorted_order(const struct sort_job *job)
{
    return (struct order){.descending = key_spec_order(job->key).descending};
}

void presorted_free(struct presorted *presorted)
{
    region_free(&presorted->staging);
    region_free(&presorted->peak);
}

/* What `order` compares after the key. */
static struct bytes fallback_of(const struct order *order, struct bytes value)
{
    return (struct bytes){value.data, order->by_value ? value.size - order->value_trim : 0};
}

/* Whether the key made of `own` and `rest` comes before `peak`. */
static bool straggles(const struct order *order, struct bytes own, struct bytes rest,
                      struct bytes peak)
{
    if (!peak.data)
        return false;
    size_t shared = MIN(own.size, peak.size);
    int sign = bytes_compare(own, (struct bytes){peak.data, shared});
    if (!sign)
        sign = bytes_compare(rest, (struct bytes){peak.data + shared, peak.size - shared});
    return order->descending ? sign > 0 : sign < 0;
}

static struct bytes peak_of(const struct presorted *presorted)
{
    return (struct bytes){presorted->peak.data, presorted->peak_bytes};
}

/* Lays out as many staged records as fit in `buffer`, one at least, and says which in *taken. */
static faro_status plan_block(struct presorted *presorted, const struct order *order,
                              struct region *buffer, struct records *taken, struct block *block)
{
    struct faro_engine *engine = presorted->job->input->engine;
    const struct records *staged = &presorted->staged;
    size_t capacity = spill_load_bytes(engine), offsets_bytes = 2 * sizeof(uint32_t);
    uint32_t end = presorted->staged_at;
    struct bytes first_key = records_key(staged, end);
    bool opens_with_peak = straggles(
        order, first_key, fallback_of(order, records_value(staged, end)), peak_of(presorted));
    size_t key_bytes = opens_with_peak ? presorted->peak_bytes : 0, value_bytes = 0;
    /* A long peak must not leave so little room that it is copied for every record. */
    size_t used = offsets_bytes + MIN(key_bytes, capacity / 2);
    for (; end < staged->count; end++) {
        struct bytes value = records_value(staged, end);
        size_t key_size = records_key(staged, end).size + fallback_of(order, value).size;
        used += offsets_bytes + key_size + value.size;
        if (used > capacity && end > presorted->staged_at)
            break;
        key_bytes += key_size;
        value_bytes += value.size;
    }
    *taken = records_range(staged, presorted->staged_at, end);
    /* A lone record may be huge. Its key runs on into its value, which saves a copy of the line. */
    if (taken->count == 1)
        key_bytes = opens_with_peak ? presorted->peak_bytes : first_key.size;

    size_t table_bytes = (taken->count + 1) * sizeof(uint32_t);
    TRY(region_reserve(buffer, &engine->budget, 2 * table_bytes + key_bytes + value_bytes));
    *block = (struct block){
        .value_at = (uint32_t *)buffer->data,
        .key_at = (uint32_t *)(buffer->data + table_bytes),
        .keys = buffer->data + 2 * table_bytes,
        .values = buffer->data + 2 * table_bytes + key_bytes,
    };
    block->value_at[0] = block->key_at[0] = 0;
    return FARO_OK;
}

static faro_status refuse_straggler(const struct presorted *presorted, uint32_t ordinal)
{
    return fail(FARO_E_INPUT, "%s:%" PRIu64 ": out of order, so -m cannot merge it; leave -m out",
                presorted->job->operands[presorted->operand],
                input_runs_line(presorted->inputs, presorted->operand, ordinal));
}

static faro_status fill_block(struct presorted *presorted, const struct order *order,
                              const struct records *taken, struct block *block)
{
    uint32_t first = taken->value_at[0];
    memcpy(block->values, taken->values + first, taken->value_at[taken->count] - first);
    struct bytes peak = peak_of(presorted);
    for (uint32_t i = 0; i < taken->count; i++) {
        struct bytes own = records_key(taken, i);
        struct bytes rest = fallback_of(order, records_value(taken, i));
        bool late = straggles(order, own, rest, peak);
        if (late && !presorted->job->raw)
            return refuse_straggler(presorted, presorted->staged_at + i);
        if (late && block->count) {
            presorted->joined++;
        } else {
            uint8_t *key = block->keys + block->key_at[block->count];
            uint8_t *end = late ? mempcpy(key, peak.data, peak.size)
                                : mempcpy(mempcpy(key, own.data, own.size), rest.data, rest.size);
            peak = (struct bytes){key, end - key};
            block->key_at[++block->count] = end - block->keys;
        }
        block->value_at[block->count] = taken->value_at[i + 1] - first;
    }
    presorted->staged_at += taken->count;
    if (presorted->staged_at == presorted->staged.count)
        region_shrink(&presorted->staging, spill_load_bytes(presorted->job->input->engine));
    return FARO_OK;
}

static faro_status restage(struct presorted *presorted, struct worker *worker)
{
    TRY(region_reserve(&presorted->staging, &worker->engine->budget,
                       spill_load_bytes(worker->engine)));
    struct run operand = input_runs_get(presorted->inputs, presorted->operand);
    presorted->staged_at = 0;
    return operand.read(operand.context, worker, &presorted->staging, &presorted->staged);
}

/* Keeps the block's last key. A long one is worth a look ahead, as it is seldom needed. */
static faro_status keep_peak(struct presorted *presorted, struct worker *worker,
                             const struct order *order, struct bytes peak)
{
    if (peak.size > spill_load_bytes(worker->engine)) {
        region_free(&presorted->peak);
        presorted->peak_bytes = 0;
        if (presorted->staged_at == presorted->staged.count)
            TRY(restage(presorted, worker));
        const struct records *staged = &presorted->staged;
        uint32_t next = presorted->staged_at;
        if (!staged->count || !straggles(order, records_key(staged, next),
                                         fallback_of(order, records_value(staged, next)), peak))
            return FARO_OK;
    }
    region_shrink(&presorted->peak, peak.size);
    TRY(region_reserve(&presorted->peak, &worker->engine->budget, peak.size));
    if (peak.size)
        memcpy(presorted->peak.data, peak.data, peak.size);
    presorted->peak_bytes = peak.size;
    return FARO_OK;
}

static faro_status read_block(struct presorted *presorted, struct worker *worker,
                              struct region *buffer, struct records *records)
{
    if (presorted->staged_at == presorted->staged.count)
        TRY(restage(presorted, worker));
    if (!presorted->staged.count) {
        presorted_free(presorted);
        *records = (struct records){0};
        return FARO_OK;
    }
    struct order order = key_spec_order(presorted->job->key);
    struct records taken;
    struct block block;
    TRY(plan_block(presorted, &order, buffer, &taken, &block));
    TRY(fill_block(presorted, &order, &taken, &block));
    *records =
        (struct records){block.values, block.value_at, block.keys, block.key_at, block.count};
    return keep_peak(presorted, worker, &order, records_key(records, block.count - 1));
}

static faro_status presorted_read(void *context, struct worker *worker, struct region *buffer,
                                  struct records *records)
{
    struct presorted *presorted = context;
    faro_status status = read_block(presorted, worker, buffer, records);
    input_runs_return_reserve(presorted->inputs, presorted->operand);
    return status;
}

struct run presorted_run(struct presorted *presorted)
{
    return (struct run){
        .position = {.input = presorted->operand},
        .read = presorted_read,
        .context = presorted,
    };
}
