#include "ops/uniq/candidates.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "ops/phases.h"
#include "ops/uniq/run_key.h"
#include "ops/uniq/seen_keys.h"
#include "ops/uniq/settings.h"

/* A table of longer keys would take as much memory as it saves in spilled records. */
#define TABLE_KEY_BYTES_MAX 256
/* A record's ordinal, its entries, and its run key with the offsets. */
#define CANDIDATE_BYTES (sizeof(uint32_t) + KEY_SORT_BYTES + 24 + RECORD_OFFSET_BYTES)
/* Ranks are made this many at a time, and used while they are in the cache. */
#define RANK_STRETCH 256
#define RANK_STRETCH_BYTES (16 * KIB)

struct candidates {
    const struct uniq *uniq;
    uint64_t seed;
    struct read_phase phase;
    size_t table_bytes; /* for all workers; 0 if they have no tables */
};

/* One worker's part. A batch's candidates have their keys in worker->rows. */
struct candidate_reader {
    const struct candidates *all;
    struct worker *worker;
    struct seen_keys seen;
    const struct input_batch *batch;
    const uint32_t *ordinals; /* of each candidate in the batch, or NULL if all records are */
};

/* Appends the run key of one of the batch's records, with `value`. */
static ALWAYS_INLINE faro_status add_candidate(const struct candidate_reader *reader,
                                               uint32_t ordinal, struct bytes rank,
                                               struct bytes value)
{
    const struct candidates *all = reader->all;
    struct record_buffer *rows = &reader->worker->rows;
    struct bytes key = records_key(&reader->batch->records, ordinal);
    struct position position = reader->batch->position;
    position.record += ordinal;

    TRY(record_buffer_make_room(rows, GROUP_BYTES_MAX + rank.size + POSITION_BYTES_MAX,
                                value.size));
    uint8_t *begin = rows->keys.data + rows->key_bytes, *out;
    if (key.size <= GROUP_KEY_BYTES_MAX)
        out = group_put_key(begin, key);
    else
        out = group_put_hash(begin, XXH3_64bits_withSeed(key.data, key.size, all->seed) >>
                                        all->uniq->dropped_hash_bits);
    if (rank.size)
        copy_loosely(out, rank.data, rank.size);
    out = position_put(out + rank.size, position);
    if (value.size)
        copy_loosely(rows->values.data + rows->value_bytes, value.data, value.size);
    record_buffer_commit(rows, out - begin, value.size);
    return FARO_OK;
}

static faro_status add_ranked(const struct candidate_reader *reader, struct batch_reader *batches,
                              const struct batch_part *part)
{
    struct key_buffer *ranks = &reader->worker->keys;
    for (uint32_t at = part->begin, count; at < part->end; at += count) {
        uint32_t rank_at[RANK_STRETCH + 1];
        struct records stretch =
            records_range(&reader->batch->records, at, MIN(at + RANK_STRETCH, part->end));
        ranks->used = rank_at[0] = 0;
        faro_status status = key_encode(reader->all->uniq->rank, &stretch, 0, RANK_STRETCH_BYTES,
                                        ranks, rank_at + 1, &count);
        if (status)
            return batch_reader_reject(batches, at + count, status);
        stretch.keys = ranks->keys.data;
        stretch.key_at = rank_at;
        for (uint32_t i = 0; i < count; i++)
            TRY(add_candidate(reader, at + i, records_key(&stretch, i), (struct bytes){0}));
    }
    return FARO_OK;
}

static faro_status add_all(const struct candidate_reader *reader, struct batch_reader *batches)
{
    const struct input_batch *batch = reader->batch;
    const struct key_spec *rank = reader->all->uniq->rank;
    for (size_t part = 0; rank && part < batch->part_count; part++) {
        TRY(add_ranked(reader, batches, &batch->parts[part]));
        TRY(batch_reader_take_notes(batches, part, rank, &reader->worker->keys));
    }
    for (uint32_t i = 0; !rank && i < batch->records.count; i++)
        TRY(add_candidate(reader, i, (struct bytes){0}, (struct bytes){0}));
    return FARO_OK;
}

/* Copies the records that pass the table, and sets `ordinals`, unless that is all of them. */
static faro_status add_unseen(struct candidate_reader *reader)
{
    const struct records *records = &reader->batch->records;
    struct region *space = &reader->worker->space;
    TRY(region_grow(space, reader->worker->job->budget, records->count * sizeof(uint32_t)));
    uint32_t *ordinals = (uint32_t *)space->data, count;
    TRY(seen_keys_filter(&reader->seen, records, reader->batch->position.input, ordinals, &count));
    if (count == records->count)
        return FARO_OK;
    reader->ordinals = ordinals;
    for (uint32_t i = 0; i < count; i++)
        TRY(add_candidate(reader, ordinals[i], (struct bytes){0},
                          records_value(records, ordinals[i])));
    return FARO_OK;
}

static struct bytes whole_key(const struct candidate_reader *reader, uint64_t entry)
{
    uint32_t index = entry_ordinal(entry);
    return records_key(&reader->batch->records, reader->ordinals ? reader->ordinals[index] : index);
}

