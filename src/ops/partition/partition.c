/* Reads the input, once or (for ranges) twice, and puts each batch in partition order. */
#include "ops/partition/partition.h"

#include "ops/partition/partition_writer.h"
#include "ops/partition/partitioner.h"
#include "ops/phases.h"
#include "sink/files_sink.h"
#include "sort/partition_sort.h"
#include "sort/scatter.h"

/* A batch's memory for each partition: what is aimed for, and the least that is not deferred. */
#define SEGMENT_AIM_BYTES (64 * KIB)
#define SEGMENT_LEAST_BYTES (4 * KIB)
/* Batches grow with the input, so that it makes about this many maps at most. */
#define MAPS_PREFERRED 512

struct partition_worker {
    struct assigner assigner;
    struct partition_writer writer;
};

static size_t writer_bytes(const struct partition *partition)
{
    return MIN(partition->job->work_bytes / partition->job->workers / 8, 16 * MIB);
}

static size_t most_batch_bytes(const struct partition *partition)
{
    size_t share = partition->job->work_bytes / partition->job->workers - writer_bytes(partition);
    /* Sort keys are copied once more, behind their partitions. */
    return MIN(partition->sort_by || partition->cuts ? share / 2 : share, BATCH_BYTES_MAX);
}

static bool may_scatter(const struct partition *partition)
{
    const struct sink *sink = partition->sink;
    /* The room to scatter in must not make a batch so small that it is deferred. */
    bool has_room = most_batch_bytes(partition) >= 2 * partition->count * SEGMENT_LEAST_BYTES;
    if (partition->files && (!partition->count || !has_room || sink->codec || sink->direct))
        return false;
    return !partition->sort_key && !partition->merges && !partition->cuts;
}

static size_t batch_bytes(void *context)
{
    const struct partition *partition = context;
    uint64_t input_bytes = partition->input->size_bytes;
    size_t most = most_batch_bytes(partition);
    if (partition->merges)
        return runs_batch_bytes(&partition->deferred, most, 1, input_bytes);
    if (input_bytes == INPUT_SIZE_UNKNOWN)
        input_bytes = 4 * partition->job->stats.bytes_in;
    uint64_t for_maps = (uint64_t)1 << bit_width(input_bytes / MAPS_PREFERRED);
    uint64_t wanted = MAX(partition->count * SEGMENT_AIM_BYTES, for_maps);
    return MIN(MAX(wanted, CACHED_BATCH_BYTES), may_scatter(partition) ? most / 3 * 2 : most);
}

/* With more segments than this, a batch would append too little to each of its files. */
static size_t most_segments(const struct records *batch)
{
    return MAX(records_bytes(batch) / (SEGMENT_LEAST_BYTES / 2), 16);
}

static size_t count_segments(const struct selection *sorted)
{
    size_t segments = 0;
    for (size_t at = 0; at < sorted->count; at = partition_end(sorted, at))
        segments++;
    return segments;
}

/* Whether a batch for plain files is deferred and, if not, its ticket. */
static faro_status take_ticket(struct partition *partition, struct worker *worker,
                               const struct input_batch *batch, size_t segments, bool *deferred,
                               uint64_t *ticket)
{
    /* Once one batch is deferred all the later ones are, which keeps each file in order. */
    TRY(turn_wait(&partition->turn, worker, batch->serial));
    partition->deferring |= segments > most_segments(&batch->records);
    *deferred = partition->deferring;
    *ticket = *deferred ? 0 : partition->tickets++;
    turn_pass(&partition->turn, batch->serial + batch->records.count);
    return FARO_OK;
}

/* As a run of single records, whose keys are their partitions. */
static faro_status defer_records(struct partition_writer *writer, const struct selection *sorted,
                                 struct position position)
{
    struct record_buffer *keys = &writer->worker->rows;
    record_buffer_clear(keys);
    TRY(record_buffer_reserve(keys, sorted->count, sorted->count * PARTITION_PREFIX_BYTES, 0));
    for (size_t i = 0; i < sorted->count; i++) {
        uint64_t entry = sorted->entries[i];
        store_be32(keys->keys.data + (size_t)entry_ordinal(entry) * PARTITION_PREFIX_BYTES,
                   entry_partition(entry));
        record_buffer_commit(keys, PARTITION_PREFIX_BYTES, 0);
    }
    struct records keyed = *sorted->parts;
    keyed.keys = keys->keys.data;
    keyed.key_at = (const uint32_t *)keys->key_at.data;
    return runs_add(&writer->partition->deferred, writer->worker, &keyed, position);
}

