#include "ops/sort/presorted.h"

/* Records that are being laid out in the merge's buffer. */
struct presorted_block {
    uint32_t *value_at, *key_at;
    uint8_t *keys, *values;
    uint32_t count;
};

struct order presorted_order(const struct sort *sort)
{
    return (struct order){.descending = key_spec_order(sort->key).descending};
}

void presorted_free(struct presorted *presorted)
{
    region_free(&presorted->staging);
    region_free(&presorted->greatest_memory);
}

/* What `order` compares after the key. */
static struct bytes fallback_of(const struct order *order, struct bytes value)
{
    return (struct bytes){value.data, order->by_value ? value.size - order->value_trim : 0};
}

/* Whether the key made of `own` and `rest` comes before `greatest`. */
static bool is_late(const struct order *order, struct bytes own, struct bytes rest,
                    struct bytes greatest)
{
    if (!greatest.data)
        return false;
    size_t shared = MIN(own.size, greatest.size);
    int sign = bytes_compare(own, (struct bytes){greatest.data, shared});
    if (!sign)
        sign = bytes_compare(rest, (struct bytes){greatest.data + shared, greatest.size - shared});
    return order->descending ? sign > 0 : sign < 0;
}

/* Lays out as many staged records as fit in `buffer`, one at least, and says which in *taken. */
static faro_status plan_block(struct presorted *presorted, const struct order *order,
                              struct region *buffer, struct records *taken,
                              struct presorted_block *block)
{
    struct job *job = presorted->sort->input->job;
    const struct records *staged = &presorted->staged;
    size_t capacity = spill_load_bytes(job), offsets_bytes = 2 * sizeof(uint32_t);
    uint32_t end = presorted->staged_at;
    struct bytes first_key = records_key(staged, end);
    bool opens_with_greatest = is_late(
        order, first_key, fallback_of(order, records_value(staged, end)), presorted->greatest);
    size_t key_bytes = opens_with_greatest ? presorted->greatest.size : 0, value_bytes = 0;
    /* A long key must not leave so little room that it is copied for every record. */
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
        key_bytes = opens_with_greatest ? presorted->greatest.size : first_key.size;

    size_t table_bytes = (taken->count + 1) * sizeof(uint32_t);
    TRY(region_reserve(buffer, job->budget, 2 * table_bytes + key_bytes + value_bytes));
    *block = (struct presorted_block){
        .value_at = (uint32_t *)buffer->data,
        .key_at = (uint32_t *)(buffer->data + table_bytes),
        .keys = buffer->data + 2 * table_bytes,
        .values = buffer->data + 2 * table_bytes + key_bytes,
    };
    block->value_at[0] = block->key_at[0] = 0;
    return FARO_OK;
}

/* On a failure, `staged_at` is the record that is out of order. */
static faro_status fill_block(struct presorted *presorted, const struct order *order,
                              const struct records *taken, struct presorted_block *block)
{
    uint32_t first = taken->value_at[0];
    memcpy(block->values, taken->values + first, taken->value_at[taken->count] - first);
    struct bytes greatest = presorted->greatest;
    for (uint32_t i = 0; i < taken->count; i++) {
        struct bytes own = records_key(taken, i);
        struct bytes rest = fallback_of(order, records_value(taken, i));
        bool late = is_late(order, own, rest, greatest);
        if (late && !presorted->sort->raw) {
            presorted->staged_at += i;
            return fail(FARO_E_INPUT,
                        "out of order, so {merge} cannot merge it; leave {merge} out");
        }
        if (late && block->count) {
            presorted->joined++;
        } else {
            uint8_t *key = block->keys + block->key_at[block->count];
            uint8_t *end = late ? mempcpy(key, greatest.data, greatest.size)
                                : mempcpy(mempcpy(key, own.data, own.size), rest.data, rest.size);
            greatest = (struct bytes){key, end - key};
            block->key_at[++block->count] = end - block->keys;
        }
        block->value_at[block->count] = taken->value_at[i + 1] - first;
    }
    presorted->staged_at += taken->count;
    return FARO_OK;
}

/* Makes a block in `buffer` of the next staged records. */
static faro_status make_block(struct presorted *presorted, struct region *buffer,
                              struct records *records)
{
    struct order order = key_spec_order(presorted->sort->key);
    struct records taken;
    struct presorted_block block;
    TRY(plan_block(presorted, &order, buffer, &taken, &block));
    TRY(fill_block(presorted, &order, &taken, &block));
    *records =
        (struct records){block.values, block.value_at, block.keys, block.key_at, block.count};
    return FARO_OK;
}

static faro_status keep_greatest(struct presorted *presorted, struct bytes key)
{
    struct region *memory = &presorted->greatest_memory;
    region_shrink(memory, key.size);
    TRY(region_reserve(memory, presorted->sort->input->job->budget, key.size));
    presorted->greatest = (struct bytes){memcpy(memory->data, key.data, key.size), key.size};
    return FARO_OK;
}

