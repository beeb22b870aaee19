#include "ops/partition/map_writer.h"

#include <stdlib.h>

#include "dataset/manifest.h"
#include "key/partition_hash.h"
#include "sort/partition_sort.h"

/* With less of the pool for each partition, blocks would be too short to compress well. */
#define PARTITION_LEAST_BYTES (8 * KIB)

/*
 * A host that refuses a batch more memory would also refuse the memory to spill that batch. So that
 * is charged in advance, and released just before it is needed.
 */
static faro_status hold_spill_memory(struct faro_writer *writer)
{
    const struct caller_batch *batch = &writer->batch;
    size_t needed = writer->job.lease.all->spill_buffer_bytes + caller_batch_peak_bytes(batch) -
                    caller_batch_bytes(batch);
    if (!lease_has_host(&writer->job.lease) || needed <= writer->held_for_spill_bytes)
        return FARO_OK;
    TRY(budget_charge(batch->buffer.budget, needed - writer->held_for_spill_bytes));
    writer->held_for_spill_bytes = needed;
    return FARO_OK;
}

static void release_spill_memory(struct faro_writer *writer)
{
    budget_release(writer->batch.buffer.budget, writer->held_for_spill_bytes);
    writer->held_for_spill_bytes = 0;
}

static faro_status sort_by_partition(struct faro_writer *writer, const struct records *batch,
                                     struct selection *sorted)
{
    struct region *space = &writer->worker.sort_space;
    TRY(region_reserve(space, writer->batch.buffer.budget, batch->count * PARTITION_SORT_BYTES));
    uint32_t *partitions = (uint32_t *)(space->data + batch->count * sizeof(uint64_t));
    for (uint32_t i = 0; i < batch->count; i++)
        partitions[i] = load_be32(batch->keys + i * PARTITION_PREFIX_BYTES);
    *sorted = partition_batch(batch, partitions, space->data);
    return FARO_OK;
}

faro_status writer_sort(struct faro_writer *writer, struct records parts[2],
                        struct selection *sorted)
{
    struct records batch = parts[0] = record_buffer_records(&writer->batch.buffer);
    *sorted = (struct selection){.parts = parts};
    release_spill_memory(writer);
    if (!batch.count)
        return FARO_OK;
    return writer->options.sorted ? runs_sort(&writer->runs, &writer->worker, &batch, parts, sorted)
                                  : sort_by_partition(writer, parts, sorted);
}

static faro_status add_run(struct faro_writer *writer)
{
    struct records batch = record_buffer_records(&writer->batch.buffer);
    struct position position = {.record = writer->earlier_records};
    struct selection sorted;
    release_spill_memory(writer);
    if (!batch.count)
        return FARO_OK;
    writer->earlier_records += batch.count;
    if (writer->options.sorted)
        return runs_add(&writer->runs, &writer->worker, &batch, position);
    TRY(sort_by_partition(writer, &batch, &sorted));
    return runs_add_segments(&writer->runs, &writer->worker, &sorted, position);
}

/* Leaves no I/O in flight, because the next call may come from another thread. */
static faro_status spill_batch(struct faro_writer *writer, bool keep_buffers)
{
    lease_take_permit(&writer->job.lease);
    faro_status status = add_run(writer);
    if (!status)
        status =
            keep_buffers ? spill_flush(&writer->worker) : worker_release_memory(&writer->worker);
    if (status)
        worker_close(&writer->worker);
    lease_return_permit(&writer->job.lease);
    return status;
}

static void update_lease(struct faro_writer *writer)
{
    lease_set_held(&writer->job.lease, caller_batch_peak_bytes(&writer->batch) +
                                           partition_buffers_bytes(&writer->buffers));
}

static size_t pool_limit(uint32_t partitions, size_t allowance)
{
    /* Buffers are emptied in rotation, so 5/8 of the room fills most blocks, with fewer faults. */
    size_t ample = round_up(partition_buffers_ample_bytes(partitions) / 8 * 5, HUGE_PAGE_BYTES);
    return CLAMP(MIN(ample, allowance / 3 * 2), POOL_LEAST_BYTES, GIB);
}

