/* Reads the input, once or (for ranges) twice, and puts each batch in partition order. */
#include "jobs/partition/job.h"

#include "codec/decoder.h"
#include "jobs/feed.h"
#include "sort/partition_sort.h"
#include "sort/scatter.h"

/* A batch of this size, with its entries, is gathered from the last-level cache. */
#define CACHED_BATCH_BYTES (12 * MIB)
/* A batch's memory for each partition: what is aimed for, and the least that is not deferred. */
#define SEGMENT_AIM_BYTES (64 * KIB)
#define SEGMENT_LEAST_BYTES (4 * KIB)
/* Batches grow with the input, so that it makes about this many maps at most. */
#define MAPS_PREFERRED 512
#define BATCH_BYTES_MAX GIB

/* The two passes of a range partitioning. Input that cannot be read again is kept in `stash`. */
struct passes {
    struct partition_job *job;
    struct runs stash;
};

struct lane {
    struct partition_job *job;
    struct worker *worker;
    struct feed *feed;
    struct assigner assigner;
    struct outlet outlet;
    struct region space; /* for entries or scattered segments, and the partition numbers */
    struct arena keyed;
};

/* Appending to files goes by serial number, which decoding several operands at once rules out. */
static bool appends_in_order(const char *const *operands, size_t count,
                             const struct partition_options *options)
{
    size_t compressed = 0, stem_size;
    for (size_t i = 0; i < count; i++)
        compressed += codec_of_name(operands[i], &stem_size) != CODEC_NONE;
    return options->files && !options->sort_by && !options->resumable && compressed < 2 &&
           options->partitioner != PARTITIONER_RANGE;
}

faro_status partition_open_input(struct faro_engine *engine, const char *const *operands,
                                 size_t count, struct input_options reading,
                                 struct partition_options *options, struct input **input)
{
    options->appends = appends_in_order(operands, count, options);
    reading.sequential = options->appends || options->partitioner == PARTITIONER_ROUND_ROBIN;
    reading.output = options->suffix;
    reading.columns = &options->sort_by;
    reading.column_count = options->sort_by != NULL;
    return input_open(engine, operands, count, &reading, input);
}

static size_t outlet_bytes(const struct input *input)
{
    return MIN(input->engine->work_bytes / input->engine->workers / 8, 16 * MIB);
}

static size_t most_batch_bytes(const struct input *input, const struct partition_options *options)
{
    size_t share = input->engine->work_bytes / input->engine->workers - outlet_bytes(input);
    /* Sort keys are copied once more, behind their partitions. */
    return MIN(options->sort_by ? share / 2 : share, BATCH_BYTES_MAX);
}

bool partition_merges(const struct input *input, const struct partition_options *options)
{
    size_t most = most_batch_bytes(input, options);
    if (options->resumable)
        return true;
    if (options->files)
        return !options->appends || most < options->count * SEGMENT_LEAST_BYTES;
    return MIN(most, input->size_bytes) < options->count * SEGMENT_LEAST_BYTES;
}

static bool may_scatter(const struct partition_job *job)
{
    return !job->files && !job->sort_key && !job->deferring;
}

static size_t batch_bytes(const struct partition_job *job)
{
    const struct input *input = job->input;
    size_t most = most_batch_bytes(input, job->options);
    if (partition_merges(input, job->options))
        return runs_batch_bytes(&job->deferred, most, 1, input->size_bytes);
    bool known = input->size_bytes != INPUT_SIZE_UNKNOWN;
    uint64_t expected = known ? input->size_bytes : 4 * job->engine->stats.bytes_in;
    uint64_t for_maps = (uint64_t)1 << bit_width(expected / MAPS_PREFERRED);
    uint64_t wanted = MAX(job->options->count * SEGMENT_AIM_BYTES, for_maps);
    return MIN(MAX(wanted, CACHED_BATCH_BYTES), may_scatter(job) ? most / 3 * 2 : most);
}