/* Drops those beyond `keep` that have the key of their group's first record. */
static void drop_repeats(const struct candidate_reader *reader, struct selection *sorted)
{
    uint64_t *entries = (uint64_t *)sorted->entries, keep = reader->all->uniq->keep;
    uint64_t first = entries[0], count = 1;
    const uint8_t *group = selection_key(sorted, 0).data;
    size_t kept = 1;
    for (size_t i = 1; i < sorted->count; i++) {
        gather_prefetch_key(sorted, i);
        const uint8_t *next = selection_key(sorted, i).data;
        if (!groups_equal(group, next) || group_is_null(next)) {
            group = next;
            first = entries[i];
            count = 1;
        } else if (!group_is_hashed(group) ||
                   bytes_equal(whole_key(reader, first), whole_key(reader, entries[i]))) {
            if (++count > keep)
                continue;
        }
        entries[kept++] = entries[i];
    }
    sorted->count = kept;
}

static faro_status add_batch(void *context, struct worker *worker, struct batch_reader *batches,
                             const struct input_batch *batch)
{
    struct candidate_reader *reader = context;
    const struct read_phase *phase = &reader->all->phase;
    reader->batch = batch;
    reader->ordinals = NULL;
    record_buffer_clear(&worker->rows);
    /* There is no memory for copies of an oversize record. */
    if (reader->all->table_bytes &&
        records_bytes(&batch->records) <= phase->memory_bytes / worker->count)
        TRY(add_unseen(reader));
    if (!reader->ordinals)
        TRY(add_all(reader, batches));

    struct records candidates = record_buffer_records(&worker->rows), parts[2];
    struct selection sorted;
    if (!candidates.count)
        return FARO_OK;
    if (!reader->ordinals) {
        candidates.values = batch->records.values;
        candidates.value_at = batch->records.value_at;
    }
    TRY(runs_sort(phase->runs, worker, &candidates, parts, &sorted));
    if (!reader->all->uniq->repeated)
        drop_repeats(reader, &sorted);
    return runs_add_sorted(phase->runs, worker, &sorted, batch->position, batch->records.count);
}

static faro_status read_on_worker(struct read_phase *phase, struct worker *worker)
{
    const struct candidates *all = phase->context;
    struct candidate_reader reader = {
        .all = all,
        .worker = worker,
        .seen = {worker->job->budget, all->table_bytes / worker->count, .keep = all->uniq->keep}};
    faro_status status = read_batches(phase, worker, &reader);
    seen_keys_free(&reader.seen);
    return status;
}

/* Short records fill little of a batch's memory, so batches are sized as for a larger input. */
static size_t batch_bytes(void *context)
{
    const struct read_phase *phase = &((const struct candidates *)context)->phase;
    const struct input *input = phase->input;
    uint64_t input_bytes = input->size_bytes;
    if (input_bytes != INPUT_SIZE_UNKNOWN)
        input_bytes += input_bytes / MAX(input->first.size, 8) * CANDIDATE_BYTES / 2;
    return runs_batch_bytes(phase->runs, phase->memory_bytes, phase->workers, input_bytes);
}

static faro_status check_rank(void *rank, struct bytes record, struct key_buffer *keys)
{
    return key_of_record(rank, record, keys, &(struct bytes){0});
}

/*
 * A table can only tell that a key has been seen often enough, so it helps only when the first
 * records are kept. The first record's key is taken to be of typical length.
 */
static bool tables_help(const struct uniq *uniq)
{
    const struct input *input = uniq->input;
    if (uniq->rank || uniq->last || uniq->repeated || uniq->keep > SEEN_KEEP_MAX ||
        !input->first.size)
        return false;
    struct key_buffer keys = {.budget = input->job->budget};
    struct bytes key = {0};
    faro_status status = key_of_record(uniq->key, input->first, &keys, &key);
    key_buffer_free(&keys);
    return status || key.size <= TABLE_KEY_BYTES_MAX;
}

/* Most of the memory, unless that would leave batches so small that their runs are too many. */
static size_t table_bytes(const struct job *job)
{
    size_t for_batches = 2 * CACHED_BATCH_BYTES * job->workers, quarter = job->work_bytes / 4;
    return job->work_bytes - CLAMP(for_batches, quarter, 3 * quarter);
}

faro_status candidates_read(const struct operation *operation, struct runs *runs)
{
    const struct uniq *uniq = operation->state;
    struct job *job = operation->job;
    struct candidates all = {.uniq = uniq, .seed = operation->seed};
    all.table_bytes = tables_help(uniq) ? table_bytes(job) : 0;
    bool copies = all.table_bytes || uniq->rank; /* of records or of ranks, which take half */

    *runs = (struct runs){.job = job, .order.descending = uniq->last, .prefers_short_runs = true};
    all.phase = (struct read_phase){
        .name = "read",
        .input = uniq->input,
        .runs = runs,
        .batches = {.key = uniq->key,
                    .extra_bytes = CANDIDATE_BYTES,
                    .check = uniq->rank ? check_rank : NULL,
                    .context = uniq->rank},
        .context = &all,
        .add = add_batch,
        .batch_bytes = batch_bytes,
        .memory_bytes = (job->work_bytes - all.table_bytes) / (copies ? 2 : 1),
        .work = read_on_worker,
    };
    return read_phase_run(&all.phase, operation->checkpoints);
}