static faro_status defer(struct partition_writer *writer, const struct selection *sorted,
                         struct position position)
{
    if (writer->partition->cuts)
        return defer_records(writer, sorted, position);
    /* A sink that encodes the records finds their ends, and counts them itself. */
    if (writer->partition->files && !writer->partition->sink->target)
        files_sink_count(writer->partition->sink, sorted);
    return runs_add_segments(&writer->partition->deferred, writer->worker, sorted, position);
}

static faro_status write_scattered(struct partition_writer *writer, const struct input_batch *batch,
                                   const uint32_t *partitions)
{
    struct partition *partition = writer->partition;
    void *space = writer->worker->space.data;
    bool deferred = false;
    uint64_t ticket = 0;
    if (partition->files)
        TRY(take_ticket(partition, writer->worker, batch, partition->count, &deferred, &ticket));
    if (deferred) {
        struct selection sorted = partition_batch(&batch->records, partitions, space);
        return defer(writer, &sorted, batch->position);
    }
    segments_scatter(&batch->records, partitions, partition->count, space);
    return partition->files
               ? partition_write_scattered_files(writer, space, ticket)
               : partition_write_scattered(writer, &batch->records, space, batch->position);
}

static faro_status write_in_input_order(struct partition_writer *writer,
                                        const struct input_batch *batch, const uint32_t *partitions)
{
    struct partition *partition = writer->partition;
    struct selection sorted =
        partition_batch(&batch->records, partitions, writer->worker->space.data);
    bool deferred = partition->merges;
    uint64_t ticket = 0;
    if (partition->appends && !deferred)
        TRY(take_ticket(partition, writer->worker, batch, count_segments(&sorted), &deferred,
                        &ticket));
    if (deferred)
        return defer(writer, &sorted, batch->position);
    return partition->files ? partition_write_files(writer, &sorted, ticket)
                            : partition_write_map(writer, &sorted, batch->position);
}

static faro_status write_in_key_order(struct partition_writer *writer,
                                      const struct input_batch *batch, const uint32_t *partitions)
{
    struct partition *partition = writer->partition;
    struct records keyed = batch->records, parts[2];
    size_t key_bytes = keyed.key_at[keyed.count] - keyed.key_at[0];
    struct record_buffer *copies = &writer->worker->rows;
    record_buffer_clear(copies);
    TRY(record_buffer_reserve(copies, keyed.count, key_bytes + keyed.count * PARTITION_PREFIX_BYTES,
                              0));
    for (uint32_t i = 0; i < keyed.count; i++) {
        struct bytes key = records_key(&keyed, i);
        uint8_t *out = copies->keys.data + copies->key_bytes;
        store_be32(out, partitions[i]);
        copy_loosely(out + PARTITION_PREFIX_BYTES, key.data, key.size);
        record_buffer_commit(copies, PARTITION_PREFIX_BYTES + key.size, 0);
    }
    keyed.keys = copies->keys.data;
    keyed.key_at = (const uint32_t *)copies->key_at.data;
    if (partition->merges)
        return runs_add(&partition->deferred, writer->worker, &keyed, batch->position);

    struct selection sorted;
    TRY(runs_sort(&partition->deferred, writer->worker, &keyed, parts, &sorted));
    entries_set_partitions(&sorted);
    return partition_write_map(writer, &sorted, batch->position);
}

/* Room to scatter the batch in, or 0 if that would not fit beside it in the worker's share. */
static size_t scatter_bytes(struct partition *partition, const struct records *batch)
{
    if (!may_scatter(partition) || (partition->files && partition->count > most_segments(batch)))
        return 0;
    size_t bytes = round_up(segments_space_bytes(batch, partition->count), sizeof(uint64_t));
    if (partition->files) /* the batch may yet be deferred, and need its entries */
        bytes = MAX(bytes, round_up(batch->count * (PARTITION_SORT_BYTES - sizeof(uint32_t)),
                                    sizeof(uint64_t)));
    size_t spare = most_batch_bytes(partition) - batch_bytes(partition);
    return bytes <= spare + batch->count * (PARTITION_SORT_BYTES - sizeof(uint32_t)) ? bytes : 0;
}