/* Decides whether to use partition buffers, before the first record. */
static void choose_buffering(struct faro_writer *writer)
{
    const faro_writer_options *options = &writer->options;
    size_t pool_bytes = pool_limit(options->partitions, lease_allowance(&writer->job.lease));
    bool suits = options->numbered && !options->sorted && options->framing == FARO_FRAMING_RAW &&
                 (options->codec == FARO_CODEC_LZ4 || options->codec == FARO_CODEC_SNAPPY) &&
                 pool_bytes / options->partitions >= PARTITION_LEAST_BYTES;
    writer->buffers = (struct partition_buffers){.budget = writer->batch.buffer.budget,
                                                 .count = suits ? options->partitions : 0,
                                                 .codec = segment_codec(options->codec)};
}

/* The part of `allowance` that is kept for the partition buffers. */
static size_t buffers_share(const struct faro_writer *writer, size_t allowance)
{
    if (!writer->buffers.count)
        return 0;
    size_t planned = pool_limit(writer->buffers.count, allowance);
    return MIN(MAX(planned, partition_buffers_bytes(&writer->buffers)), allowance);
}

/*
 * Sorting by key is fastest in batches that fit the cache, and the engine keeps their runs in
 * memory while it can. Under a host it keeps none, so a batch is all that we can hold.
 */
static size_t batch_limit(const struct faro_writer *writer)
{
    size_t allowance = lease_allowance(&writer->job.lease);
    if (!writer->options.sorted || lease_has_host(&writer->job.lease))
        return allowance - buffers_share(writer, allowance);
    return runs_batch_bytes(&writer->runs, allowance, 1, 0);
}

/* An empty batch is never full. */
static faro_status grow(struct faro_writer *writer, size_t key_size, size_t frame_size, bool *full)
{
    struct caller_batch *batch = &writer->batch;
    TRY(caller_batch_grow(batch, key_size, frame_size, batch_limit(writer)));
    update_lease(writer);
    faro_status status = hold_spill_memory(writer);
    *full = status || !caller_batch_has_room(batch, key_size, frame_size);
    return status == FARO_E_MEMORY && batch->buffer.count ? FARO_OK : status;
}

/* The buffers stay as they are, because one of them is waiting for this room. */
static faro_status make_room_for_block(struct faro_writer *writer)
{
    const size_t key_size = PARTITION_PREFIX_BYTES, frame_size = ENCODED_BLOCK_BYTES;
    bool full;
    if (caller_batch_has_room(&writer->batch, key_size, frame_size))
        return FARO_OK;
    TRY(job_check(&writer->job));
    TRY(grow(writer, key_size, frame_size, &full));
    if (!full)
        return FARO_OK;
    TRY(spill_batch(writer, false));
    writer->buffers_refused = false;
    caller_batch_clear(&writer->batch, batch_limit(writer));
    if (grow(writer, key_size, frame_size, &full) == FARO_OK)
        return FARO_OK;
    caller_batch_free(&writer->batch);
    return grow(writer, key_size, frame_size, &full);
}

static faro_status check_partition(const struct faro_writer *writer, uint32_t partition)
{
    if (LIKELY(partition < writer->options.partitions))
        return FARO_OK;
    return fail(FARO_E_ARGUMENT, "there is no partition %u among %u", partition,
                writer->options.partitions);
}

static faro_status empty_buffer(struct faro_writer *writer, uint32_t partition)
{
    struct record_buffer *buffer = &writer->batch.buffer;
    size_t size;
    TRY(make_room_for_block(writer));
    TRY(partition_buffers_encode(&writer->buffers, partition,
                                 buffer->values.data + buffer->value_bytes, &size));
    store_be32(buffer->keys.data + buffer->key_bytes, partition);
    record_buffer_commit(buffer, PARTITION_PREFIX_BYTES, size);
    return FARO_OK;
}

/*
 * Grows the batch before the pool, or a host's last memory could go to buffers that cannot be
 * emptied.
 */
