/* Writes batches, and the merge of the deferred runs, as map outputs or into plain files. */
#include "jobs/partition/job.h"

#include "shuffle/merge.h"
#include "sort/partition_sort.h"
#include "sort/scatter.h"

#define PIECES_PER_CALL 1024
/* A merged map aims for segments this long, and no longer, so that skew can be split by map. */
#define MERGED_SEGMENT_BYTES (64 * KIB)
#define MERGED_MAP_LEAST_BYTES (64 * MIB)
/* With less for each partition, a map would be mostly index. */
#define MERGED_SEGMENT_LEAST_BYTES 64

static faro_status begin_map(struct outlet *outlet, uint64_t expected_bytes)
{
    const struct partition_job *job = outlet->job;
    struct map_output_options options = {
        .partitions = job->options->count,
        .codec = job->options->codec,
        .memory_bytes = outlet->memory_bytes,
        .direct = engine_goes_direct(job->engine, job->input->size_bytes) ||
                  engine_goes_direct(job->engine, job->engine->stats.bytes_in),
    };
    if (outlet->map && options.direct != outlet->direct) {
        map_output_close(outlet->map);
        outlet->map = NULL;
    }
    outlet->direct = options.direct;
    if (!outlet->map)
        TRY(map_output_open(outlet->worker, &options, &outlet->map));
    return map_output_begin(outlet->map, job->builder, expected_bytes);
}

static faro_status end_map(struct outlet *outlet, struct position position, uint64_t records)
{
    outlet->job->engine->stats.records_out += records;
    return map_output_end(outlet->map, position, records);
}

faro_status outlet_write_scattered(struct outlet *outlet, const struct records *batch,
                                   const void *space, struct position position)
{
    TRY(begin_map(outlet, records_bytes(batch)));
    for (uint32_t partition = 0; partition < outlet->job->options->count; partition++)
        TRY(map_output_write(outlet->map, partition, segments_get(space, partition)));
    return end_map(outlet, position, batch->count);
}

faro_status outlet_write_map(struct outlet *outlet, const struct selection *sorted,
                             struct position position)
{
    const struct records *batch = sorted->parts;
    TRY(begin_map(outlet, batch->value_at[batch->count] - batch->value_at[0]));
    TRY(map_output_append(outlet->map, sorted));
    return end_map(outlet, position, sorted->count);
}

faro_status outlet_write_files(struct outlet *outlet, const struct selection *sorted,
                               uint64_t ticket, bool fragments)
{
    if (!outlet->port)
        TRY(part_port_open(outlet->job->files, outlet->worker, outlet->memory_bytes,
                           &outlet->port));
    struct part_piece pieces[PIECES_PER_CALL];
    for (size_t begin = 0; begin < sorted->count;) {
        size_t count = 0;
        while (begin < sorted->count && count < PIECES_PER_CALL) {
            size_t end = partition_end(sorted, begin);
            pieces[count++] = (struct part_piece){.file = entry_partition(sorted->entries[begin]),
                                                  .records = selection_range(sorted, begin, end),
                                                  .fragments = fragments};
            begin = end;
        }
        TRY(part_port_write(outlet->port, ticket, pieces, count, begin == sorted->count));
    }
    return FARO_OK;
}

faro_status outlet_close(struct outlet *outlet, faro_status status)
{
    if (outlet->port && !status)
        status = part_port_drain(outlet->port);
    part_port_close(outlet->port);
    map_output_close(outlet->map);
    return status;
}

struct merging {
    struct partition_job *job;
    size_t memory_bytes; /* for each worker's merge, when they have one each */
    uint64_t map_bytes;
    struct merge *shared; /* or the one merge of them all */
};

static faro_status write_slices(struct outlet *outlet, struct merge *merge, struct slice *slice)
{
    const struct partition_job *job = outlet->job;
    for (;;) {
        TRY(merge_next(merge, outlet->worker, slice));
        if (!slice->records.count)
            return FARO_OK;
        entries_set_partitions(&slice->records, (uint64_t *)slice->space.data);
        if (job->files)
            TRY(outlet_write_files(outlet, &slice->records, job->tickets + slice->ticket,
                                   !job->sort_key));
        else
            TRY(map_output_append(outlet->map, &slice->records));
    }
}

static faro_status write_merge(struct outlet *outlet, struct merge *merge)
{
    struct slice slice = {0};
    faro_status status = write_slices(outlet, merge, &slice);
    slice_close(&slice);
    return status;
}

static faro_status merge_into_map(struct outlet *outlet, struct runs *group, size_t memory_bytes)
{
    struct position position = group->list[0].position;
    uint64_t records = 0;
    for (size_t i = 0; i < group->count; i++)
        records += group->list[i].records;
    TRY(begin_map(outlet, group->bytes));
    struct merge *merge;
    TRY(merge_open(group, outlet->worker, memory_bytes, &merge));
    faro_status status = write_merge(outlet, merge);
    merge_close(merge);
    return status ?: end_map(outlet, position, records);
}

static faro_status merge_into_maps(struct worker *worker, void *context)
{
    struct merging *merging = context;
    struct outlet outlet = {merging->job, worker, .memory_bytes = merging->memory_bytes / 7};
    faro_status status = FARO_OK;
    for (bool more = true; more && !status;) {
        struct runs group;
        status = runs_take(&merging->job->deferred, merging->map_bytes, &group);
        more = group.count;
        if (more)
            status = merge_into_map(&outlet, &group, merging->memory_bytes);
        runs_free(&group);
    }
    return outlet_close(&outlet, status);
}

static faro_status merge_into_files(struct worker *worker, void *context)
{
    struct merging *merging = context;
    struct outlet outlet = {merging->job, worker, .memory_bytes = merging->memory_bytes};
    return outlet_close(&outlet, write_merge(&outlet, merging->shared));
}

faro_status outlet_write_deferred(struct partition_job *job)
{
    struct faro_engine *engine = job->engine;
    struct merging merging = {.job = job};
    uint64_t bytes = job->deferred.bytes, count = job->options->count;
    if (!job->deferred.count)
        return FARO_OK;
    stats_phase(&engine->stats, "merge", bytes);
    if (job->files) {
        TRY(merge_open(&job->deferred, NULL, engine->work_bytes / 4 * 3, &merging.shared));
        unsigned workers = merge_workers(merging.shared);
        merging.memory_bytes =
            MIN(engine->work_bytes / 4 / workers, 2 * merge_slice_bytes(merging.shared));
        faro_status status = workers_run(engine, workers, merge_into_files, &merging);
        merge_close(merging.shared);
        return status;
    }
    unsigned workers = runs_readers(&job->deferred, engine_workers_for(engine, bytes));
    merging.memory_bytes = engine->work_bytes / workers / 8 * 7;
    merging.map_bytes = CLAMP(bytes / workers, count * MERGED_SEGMENT_LEAST_BYTES,
                              MAX(count * MERGED_SEGMENT_BYTES, MERGED_MAP_LEAST_BYTES));
    return workers_run(engine, workers, merge_into_maps, &merging);
}
