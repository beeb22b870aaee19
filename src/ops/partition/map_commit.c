#include "ops/partition/map_commit.h"

#include "merge/merge.h"
#include "sort/partition_sort.h"

#define OUTPUT_BYTES (4 * MIB)
/* Records between two checks for cancellation. */
#define CHECK_RECORDS 2048

/* What a high level's encoder takes beyond the usual one, for which OUTPUT_BYTES has room. */
static size_t level_bytes(const struct faro_writer *writer)
{
    return encoder_memory_bytes(CODEC_ZSTD, (int)writer->options.level) -
           encoder_memory_bytes(CODEC_ZSTD, 0);
}

/* Otherwise the batch must be spilled, to make room. */
static bool encoder_fits_beside_batch(const struct faro_writer *writer)
{
    size_t bytes = level_bytes(writer);
    if (!bytes || !writer->batch.buffer.count)
        return true;
    if (budget_charge(writer->job.budget, bytes + OUTPUT_BYTES) != FARO_OK)
        return false;
    budget_release(writer->job.budget, bytes + OUTPUT_BYTES);
    return true;
}

static faro_status begin_output(struct map_commit *commit, size_t memory_bytes,
                                uint64_t expected_bytes)
{
    struct faro_writer *writer = commit->writer;
    struct map_output_options options = {
        .partitions = writer->options.partitions,
        .codec = writer->buffers.count ? FARO_CODEC_NONE : writer->options.codec,
        .level = (int)writer->options.level,
        .memory_bytes = MIN(memory_bytes, expected_bytes) + level_bytes(writer),
        /* O_DIRECT would change the caller's descriptor. */
        .direct = commit->builder && engine_goes_direct(writer->job.engine, expected_bytes),
        .observe = commit->sums.kind ? segment_sums_add : NULL,
        .context = &commit->sums,
    };
    TRY(map_output_open(&writer->worker, &options, &commit->output));
    if (commit->builder)
        return map_output_begin(commit->output, commit->builder, expected_bytes);
    map_output_begin_fd(commit->output, commit->fd, "the map's file", commit->offset,
                        commit->lengths);
    return FARO_OK;
}

/* What is left in a partition's buffer ends its segment. */
static faro_status append_buffers(struct map_commit *commit, uint32_t end)
{
    struct partition_buffers *buffers = &commit->writer->buffers;
    for (; commit->next_buffer < MIN(end, buffers->count); commit->next_buffer++) {
        uint8_t block[ENCODED_BLOCK_BYTES];
        size_t size;
        if (!partition_buffers_size(buffers, commit->next_buffer))
            continue;
        TRY(job_check(&commit->writer->job));
        TRY(partition_buffers_encode(buffers, commit->next_buffer, block, &size));
        TRY(map_output_write(commit->output, commit->next_buffer, (struct bytes){block, size}));
    }
    return FARO_OK;
}

static faro_status append_records(struct map_commit *commit, const struct selection *records)
{
    bool sorted = commit->writer->options.sorted;
    for (size_t begin = 0; begin < records->count; begin += CHECK_RECORDS) {
        struct selection some =
            selection_range(records, begin, MIN(begin + CHECK_RECORDS, records->count));
        TRY(job_check(&commit->writer->job));
        if (sorted) { /* sorting by key leaves the entries without partitions */
            entries_set_partitions(&some);
            commit->records += some.count;
        }
        TRY(map_output_append(commit->output, &some));
    }
    return FARO_OK;
}

/* The records of unsorted runs, and of partition buffers, are pieces of segments. */
static faro_status append_pieces(struct map_commit *commit, const struct selection *pieces)
{
    TRY(job_check(&commit->writer->job));
    for (size_t i = 0; i < pieces->count; i++) {
        uint32_t partition = load_be32(selection_key(pieces, i).data);
        TRY(append_buffers(commit, partition));
        TRY(map_output_write(commit->output, partition, selection_value(pieces, i)));
    }
    return FARO_OK;
}

static faro_status write_batch(struct map_commit *commit, const struct selection *sorted,
                               size_t memory_bytes)
{
    const struct partition_buffers *buffers = &commit->writer->buffers;
    TRY(begin_output(commit, memory_bytes,
                     commit->writer->batch.buffer.value_bytes + buffers->fresh / 2));
    if (!buffers->count)
        return append_records(commit, sorted);
    TRY(append_pieces(commit, sorted));
    return append_buffers(commit, buffers->count);
}

static faro_status write_slice(void *context, struct worker *unused, const struct slice *slice)
{
    (void)unused;
    struct map_commit *commit = context;
    return (commit->writer->options.sorted ? append_records : append_pieces)(commit,
                                                                             &slice->records);
}

static faro_status write_runs(struct map_commit *commit, size_t memory_bytes)
{
    struct faro_writer *writer = commit->writer;
    size_t output_bytes = MIN(memory_bytes / 4, OUTPUT_BYTES);
    TRY(begin_output(commit, output_bytes, writer->runs.bytes));
    return merge_alone(&writer->runs, &writer->worker, memory_bytes - output_bytes, write_slice,
                       commit);
}

faro_status map_commit_run(struct map_commit *commit)
{
    struct faro_writer *writer = commit->writer;
    struct records parts[2];
    struct selection sorted;
    bool merges = writer->earlier_records != 0 || !encoder_fits_beside_batch(writer);
    if (writer->buffers.count)
        commit->records = writer->buffered_records;
    else if (!writer->options.sorted)
        commit->records = writer->earlier_records + writer->batch.buffer.count;
    TRY(merges ? writer_spill_all(writer) : writer_sort(writer, parts, &sorted));
    /* The buffers are planned from what a host has left once it has granted the encoder. */
    TRY(budget_charge(writer->job.budget, level_bytes(writer)));
    size_t memory_bytes = lease_fix(&writer->job.lease, merges ? SIZE_MAX : OUTPUT_BYTES);
    budget_release(writer->job.budget, level_bytes(writer));

    lease_take_permit(&writer->job.lease);
    faro_status status =
        merges ? write_runs(commit, memory_bytes) : write_batch(commit, &sorted, memory_bytes);
    if (!status)
        status = map_output_end(commit->output, (struct position){.input = commit->map},
                                commit->records);
    map_output_close(commit->output);
    writer_discard(writer);
    lease_return_permit(&writer->job.lease);
    writer->committed = true;
    lease_fix(&writer->job.lease, 0);
    return status;
}
