#include "ops/shuf/sample.h"

/* Enough to make the lock rare, and few enough to stay in the processor's cache. */
#define DRAWS_AT_ONCE 8192
#define PERCENT_MARGIN_DRAWS 1024

struct draw {
    uint64_t key;
    uint32_t ordinal; /* in the batch */
    uint8_t split;
};

struct sampler {
    struct shuf *shuf;
    struct worker *worker;
    const struct input_batch *batch;
    uint32_t *partitions; /* of its keys, if they choose the splits */
    struct draw *draws;
    size_t count;
};

/* The key's bucket in the tally: its exponent and top bits. It is monotonic in the key. */
static inline unsigned magnitude_of(uint64_t key)
{
    unsigned shift = bit_width(key >> (MANTISSA_BITS + 1));
    return (shift << MANTISSA_BITS) + (key >> shift);
}

/* With a limit, a key is of no use once that many smaller ones have been seen. */
static unsigned last_within_limit(struct shuf *shuf, const uint32_t tally[MAGNITUDES])
{
    unsigned magnitude = 0;
    for (uint64_t seen = 0;; magnitude++) {
        seen += shuf->tally[magnitude] += tally[magnitude];
        if (seen >= shuf->output->limit || magnitude == MAGNITUDES - 1)
            return magnitude;
    }
}

/*
 * A percentage is a limit that is known only at the end. Keys are uniform, so those that it wants
 * lie in about that share of their range. The margin shrinks as the draws grow, and by Chernoff's
 * bound the chance that it is ever too small is below 2^-140.
 */
static unsigned last_within_percent(const struct shuf *shuf)
{
    unsigned __int128 range = (unsigned __int128)1 << 64;
    unsigned __int128 share = range * shuf->percent / SHUF_WHOLE_PERCENT;
    unsigned __int128 last = share + share / 16 + range * PERCENT_MARGIN_DRAWS / shuf->drawn;
    return magnitude_of(last < range ? (uint64_t)last : UINT64_MAX);
}

/* Returns the greatest magnitude that may still reach the result. */
static unsigned count_draws(const struct sampler *sampler)
{
    struct shuf *shuf = sampler->shuf;
    const struct sink_options *output = shuf->output;
    uint32_t tally[MAGNITUDES] = {0}, in_split[SPLITS_MAX] = {0};
    for (size_t i = 0; output->limited && i < sampler->count; i++)
        tally[magnitude_of(sampler->draws[i].key)]++;
    for (size_t i = 0; output->keys_name_splits && i < sampler->count; i++)
        in_split[sampler->draws[i].split]++;

    pthread_mutex_lock(&shuf->mutex);
    shuf->drawn += sampler->count;
    for (unsigned i = 0; i < output->split_count; i++)
        shuf->drawn_in_split[i] += in_split[i];
    unsigned last = output->limited ? last_within_limit(shuf, tally) : MAGNITUDES;
    if (shuf->has_percent)
        last = MIN(last, last_within_percent(shuf));
    pthread_mutex_unlock(&shuf->mutex);
    return last;
}

/* A batch's runs all have its position, so they stay in the order in which they are added. */
static faro_status add_run(const struct sampler *sampler, const struct records *records)
{
    TRY(worker_check(sampler->worker));
    return runs_add(&sampler->shuf->runs, sampler->worker, records, sampler->batch->position);
}

static faro_status add_copies(const struct sampler *sampler)
{
    struct records copies = record_buffer_records(&sampler->worker->rows);
    if (copies.count)
        TRY(add_run(sampler, &copies));
    record_buffer_clear(&sampler->worker->rows);
    return FARO_OK;
}

static faro_status keep_draw(const struct sampler *sampler, const struct draw *draw)
{
    struct record_buffer *copies = &sampler->worker->rows;
    struct bytes value = records_value(&sampler->batch->records, draw->ordinal);
    uint8_t bytes[SHUF_KEY_BYTES + 1 + SLACK_BYTES];
    struct bytes key = {bytes, SHUF_KEY_BYTES + sampler->shuf->output->keys_name_splits};
    store_be64(bytes, draw->key);
    bytes[SHUF_KEY_BYTES] = draw->split;
    if (record_buffer_bytes(copies, KEY_SORT_BYTES) + value.size > sampler->shuf->copy_bytes)
        TRY(add_copies(sampler));
    if (value.size <= sampler->shuf->copy_bytes)
        return value_copy(copies, value) ?: value_end(copies, key);

    /* There is no room for a second record of the largest size. */
    struct records alone =
        records_range(&sampler->batch->records, draw->ordinal, draw->ordinal + 1);
    uint32_t key_at[] = {0, key.size};
    alone.keys = key.data;
    alone.key_at = key_at;
    return add_run(sampler, &alone);
}