/* Takes the operands of a batch one at a time, since warnings about keys name the operand. */
static faro_status assign_parts(struct assigner *assigner, struct batch_reader *reader,
                                const struct input_batch *batch, uint32_t *partitions)
{
    for (size_t i = 0; i < batch->part_count; i++) {
        uint32_t begin = batch->parts[i].begin, done = 0;
        struct records part = records_range(&batch->unconverted, begin, batch->parts[i].end);
        faro_status status =
            assign_partitions(assigner, &part, batch->serial + begin, partitions + begin, &done);
        if (status)
            return batch_reader_reject(reader, begin + done, status);
        TRY(batch_reader_take_notes(reader, i, assigner->partition->input->key,
                                    &assigner->worker->keys));
    }
    return FARO_OK;
}

/* `reader` is NULL for a batch that was kept, whose keys have been checked. */
static faro_status write_batch(void *context, struct worker *worker, struct batch_reader *reader,
                               const struct input_batch *batch)
{
    struct partition_worker *own = context;
    struct partition *partition = own->writer.partition;
    /* The partition numbers follow the scattered segments, or stand in for the spare entries. */
    size_t count = batch->records.count,
           scattered_bytes = scatter_bytes(partition, &batch->records);
    size_t entry_bytes = partition->sort_key || scattered_bytes ? 0 : count * sizeof(uint64_t);
    size_t front_bytes = scattered_bytes + entry_bytes;
    TRY(region_reserve(&worker->space, worker->job->budget,
                       front_bytes + MAX(entry_bytes, count * sizeof(uint32_t))));
    uint32_t *partitions = (uint32_t *)(worker->space.data + front_bytes), done = 0;
    TRY(reader ? assign_parts(&own->assigner, reader, batch, partitions)
               : assign_partitions(&own->assigner, &batch->unconverted, 0, partitions, &done));
    if (scattered_bytes)
        return write_scattered(&own->writer, batch, partitions);
    return (partition->sort_key ? write_in_key_order : write_in_input_order)(&own->writer, batch,
                                                                             partitions);
}

static faro_status write_kept_run(struct partition_worker *own, struct run *run,
                                  struct record_buffer *records, struct region *buffer)
{
    struct worker *worker = own->writer.worker;
    TRY(worker_check(worker));
    record_buffer_clear(records);
    while (!spill_has_ended(&run->spill)) {
        struct records loaded;
        TRY(spill_read(worker, &run->spill, buffer, &loaded));
        TRY(record_buffer_append_all(records, &loaded));
        region_shrink(buffer, spill_load_bytes(worker->job));
    }
    worker->job->stats.done_bytes += run->spill.bytes;
    worker_trim(worker, batch_bytes(own->writer.partition));
    struct input_batch batch = {.records = record_buffer_records(records),
                                .position = run->position};
    struct converter converter = converter_for(own->writer.partition->conversion, records->budget);
    batch.unconverted = batch.records;
    faro_status status = converter.conversion ? convert_batch(&converter, &batch.records) : FARO_OK;
    status = status ?: write_batch(own, worker, NULL, &batch);
    converter_free(&converter);
    return status;
}

static faro_status write_kept_input(struct partition_worker *own)
{
    struct partition *partition = own->writer.partition;
    struct record_buffer records = {.budget = partition->job->budget};
    struct region buffer = {0};
    faro_status status = FARO_OK;
    for (bool more = true; more && !status;) {
        struct runs one;
        status = runs_take(&partition->kept_input, 0, &one);
        more = one.count;
        if (more)
            status = write_kept_run(own, one.list, &records, &buffer);
        runs_free(&one);
    }
    record_buffer_free(&records);
    region_free(&buffer);
    return status;
}