static faro_status reserve(struct faro_writer *writer, size_t pool_bytes)
{
    size_t batch_bytes = pool_bytes <= HUGE_PAGE_BYTES
                             ? pool_bytes / 3 + ENCODED_BLOCK_BYTES
                             : round_up(pool_bytes / 3, HUGE_PAGE_BYTES) - SLACK_BYTES;
    faro_status status = caller_batch_reserve(&writer->batch, batch_bytes);
    if (!status)
        status = partition_buffers_reserve(&writer->buffers, pool_bytes - SLACK_BYTES);
    update_lease(writer);
    return status;
}

static size_t next_pool_bytes(const struct faro_writer *writer)
{
    size_t limit = pool_limit(writer->buffers.count, lease_allowance(&writer->job.lease));
    /* Whole huge pages, because the rest would be faulted in small ones. */
    size_t unit = limit < HUGE_PAGE_BYTES ? PAGE_BYTES : HUGE_PAGE_BYTES;
    size_t size = writer->buffers.pool.size;
    return MIN(round_up(size + size / 2 + 1, HUGE_PAGE_BYTES), limit / unit * unit);
}

static faro_status open_buffers(struct faro_writer *writer)
{
    TRY(make_room_for_block(writer));
    for (size_t size = next_pool_bytes(writer);; size /= 2) {
        faro_status status = reserve(writer, size);
        if (status != FARO_E_MEMORY || size / 2 < POOL_LEAST_BYTES)
            return status;
    }
}

/* Grows the pool, or frees some of it. */
static faro_status find_chunks(struct faro_writer *writer)
{
    size_t size = next_pool_bytes(writer);
    if (writer->buffers_refused || size <= writer->buffers.pool.size + SLACK_BYTES)
        return empty_buffer(writer, partition_buffers_next_filled(&writer->buffers));
    faro_status status = reserve(writer, size);
    writer->buffers_refused = status == FARO_E_MEMORY;
    return writer->buffers_refused ? FARO_OK : status;
}

static faro_status add_slowly(struct faro_writer *writer, uint32_t partition, struct bytes bytes)
{
    while ((bytes = partition_buffers_add(&writer->buffers, partition, bytes)).size)
        TRY(partition_buffers_size(&writer->buffers, partition) == BUFFERED_BLOCK_BYTES
                ? empty_buffer(writer, partition)
                : find_chunks(writer));
    return FARO_OK;
}

static faro_status put_buffered(struct faro_writer *writer, const faro_record *records,
                                size_t count)
{
    if (count && !writer->buffers.pool.data)
        TRY(open_buffers(writer));
    writer->buffered_records += count;
    for (const faro_record *record = records; count--; record++) {
        struct bytes bytes = {record->value.data, record->value.size};
        TRY(caller_batch_admit(writer->job.engine, record));
        TRY(check_partition(writer, record->partition));
        if (bytes.size &&
            UNLIKELY(!partition_buffers_add_quickly(&writer->buffers, record->partition, bytes)))
            TRY(add_slowly(writer, record->partition, bytes));
    }
    return FARO_OK;
}

/* Moves the partition buffers' bytes to the batch, and frees them. */
static faro_status flush_buffers(struct faro_writer *writer)
{
    for (uint32_t partition = 0; partition < writer->buffers.count; partition++)
        if (partition_buffers_size(&writer->buffers, partition))
            TRY(empty_buffer(writer, partition));
    partition_buffers_free(&writer->buffers);
    writer->buffers_refused = false;
    return FARO_OK;
}

faro_status writer_spill_all(struct faro_writer *writer)
{
    faro_status status = flush_buffers(writer);
    if (!status)
        status = spill_batch(writer, false);
    caller_batch_free(&writer->batch);
    update_lease(writer);
    return status;
}

static faro_status spill_for_lease(void *writer)
{
    return writer_spill_all(writer);
}

void writer_discard(struct faro_writer *writer)
{
    release_spill_memory(writer);
    worker_close(&writer->worker);
    runs_free(&writer->runs);
    partition_buffers_free(&writer->buffers);
    caller_batch_free(&writer->batch);
    lease_set_held(&writer->job.lease, 0);
}