/* Whether the batch is deferred and, if not, its ticket for the plain files. */
static faro_status choose_path(struct lane *lane, const struct feed_batch *batch,
                               const struct selection *sorted, bool *deferred, uint64_t *ticket)
{
    struct partition_job *job = lane->job;
    if (!job->options->appends) {
        *deferred = job->deferring;
        return FARO_OK;
    }
    size_t segments = 0;
    for (size_t at = 0; at < sorted->count; at = partition_end(sorted, at))
        segments++;
    /* Once one batch is deferred all the later ones are, which keeps each file in order. */
    TRY(turn_wait(&job->turn, lane->worker, batch->serial));
    job->deferring |=
        segments > MAX(records_bytes(&batch->records) / (SEGMENT_LEAST_BYTES / 2), 16);
    *deferred = job->deferring;
    *ticket = *deferred ? 0 : job->tickets++;
    turn_pass(&job->turn, batch->serial + batch->records.count);
    return FARO_OK;
}

static faro_status emit_in_input_order(struct lane *lane, const struct feed_batch *batch,
                                       const uint32_t *partitions)
{
    struct partition_job *job = lane->job;
    uint32_t count = batch->records.count, highest = 0;
    uint64_t *entries = (uint64_t *)lane->space.data, ticket = 0;
    for (uint32_t i = 0; i < count; i++) {
        entries[i] = entry_make(partitions[i], 0, i);
        highest |= partitions[i];
    }
    struct selection sorted = {&batch->records,
                               partition_sort(entries, entries + count, count, highest + 1), count};
    bool deferred;
    TRY(choose_path(lane, batch, &sorted, &deferred, &ticket));
    if (!deferred)
        return job->files ? outlet_write_files(&lane->outlet, &sorted, ticket, false)
                          : outlet_write_map(&lane->outlet, &sorted, batch->position);
    if (job->files)
        part_files_count(job->files, &sorted);
    return runs_add_segments(&job->deferred, lane->worker, &sorted, batch->position);
}

static faro_status emit_in_key_order(struct lane *lane, const struct feed_batch *batch,
                                     const uint32_t *partitions)
{
    struct partition_job *job = lane->job;
    struct records keyed = batch->records, parts[2];
    size_t key_bytes = keyed.key_at[keyed.count] - keyed.key_at[0];
    struct arena *arena = &lane->keyed;
    arena_clear(arena);
    TRY(arena_reserve(arena, keyed.count, key_bytes + keyed.count * PARTITION_PREFIX_BYTES, 0));
    for (uint32_t i = 0; i < keyed.count; i++) {
        struct bytes key = records_key(&keyed, i);
        uint8_t *out = arena->keys.data + arena->key_bytes;
        store_be32(out, partitions[i]);
        copy_loosely(out + PARTITION_PREFIX_BYTES, key.data, key.size);
        arena_commit(arena, PARTITION_PREFIX_BYTES + key.size, 0);
    }
    keyed.keys = arena->keys.data;
    keyed.key_at = (const uint32_t *)arena->key_at.data;
    if (job->deferring)
        return runs_add(&job->deferred, lane->worker, &keyed, batch->position);

    struct selection sorted;
    TRY(runs_sort(&job->deferred, lane->worker, &keyed, parts, &sorted));
    entries_set_partitions(&sorted, (uint64_t *)lane->worker->sort_space.data);
    return outlet_write_map(&lane->outlet, &sorted, batch->position);
}

/* Room to scatter the batch in, or 0 if that would not fit beside it in the worker's share. */
static size_t scatter_bytes(const struct partition_job *job, const struct records *batch)
{
    if (!may_scatter(job))
        return 0;
    size_t bytes = round_up(segments_space_bytes(batch, job->options->count), sizeof(uint64_t));
    size_t spare = most_batch_bytes(job->input, job->options) - batch_bytes(job);
    return bytes <= spare + batch->count * (2 * sizeof(uint64_t) - sizeof(uint32_t)) ? bytes : 0;
}