/* Partitions the batches of `phase`, or for NULL those that were kept. */
static faro_status work(struct partition *partition, struct read_phase *phase,
                        struct worker *worker)
{
    struct partition_worker own = {{.partition = partition, .worker = worker},
                                   {partition, worker, .memory_bytes = writer_bytes(partition)}};
    faro_status status = phase ? read_batches(phase, worker, &own) : write_kept_input(&own);
    region_free(&own.assigner.known_values);
    return partition_writer_close(&own.writer, status);
}

static faro_status work_on_input(struct read_phase *phase, struct worker *worker)
{
    return work(phase->context, phase, worker);
}

static faro_status work_on_kept_input(struct worker *worker, void *partition)
{
    return work(partition, NULL, worker);
}

/* The sample may take half of the memory. */
static size_t sample_batch_bytes(void *partition)
{
    return MIN(batch_bytes(partition), most_batch_bytes(partition) / 2);
}

static faro_status sample_batch(void *context, struct worker *worker, struct batch_reader *reader,
                                const struct input_batch *batch)
{
    struct partition *partition = context;
    for (size_t i = 0; i < batch->part_count; i++) {
        uint32_t begin = batch->parts[i].begin, done;
        struct records part = records_range(&batch->unconverted, begin, batch->parts[i].end);
        faro_status status =
            sample_keys(&(struct assigner){.partition = partition, .worker = worker}, &part,
                        batch->parts[i].position, &done);
        if (status)
            return batch_reader_reject(reader, begin + done, status);
        TRY(batch_reader_take_notes(reader, i, partition->input->key, &worker->keys));
    }
    if (partition->input->rewindable)
        return FARO_OK;
    return runs_add_sorted(&partition->kept_input, worker,
                           &(struct selection){.parts = &batch->unconverted}, batch->position,
                           batch->unconverted.count);
}

static faro_status choose_ranges(struct partition *partition, struct batch_options batches)
{
    struct read_phase phase = {.name = "sample",
                               .is_preliminary = true,
                               .input = partition->input,
                               .batches = batches,
                               .conversion = partition->conversion,
                               .context = partition,
                               .add = sample_batch,
                               .batch_bytes = sample_batch_bytes};
    TRY(read_phase_run(&phase, NULL));
    TRY(ranges_choose_bounds(&partition->ranges, partition->count));
    return partition->input->rewindable ? input_rewind(partition->input) : FARO_OK;
}

static void save_partition(void *context, struct packer *packer)
{
    const struct partition *partition = context;
    ranges_save(&partition->ranges, packer);
    if (partition->files)
        files_sink_save(partition->sink, packer);
}

static faro_status restore_partition(void *context, struct unpacker *unpacker)
{
    struct partition *partition = context;
    TRY(ranges_restore(&partition->ranges, unpacker));
    return partition->files ? files_sink_restore(partition->sink, unpacker) : FARO_OK;
}

static faro_status read_input(struct partition *partition, struct checkpoints *checkpoints)
{
    struct job *job = partition->job;
    struct read_phase phase = {
        .name = "partition",
        .input = partition->input,
        .runs = &partition->deferred,
        .batches = {.key = partition->sort_key,
                    .extra_bytes = partition->sort_key || partition->cuts ? KEY_SORT_BYTES
                                                                          : PARTITION_SORT_BYTES},
        .conversion = partition->conversion,
        .context = partition,
        .add = write_batch,
        .batch_bytes = batch_bytes,
        .work = work_on_input,
        .save = save_partition,
        .restore = restore_partition,
    };
    if (partition->partitioner == PARTITIONER_RANGE && !(checkpoints && checkpoints->exist)) {
        TRY(choose_ranges(partition, phase.batches));
        if (checkpoints)
            TRY(checkpoints->save(checkpoints, &phase));
    }
    if (!partition->kept_input.count)
        return read_phase_run(&phase, checkpoints);
    stats_phase(&job->stats, phase.name, partition->kept_input.bytes);
    unsigned workers = job_workers_for(job, partition->input->size_bytes);
    return workers_run(job, runs_readers(&partition->kept_input, workers), work_on_kept_input,
                       partition);
}