/* With a limit, of N draws this keeps about limit * (1 + ln(N / limit)). */
static faro_status keep_useful(struct sampler *sampler)
{
    if (!sampler->count)
        return FARO_OK;
    TRY(worker_check(sampler->worker));
    unsigned last_magnitude = count_draws(sampler);
    for (size_t i = 0; i < sampler->count; i++)
        if (magnitude_of(sampler->draws[i].key) <= last_magnitude)
            TRY(keep_draw(sampler, &sampler->draws[i]));
    sampler->count = 0;
    return FARO_OK;
}

/* By the key's partition, because that is the same in every format, and its encoding is not. */
static uint8_t split_of(const struct shuf *shuf, uint32_t partition)
{
    uint64_t hash = split_mix(split_mix(shuf->seed, 1), partition);
    uint64_t place = (unsigned __int128)hash * shuf->all_shares >> 64;
    uint8_t split = 0;
    while (place >= shuf->shares[split])
        place -= shuf->shares[split++];
    return split;
}

static faro_status draw_part(struct sampler *sampler, struct batch_part part)
{
    const struct shuf *shuf = sampler->shuf;
    const uint32_t *weights = (const uint32_t *)shuf->weights.data;
    uint32_t weight = weights ? weights[part.position.input] : SHUF_UNIT;
    uint32_t whole = weight / SHUF_UNIT, fraction = weight % SHUF_UNIT;
    uint64_t state = shuf_operand_state(shuf, part.position.input);
    for (uint32_t at = part.begin; at < part.end; at++) {
        uint64_t key = split_mix(state, part.position.record++);
        uint32_t copies = whole + (fraction && split_mix(key, 0) % SHUF_UNIT < fraction);
        uint8_t split = shuf->key ? split_of(shuf, sampler->partitions[at]) : 0;
        for (uint32_t copy = 0; copy < copies; copy++) {
            sampler->draws[sampler->count++] =
                (struct draw){copy ? split_mix(key, copy) : key, at, split};
            if (sampler->count == DRAWS_AT_ONCE)
                TRY(keep_useful(sampler));
        }
    }
    return FARO_OK;
}

static faro_status hash_keys(const struct sampler *sampler, struct batch_reader *reader,
                             size_t index)
{
    struct batch_part part = sampler->batch->parts[index];
    struct records records = records_range(&sampler->batch->unconverted, part.begin, part.end);
    struct key_buffer *buffer = &sampler->worker->keys;
    uint32_t done = 0;
    faro_status status = key_partition(sampler->shuf->key, &records, PARTITIONS_MAX, buffer,
                                       sampler->partitions + part.begin, &done);
    return status ? batch_reader_reject(reader, part.begin + done, status)
                  : batch_reader_take_notes(reader, index, sampler->shuf->key, buffer);
}

faro_status shuf_sample_batch(void *context, struct worker *worker, struct batch_reader *reader,
                              const struct input_batch *batch)
{
    struct shuf *shuf = context;
    size_t draws_bytes = DRAWS_AT_ONCE * sizeof(struct draw);
    TRY(region_grow(&worker->space, worker->job->budget,
                    draws_bytes + (shuf->key ? batch->records.count * sizeof(uint32_t) : 0)));
    struct sampler sampler = {shuf, worker, batch, .draws = (struct draw *)worker->space.data,
                              .partitions = (uint32_t *)(worker->space.data + draws_bytes)};
    record_buffer_clear(&worker->rows);
    for (size_t i = 0; i < batch->part_count; i++) {
        if (shuf->key)
            TRY(hash_keys(&sampler, reader, i));
        TRY(draw_part(&sampler, batch->parts[i]));
    }
    return keep_useful(&sampler) ?: add_copies(&sampler);
}

/* A checkpoint need not keep the tally: one that starts again only drops fewer keys. */
void shuf_sample_save(void *context, struct packer *packer)
{
    const struct shuf *shuf = context;
    pack_number(packer, shuf->drawn);
    for (unsigned i = 0; i < shuf->output->split_count; i++)
        pack_number(packer, shuf->drawn_in_split[i]);
}

faro_status shuf_sample_restore(void *context, struct unpacker *unpacker)
{
    struct shuf *shuf = context;
    shuf->drawn = unpack_number(unpacker);
    for (unsigned i = 0; i < shuf->output->split_count; i++)
        shuf->drawn_in_split[i] = unpack_number(unpacker);
    return unpack_check(unpacker);
}