static faro_status emit(struct lane *lane, const struct feed_batch *batch)
{
    const struct partition_job *job = lane->job;
    /* The partition numbers follow the scattered segments, or stand in for the spare entries. */
    size_t count = batch->records.count, scattered_bytes = scatter_bytes(job, &batch->records);
    size_t entry_bytes = job->sort_key || scattered_bytes ? 0 : count * sizeof(uint64_t);
    size_t front_bytes = scattered_bytes + entry_bytes;
    TRY(region_reserve(&lane->space, &job->engine->budget,
                       front_bytes + MAX(entry_bytes, count * sizeof(uint32_t))));
    uint32_t *partitions = (uint32_t *)(lane->space.data + front_bytes), done = 0;
    faro_status status =
        assign_partitions(&lane->assigner, &batch->records, batch->serial, partitions, &done);
    if (status)
        return lane->feed ? feed_reject(lane->feed, done, status) : status;
    if (lane->feed)
        TRY(feed_take_notes(lane->feed, job->input->key, &lane->assigner.keys));
    if (scattered_bytes) {
        segments_scatter(&batch->records, partitions, job->options->count, lane->space.data);
        return outlet_write_scattered(&lane->outlet, &batch->records, lane->space.data,
                                      batch->position);
    }
    if (!job->sort_key)
        return emit_in_input_order(lane, batch, partitions);
    status = emit_in_key_order(lane, batch, partitions);
    /* The copy of a very long key goes before another worker can meet one. */
    region_shrink(&lane->keyed.keys, most_batch_bytes(job->input, job->options) / 2);
    return status;
}

static struct lane lane_of(struct partition_job *job, struct worker *worker)
{
    return (struct lane){
        .job = job,
        .worker = worker,
        .assigner = {.job = job},
        .outlet = {job, worker, .memory_bytes = outlet_bytes(job->input)},
        .keyed = {.budget = &job->engine->budget},
    };
}

static faro_status lane_open_feed(struct lane *lane)
{
    const struct partition_job *job = lane->job;
    struct feed_options options = {
        .key = job->sort_key,
        .extra_bytes = job->sort_key ? KEY_SORT_BYTES : 2 * sizeof(uint64_t),
    };
    return feed_open(job->input, lane->worker, &options, &lane->feed);
}

static faro_status lane_close(struct lane *lane, faro_status status)
{
    feed_close(lane->feed);
    assigner_free(&lane->assigner);
    region_free(&lane->space);
    arena_free(&lane->keyed);
    return outlet_close(&lane->outlet, status);
}

static faro_status emit_input(struct worker *worker, void *job)
{
    struct lane lane = lane_of(job, worker);
    struct feed_batch batch;
    faro_status status = lane_open_feed(&lane);
    while (!status && !(status = feed_next(lane.feed, batch_bytes(job), &batch)) &&
           batch.records.count)
        status = emit(&lane, &batch);
    return lane_close(&lane, status);
}

static faro_status sample_lot(struct assigner *assigner, const struct records *keyed,
                              uint32_t first, void *context, uint32_t *done)
{
    struct position position = *(const struct position *)context;
    position.record += first;
    *done = 0;
    return ranges_sample(&assigner->job->ranges, keyed, position);
}

static faro_status sample_batch(struct lane *lane, struct feed_batch *batch, struct runs *stash)
{
    uint32_t done;
    faro_status status =
        assigner_visit_keys(&lane->assigner, &batch->records, sample_lot, &batch->position, &done);
    if (status)
        return feed_reject(lane->feed, done, status);
    TRY(feed_take_notes(lane->feed, lane->job->input->key, &lane->assigner.keys));
    if (lane->job->input->rewindable)
        return FARO_OK;
    struct run run = {.position = batch->position};
    status = spill_append(lane->worker, &run.spill, &(struct selection){.parts = &batch->records});
    if (status)
        spill_free(lane->job->engine, &run.spill);
    return status ?: runs_adopt(stash, &run);
}

static faro_status sample_input(struct worker *worker, void *context)
{
    struct passes *passes = context;
    struct lane lane = lane_of(passes->job, worker);
    struct feed_batch batch;
    faro_status status = lane_open_feed(&lane);
    /* The sample may take half of the memory. */
    size_t most = most_batch_bytes(lane.job->input, lane.job->options) / 2;
    while (!status && !(status = feed_next(lane.feed, MIN(batch_bytes(lane.job), most), &batch)) &&
           batch.records.count)
        status = sample_batch(&lane, &batch, &passes->stash);
    return lane_close(&lane, status);
}

static faro_status emit_run(struct lane *lane, struct run *run, struct arena *arena,
                            struct region *buffer)
{
    struct faro_engine *engine = lane->job->engine;
    struct feed_batch batch = {.position = run->position};
    arena_clear(arena);
    for (size_t block = 0; block < run->spill.block_count; block++) {
        struct records records;
        TRY(spill_load(lane->worker, &run->spill, block, buffer, &records));
        spill_drop(engine, &run->spill, block);
        TRY(arena_append_all(arena, &records));
        region_shrink(buffer, spill_load_bytes(engine));
    }
    engine->stats.done_bytes += run->spill.bytes;
    batch.records = arena_records(arena);
    return emit(lane, &batch);
}