static faro_status run_partition(struct operation *operation)
{
    struct partition *partition = operation->state;
    partition->sink = operation->sink;
    partition->conversion = operation->conversion;
    faro_status status = read_input(partition, operation->checkpoints);
    notes_set(&partition->job->stats.notes, "merged", "%s",
              partition->deferred.count ? "yes" : "no");
    if (!status && partition->deferred.count)
        status = partition_write_deferred(partition);
    operation->output.schema.partitioning.bounds = record_buffer_records(&partition->ranges.bounds);
    runs_free(&partition->kept_input);
    runs_free(&partition->deferred);
    return status;
}

bool partition_could_append(const struct operation *operation)
{
    const struct partition *partition = operation->state;
    /* Only runs can be kept for another attempt. */
    return partition->files && !partition->sort_by && !operation->resumable &&
           partition->partitioner != PARTITIONER_RANGE;
}

static faro_status name_folders(const struct columns *columns, struct sink_options *output)
{
    for (; output->folder_count < columns->count; output->folder_count++) {
        const struct column *column = &columns->at[output->folder_count];
        if (*column->flags)
            return fail(FARO_E_ARGUMENT,
                        "{partitioner value} names files after the text of a column; drop the "
                        "':%s' from {by}",
                        column->flags);
        output->folder_names[output->folder_count] = bytes_of_string(column->name);
    }
    return FARO_OK;
}

static faro_status describe_result(struct partition *partition, struct sink_options *output)
{
    struct schema *schema = &output->schema;
    bool by_value = partition->partitioner == PARTITIONER_VALUE;
    schema->layout = by_value ? LAYOUT_HIVE : partition->files ? LAYOUT_FILES : LAYOUT_MAPS;
    schema->partitioning =
        (struct partitioning){.partitioner = partition->partitioner, .count = partition->count};
    TRY(key_spec_use_hash(partition->input->key));
    if (partition->partitioner != PARTITIONER_ROUND_ROBIN)
        partitioning_set_key(&schema->partitioning, partition->input->key);
    if (partition->sort_by) {
        TRY(input_bind(partition->input, partition->sort_by, &partition->sort_key));
        schema_set_sort_key(schema, partition->sort_key);
        output->order = partition->sort_key;
        partition->makes_one_map = !partition->files && key_spec_has_rules(partition->sort_key);
    }
    return by_value ? name_folders(key_spec_columns(partition->input->key), output) : FARO_OK;
}

static faro_status plan_partition(struct operation *operation)
{
    struct partition *partition = operation->state;
    struct plan *plan = &operation->plan;
    struct input *input = partition->input = operation->inputs[0];
    partition->job = partition->deferred.job = partition->kept_input.job = operation->job;
    partition->ranges.budget = operation->job->budget;
    plan->early_conversion = EARLY_ALL;
    /* Typed rows are encoded in large groups, so each file's must come together, from the merge. */
    bool is_typed = input->format.kind == FORMAT_TYPED;
    partition->files |= is_typed && !input->is_arrow;
    if (is_typed && partition->files)
        operation->output.schema.codec = FARO_CODEC_NONE;
    partition->appends = partition_could_append(operation) && input->sequential && !is_typed;
    partition->cuts = sink_limits_shards(&operation->output);
    TRY(describe_result(partition, &operation->output));

    uint64_t most =
        MIN(most_batch_bytes(partition), partition->files ? UINT64_MAX : input->size_bytes);
    partition->merges = operation->resumable || (partition->files && !partition->appends) ||
                        partition->makes_one_map || most < partition->count * SEGMENT_LEAST_BYTES;
    bool keeps_input = partition->partitioner == PARTITIONER_RANGE && !input->rewindable;
    plan->held_bytes = partition->merges || keeps_input ? input->size_bytes : 0;
    notes_set(&plan->notes, "shuffle", "yes, by %s", partitioner_names[partition->partitioner]);
    if (partition->partitioner == PARTITIONER_RANGE)
        notes_set(&plan->notes, "sample", "%s",
                  keeps_input ? "taken while the input is spilled" : "in a first pass");
    notes_set(&plan->notes, "strategy", "%s",
              partition->merges ? "batches are kept as runs and merged"
                                : "batches are written straight out");
    return FARO_OK;
}

static void close_partition(struct operation *operation)
{
    struct partition *partition = operation->state;
    ranges_free(&partition->ranges);
    key_spec_close(partition->sort_key);
}

const struct operator_methods partition_operator = {plan_partition, run_partition, close_partition};
