#include "ops/partition/partition_writer.h"

#include "ops/phases.h"
#include "sink/shards.h"
#include "sort/partition_sort.h"
#include "sort/scatter.h"

/* A merged map aims for segments this long, and no longer, so that skew can be split by map. */
#define MERGED_SEGMENT_BYTES (64 * KIB)
#define MERGED_MAP_LEAST_BYTES (64 * MIB)
/* With less for each partition, a map would be mostly index. */
#define MERGED_SEGMENT_LEAST_BYTES 64

static faro_status begin_map(struct partition_writer *writer, uint64_t expected_bytes)
{
    const struct partition *partition = writer->partition;
    struct map_output_options options = {
        .partitions = partition->count,
        .codec = partition->sink->options->schema.codec,
        .level = partition->sink->options->level,
        .memory_bytes = writer->memory_bytes,
        .direct = engine_goes_direct(partition->job->engine, partition->input->size_bytes) ||
                  engine_goes_direct(partition->job->engine, partition->job->stats.bytes_in),
    };
    if (writer->map && options.direct != writer->direct) {
        map_output_close(writer->map);
        writer->map = NULL;
    }
    writer->direct = options.direct;
    if (!writer->map)
        TRY(map_output_open(writer->worker, &options, &writer->map));
    return map_output_begin(writer->map, partition->sink->builder, expected_bytes);
}

static faro_status end_map(struct partition_writer *writer, struct position position,
                           uint64_t records)
{
    writer->partition->job->stats.records_out += records;
    return map_output_end(writer->map, position, records);
}

faro_status partition_write_scattered(struct partition_writer *writer, const struct records *batch,
                                      const void *space, struct position position)
{
    TRY(begin_map(writer, records_bytes(batch)));
    for (uint32_t i = 0; i < writer->partition->count; i++)
        TRY(map_output_write(writer->map, i, segments_get(space, i)));
    return end_map(writer, position, batch->count);
}

faro_status partition_write_map(struct partition_writer *writer, const struct selection *sorted,
                                struct position position)
{
    const struct records *batch = sorted->parts;
    TRY(begin_map(writer, batch->value_at[batch->count] - batch->value_at[0]));
    TRY(map_output_append(writer->map, sorted));
    return end_map(writer, position, sorted->count);
}

static faro_status begin_piece(struct partition_writer *writer, uint64_t ticket)
{
    if (!writer->files.sink)
        TRY(sink_writer_open(&writer->files, writer->partition->sink, writer->worker,
                             writer->memory_bytes));
    sink_begin_piece(&writer->files, ticket, ticket + 1);
    return FARO_OK;
}

faro_status partition_write_files(struct partition_writer *writer, const struct selection *sorted,
                                  uint64_t ticket)
{
    TRY(begin_piece(writer, ticket));
    TRY(sink_write_partition_shards(&writer->files, sorted));
    return sink_end_piece(&writer->files);
}

faro_status partition_write_scattered_files(struct partition_writer *writer, const void *space,
                                            uint64_t ticket)
{
    TRY(begin_piece(writer, ticket));
    TRY(sink_write_segments(&writer->files, space, writer->partition->count));
    return sink_end_piece(&writer->files);
}

faro_status partition_writer_close(struct partition_writer *writer, faro_status status)
{
    map_output_close(writer->map);
    return sink_writer_close(&writer->files, status);
}

static faro_status slice_to_files(void *context, const struct slice *slice,
                                  struct sink_writer *writer)
{
    const struct partition *partition = context;
    entries_set_partitions(&slice->records);
    if (partition->sort_key || partition->cuts)
        return sink_write_partition_shards(writer, &slice->records);
    return sink_write_partitions(writer, &slice->records, true);
}

static faro_status slice_to_map(void *map, struct worker *unused, const struct slice *slice)
{
    (void)unused;
    entries_set_partitions(&slice->records);
    return map_output_append(map, &slice->records);
}

static faro_status merge_into_map(struct partition_writer *writer, struct runs *group,
                                  size_t memory_bytes)
{
    struct position position = group->list[0].position;
    uint64_t records = 0;
    for (size_t i = 0; i < group->count; i++)
        records += group->list[i].records;
    TRY(begin_map(writer, group->bytes));
    TRY(merge_alone(group, writer->worker, memory_bytes, slice_to_map, writer->map));
    return end_map(writer, position, records);
}

struct map_merges {
    struct partition *partition;
    uint64_t map_bytes;
};

static faro_status merge_into_maps(struct worker *worker, void *context)
{
    const struct map_merges *merges = context;
    size_t eighth = worker->job->work_bytes / worker->count / 8;
    struct partition_writer writer = {merges->partition, worker, .memory_bytes = eighth};
    faro_status status = FARO_OK;
    for (bool more = true; more && !status;) {
        struct runs group;
        status = runs_take(&merges->partition->deferred, merges->map_bytes, &group);
        more = group.count;
        if (more)
            status = merge_into_map(&writer, &group, 7 * eighth);
        runs_free(&group);
    }
    return partition_writer_close(&writer, status);
}

faro_status partition_write_deferred(struct partition *partition)
{
    struct job *job = partition->job;
    uint64_t bytes = partition->deferred.bytes, count = partition->count;
    if (partition->files)
        return merge_phase_run(&(struct merge_phase){.runs = &partition->deferred,
                                                     .sink = partition->sink,
                                                     .write = slice_to_files,
                                                     .context = partition,
                                                     .first_ticket = partition->tickets});
    stats_phase(&job->stats, "merge", bytes);
    if (partition->makes_one_map)
        return workers_run(job, 1, merge_into_maps, &(struct map_merges){partition, UINT64_MAX});
    unsigned workers = runs_readers(&partition->deferred, job_workers_for(job, bytes));
    uint64_t map_bytes = CLAMP(bytes / workers, count * MERGED_SEGMENT_LEAST_BYTES,
                               MAX(count * MERGED_SEGMENT_BYTES, MERGED_MAP_LEAST_BYTES));
    return workers_run(job, workers, merge_into_maps, &(struct map_merges){partition, map_bytes});
}