static faro_status emit_stash(struct worker *worker, void *context)
{
    struct passes *passes = context;
    struct lane lane = lane_of(passes->job, worker);
    struct arena arena = {.budget = &worker->engine->budget};
    struct region buffer = {0};
    faro_status status = FARO_OK;
    for (bool more = true; more && !status;) {
        struct runs one;
        status = runs_take(&passes->stash, 0, &one);
        more = one.count;
        if (more)
            status = worker_check(worker) ?: emit_run(&lane, one.list, &arena, &buffer);
        runs_free(&one);
    }
    arena_free(&arena);
    region_free(&buffer);
    return lane_close(&lane, status);
}

static faro_status find_ranges(struct passes *passes, unsigned workers)
{
    struct partition_job *job = passes->job;
    stats_phase(&job->engine->stats, "sample", job->input->stored_bytes);
    TRY(workers_run(job->engine, workers, sample_input, passes));
    TRY(ranges_settle(&job->ranges, job->options->count));
    return job->input->rewindable ? input_rewind(job->input) : FARO_OK;
}

static faro_status emit_ranges(struct passes *passes, unsigned workers)
{
    struct partition_job *job = passes->job;
    struct faro_engine *engine = job->engine;
    TRY(find_ranges(passes, workers));
    if (job->input->rewindable) {
        stats_phase(&engine->stats, "partition", job->input->stored_bytes);
        return workers_run(engine, workers, emit_input, job);
    }
    stats_phase(&engine->stats, "partition", passes->stash.bytes);
    return workers_run(engine, runs_readers(&passes->stash, workers), emit_stash, passes);
}

static void save_job(void *context, struct packer *packer)
{
    const struct partition_job *job = context;
    ranges_save(&job->ranges, packer);
    if (job->files)
        part_files_save(job->files, packer);
}

static faro_status restore_job(void *context, struct unpacker *unpacker)
{
    struct partition_job *job = context;
    TRY(ranges_restore(&job->ranges, unpacker));
    return job->files ? part_files_restore(job->files, unpacker) : FARO_OK;
}

static faro_status emit_resumably(struct partition_job *job, unsigned workers)
{
    struct resume *resume = job->options->resume;
    struct resumable reading = {&job->deferred, workers, emit_input, job, save_job, restore_job};
    if (job->options->partitioner == PARTITIONER_RANGE && !resume_has_checkpoint(resume)) {
        TRY(find_ranges(&(struct passes){.job = job}, workers));
        TRY(resume_checkpoint(resume, &reading));
    }
    stats_phase(&job->engine->stats, "partition", job->input->stored_bytes);
    return resume_read(resume, &reading);
}

static faro_status emit_all(struct partition_job *job)
{
    unsigned workers = engine_workers_for(job->engine, job->input->size_bytes);
    if (job->options->resume)
        return emit_resumably(job, workers);
    if (job->options->partitioner != PARTITIONER_RANGE) {
        stats_phase(&job->engine->stats, "partition", job->input->stored_bytes);
        return workers_run(job->engine, workers, emit_input, job);
    }
    struct passes passes = {job, {.engine = job->engine}};
    faro_status status = emit_ranges(&passes, workers);
    runs_free(&passes.stash);
    return status;
}

faro_status partition_run(struct input *input, const struct partition_options *options)
{
    struct faro_engine *engine = input->engine;
    struct partition_job job = {
        .engine = engine,
        .input = input,
        .options = options,
        .ranges = {.budget = &engine->budget},
        .deferring = partition_merges(input, options),
        .deferred = {.engine = engine},
        .turn = TURN_INIT,
    };
    faro_status status = destination_open(&job);
    status = status ?: emit_all(&job);
    status = status ?: input_finish(input);
    stats_note(&engine->stats, "merged", "%s", job.deferred.count ? "yes" : "no");
    status = status ?: outlet_write_deferred(&job);
    status = status ?: destination_commit(&job);
    runs_free(&job.deferred);
    ranges_free(&job.ranges);
    destination_close(&job);
    return status;
}
