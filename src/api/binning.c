/* How a writer divides its memory between its bins and its batch, and moves blocks between them. */
#include "api/writer.h"

/* With less of the pool for each partition, blocks would be too short to compress well. */
#define PARTITION_LEAST_BYTES (8 * KIB)

static size_t pool_limit(uint32_t partitions, size_t allowance)
{
    /* In rotation, little over half of the room fills most blocks, and fresh pages are costly. */
    size_t ample = round_up(bins_ample_bytes(partitions) / 8 * 5, HUGE_PAGE_BYTES);
    return CLAMP(MIN(ample, allowance / 3 * 2), BINS_LEAST_BYTES, GIB);
}

void binning_choose(struct faro_writer *writer)
{
    const faro_writer_options *options = &writer->options;
    size_t pool_bytes = pool_limit(options->partitions, tenant_allowance(&writer->tenant));
    bool suits = options->numbered && !options->sorted && options->framing == FARO_FRAMING_RAW &&
                 options->codec == FARO_CODEC_LZ4 &&
                 pool_bytes / options->partitions >= PARTITION_LEAST_BYTES;
    writer->bins = (struct bins){.budget = writer->intake.arena.budget,
                                 .count = suits ? options->partitions : 0};
}

size_t binning_share(const struct faro_writer *writer, size_t allowance)
{
    if (!writer->bins.count)
        return 0;
    size_t planned = pool_limit(writer->bins.count, allowance);
    return MIN(MAX(planned, bins_bytes(&writer->bins)), allowance);
}

static faro_status make_room_for_block(struct faro_writer *writer)
{
    return intake_has_room(&writer->intake, PARTITION_KEY_BYTES, BIN_ENCODED_BYTES)
               ? FARO_OK
               : writer_make_room(writer, PARTITION_KEY_BYTES, BIN_ENCODED_BYTES);
}

static faro_status empty_bin(struct faro_writer *writer, uint32_t partition)
{
    struct arena *arena = &writer->intake.arena;
    size_t size;
    TRY(make_room_for_block(writer));
    TRY(bins_encode(&writer->bins, partition, arena->values.data + arena->value_bytes, &size));
    store_be32(arena->keys.data + arena->key_bytes, partition);
    arena_commit(arena, PARTITION_KEY_BYTES, size);
    return FARO_OK;
}

/* The batch goes first, or a host's last memory would go to bins that have nowhere to empty. */
static faro_status reserve(struct faro_writer *writer, size_t pool_bytes)
{
    size_t batch_bytes = pool_bytes <= HUGE_PAGE_BYTES
                             ? pool_bytes / 3 + BIN_ENCODED_BYTES
                             : round_up(pool_bytes / 3, HUGE_PAGE_BYTES) - SLACK_BYTES;
    faro_status status = intake_reserve(&writer->intake, batch_bytes);
    if (!status)
        status = bins_reserve(&writer->bins, pool_bytes - SLACK_BYTES);
    writer_hold(writer);
    return status;
}

static size_t next_pool_bytes(const struct faro_writer *writer)
{
    size_t limit = pool_limit(writer->bins.count, tenant_allowance(&writer->tenant));
    /* Whole huge pages, because the rest would be faulted in small ones. */
    size_t unit = limit < HUGE_PAGE_BYTES ? PAGE_BYTES : HUGE_PAGE_BYTES;
    size_t size = writer->bins.pool.size;
    return MIN(round_up(size + size / 2 + 1, HUGE_PAGE_BYTES), limit / unit * unit);
}

static faro_status open_bins(struct faro_writer *writer)
{
    TRY(make_room_for_block(writer));
    for (size_t size = next_pool_bytes(writer);; size /= 2) {
        faro_status status = reserve(writer, size);
        if (status != FARO_E_MEMORY || size / 2 < BINS_LEAST_BYTES)
            return status;
    }
}

/* Grows the pool, or frees some of it. */
static faro_status find_chunks(struct faro_writer *writer)
{
    size_t size = next_pool_bytes(writer);
    if (writer->bins_refused || size <= writer->bins.pool.size + SLACK_BYTES)
        return empty_bin(writer, bins_next_filled(&writer->bins));
    faro_status status = reserve(writer, size);
    writer->bins_refused = status == FARO_E_MEMORY;
    return writer->bins_refused ? FARO_OK : status;
}

static faro_status add_slowly(struct faro_writer *writer, uint32_t partition, struct bytes bytes)
{
    while ((bytes = bins_add(&writer->bins, partition, bytes)).size)
        TRY(bins_size(&writer->bins, partition) == BIN_BYTES ? empty_bin(writer, partition)
                                                             : find_chunks(writer));
    return FARO_OK;
}

faro_status binning_put(struct faro_writer *writer, const faro_record *records, size_t count)
{
    if (count && !writer->bins.pool.data)
        TRY(open_bins(writer));
    writer->binned_records += count;
    for (const faro_record *record = records; count--; record++) {
        struct bytes bytes = {record->value.data, record->value.size};
        TRY(intake_admit(writer->tenant.engine, record));
        TRY(writer_check_partition(writer, record->partition));
        if (bytes.size && UNLIKELY(!bins_add_quickly(&writer->bins, record->partition, bytes)))
            TRY(add_slowly(writer, record->partition, bytes));
    }
    return FARO_OK;
}

faro_status binning_flush(struct faro_writer *writer)
{
    for (uint32_t partition = 0; partition < writer->bins.count; partition++)
        if (bins_size(&writer->bins, partition))
            TRY(empty_bin(writer, partition));
    bins_free(&writer->bins);
    writer->bins_refused = false;
    return FARO_OK;
}