/* Grows the batch, or spills it, until it has room for this record. */
static faro_status make_room(struct faro_writer *writer, size_t key_size, size_t frame_size)
{
    bool full;
    TRY(job_check(&writer->job));

    if (atomic_exchange(&writer->job.lease.must_spill, false))
        TRY(writer_spill_all(writer));
    TRY(grow(writer, key_size, frame_size, &full));
    if (!full)
        return FARO_OK;
    if (lease_has_host(&writer->job.lease)) {
        TRY(writer_spill_all(writer));
    } else {
        TRY(spill_batch(writer, !leases_outnumber_workers(&writer->job.lease)));
        caller_batch_clear(&writer->batch, batch_limit(writer));
    }
    return grow(writer, key_size, frame_size, &full);
}

static inline uint32_t partition_of(const faro_writer_options *options, const faro_record *record)
{
    if (options->numbered)
        return record->partition;
    if (options->partition)
        return options->partition(options->context, record->key, options->partitions);
    return partition_of_key((struct bytes){record->key.data, record->key.size},
                            options->partitions);
}

static inline faro_status append(struct faro_writer *writer, const faro_record *record)
{
    const struct framing *framing = &writer->callbacks.framing;
    struct record_buffer *buffer = &writer->batch.buffer;
    TRY(caller_batch_admit(writer->job.engine, record));
    uint32_t partition = partition_of(&writer->options, record);
    TRY(check_partition(writer, partition));

    size_t key_size = PARTITION_PREFIX_BYTES + (writer->options.sorted ? record->key.size : 0);
    size_t frame_size = framing_overhead(framing, record->key.size) + record->value.size;
    if (UNLIKELY(!caller_batch_has_room(&writer->batch, key_size, frame_size)))
        TRY(make_room(writer, key_size, frame_size));

    uint8_t *key = buffer->keys.data + buffer->key_bytes;
    uint8_t *frame = buffer->values.data + buffer->value_bytes;
    store_be32(key, partition);
    if (writer->options.sorted)
        bytes_store(key + PARTITION_PREFIX_BYTES, record->key);
    bytes_store(frame + framing_head(framing, record->key.size), record->value);
    TRY(framing_seal(framing, frame, record->key, record->value.size));
    record_buffer_commit(buffer, key_size, frame_size);
    return FARO_OK;
}

faro_status writer_put(struct faro_writer *writer, const faro_record *records, size_t count)
{

    if (!writer->buffered_records && !writer->earlier_records && !writer->batch.buffer.count)
        choose_buffering(writer);
    if (writer->buffers.count)
        return put_buffered(writer, records, count);
    for (size_t i = 0; i < count; i++)
        TRY(append(writer, &records[i]));
    return FARO_OK;
}

faro_status writer_open(struct faro_engine *engine, const faro_writer_options *options,
                        struct framing framing, struct faro_writer **opened)
{
    struct faro_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return fail_memory();
    writer->options = *options;
    writer->callbacks = (struct callbacks){
        .compare = options->compare,
        .combine = options->combine,
        .context = options->context,
        .prefix_bytes = PARTITION_PREFIX_BYTES,
        .framing = framing,
        .record_limit_bytes = engine->record_limit_bytes,
    };
    writer->batch = (struct caller_batch){
        .buffer.budget = &engine->budget,
        .sort_bytes = options->sorted ? KEY_SORT_BYTES : PARTITION_SORT_BYTES,
        .combines = options->combine != NULL,
    };
    job_open(&writer->job, engine, spill_for_lease, writer);
    writer->runs = callbacks_runs(&writer->callbacks, &writer->job);
    faro_status status = worker_open(&writer->job, &writer->worker);
    if (status)
        writer_close(writer);
    else
        *opened = writer;
    return status;
}

void writer_close(struct faro_writer *writer)
{
    lease_close(&writer->job.lease);
    writer_discard(writer);
    job_close(&writer->job);
    free(writer);
}