static faro_status restage(struct presorted *presorted, struct worker *worker)
{
    TRY(region_reserve(&presorted->staging, worker->job->budget, spill_load_bytes(worker->job)));
    presorted->staged_at = 0;
    return input_runs_read(presorted->inputs, presorted->operand, worker, &presorted->staging,
                           &presorted->staged);
}

/* A long key is needed only if the next record is out of order, so check that before copying it. */
static faro_status keep_last_key(struct presorted *presorted, struct worker *worker,
                                 struct bytes key)
{
    if (key.size <= spill_load_bytes(worker->job))
        return keep_greatest(presorted, key);
    region_free(&presorted->greatest_memory);
    presorted->greatest = (struct bytes){0};
    if (presorted->staged_at == presorted->staged.count)
        TRY(restage(presorted, worker));
    const struct records *staged = &presorted->staged;
    struct order order = key_spec_order(presorted->sort->key);
    uint32_t next = presorted->staged_at;
    bool needed = staged->count && is_late(&order, records_key(staged, next),
                                           fallback_of(&order, records_value(staged, next)), key);
    return needed ? keep_greatest(presorted, key) : FARO_OK;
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
    faro_status status = make_block(presorted, buffer, records);
    if (status == FARO_E_INPUT)
        return input_runs_blame(presorted->inputs, presorted->operand, presorted->staged_at,
                                status);
    TRY(status);
    if (presorted->staged_at == presorted->staged.count)
        region_shrink(&presorted->staging, spill_load_bytes(worker->job));
    return keep_last_key(presorted, worker, records_key(records, records->count - 1));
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

struct batch_sorter {
    struct runs *runs;
    struct turn turn;
    struct presorted operand; /* belongs to whoever has the turn */
};

/* Makes a run of the blocks in worker->rows. */
static faro_status flush_rows(struct batch_sorter *sorter, struct worker *worker,
                              struct position position)
{
    struct records rows = record_buffer_records(&worker->rows);
    TRY(rows.count ? runs_add(sorter->runs, worker, &rows, position) : FARO_OK);
    record_buffer_clear(&worker->rows);
    return FARO_OK;
}

/* Adds a part's blocks to worker->rows, whose first record is at *first. */
static faro_status add_part(struct batch_sorter *sorter, struct worker *worker,
                            struct position position, struct position *first)
{
    struct presorted *operand = &sorter->operand;
    if (operand->operand != position.input)
        operand->greatest = (struct bytes){0};
    operand->operand = position.input;
    for (operand->staged_at = 0; operand->staged_at < operand->staged.count;) {
        struct position here = {position.input, position.record + operand->staged_at};
        struct records block;
        TRY(make_block(operand, &worker->space, &block));
        TRY(keep_greatest(operand, records_key(&block, block.count - 1)));
        if (records_bytes(&block) <= 2 * spill_load_bytes(worker->job)) {
            *first = worker->rows.count ? *first : here;
            TRY(record_buffer_append_all(&worker->rows, &block));
            continue;
        }
        /* There is no memory for another copy of a long record. */
        TRY(flush_rows(sorter, worker, *first));
        TRY(runs_add(sorter->runs, worker, &block, here));
        region_free(&worker->space);
    }
    return FARO_OK;
}

static faro_status add_batch(void *context, struct worker *worker, struct batch_reader *reader,
                             const struct input_batch *batch)
{
    struct batch_sorter *sorter = context;
    struct position first = batch->position;
    TRY(turn_wait(&sorter->turn, worker, batch->serial));
    for (size_t i = 0; i < batch->part_count; i++) {
        const struct batch_part *part = &batch->parts[i];
        sorter->operand.staged = records_range(&batch->records, part->begin, part->end);
        faro_status status = add_part(sorter, worker, part->position, &first);
        if (status == FARO_E_INPUT)
            return batch_reader_blame(reader, part->begin + sorter->operand.staged_at, status);
        TRY(status);
    }
    turn_pass(&sorter->turn, batch->serial + batch->records.count);
    return flush_rows(sorter, worker, first);
}

faro_status presorted_read_all(const struct sort *sort, struct runs *runs, uint64_t *joined)
{
    struct batch_sorter sorter = {.runs = runs, .operand.sort = sort};
    struct read_phase phase = {
        .name = "read",
        .input = sort->input,
        .runs = runs,
        .batches = {.key = sort_encoded_key(sort), .extra_bytes = KEY_SORT_BYTES},
        .context = &sorter,
        .add = add_batch,
        .memory_bytes = runs->job->work_bytes / 4, /* the blocks hold each line twice more */
    };
    faro_status status = read_phase_run(&phase, NULL);
    *joined = sorter.operand.joined;
    presorted_free(&sorter.operand);
    return status;
}
