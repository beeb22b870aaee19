#include "ops/join/round.h"

#include <stdlib.h>

#include "base/text.h"

#include "ops/join/probe.h"
#include "sort/partition_sort.h"

struct row_pass {
    struct round *round;
    struct row_source *source;
    struct pass_limits limits;
    _Atomic uint64_t table_bytes;
};

/* One worker's part in a pass over rows. */
struct pass_worker {
    struct row_reader reader;
    struct spilled_rows *spilled; /* its own, until it has read all its rows */
    struct emitter emitter;
};

static void note_long_rows(struct round *round)
{
    size_t longest = round->long_bytes;

    for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        if (round->sources[side].spill)
            longest = MAX(longest, round->sources[side].spill->largest_load_bytes);
        for (uint32_t i = 0; i < round_partitions(round); i++)
            longest = MAX(longest, round->spilled[side][i].spill.largest_load_bytes);
    }
    round->long_bytes = longest > spill_load_bytes(round->join->job) ? longest : 0;
}

unsigned round_workers(const struct round *round)
{
    /* A worker may hold two long rows and their joined copy. Half the budget is for all else. */
    size_t affordable = round->join->job->budget->limit_bytes / 2 / (4 * round->long_bytes + 1);
    return CLAMP(affordable, 1, round->join->workers);
}

size_t round_table_bytes(const struct round *round)
{
    size_t usual = round->join->memory.table_bytes;
    return usual - MIN(2 * round->long_bytes, usual / 4 * 3);
}

static ALWAYS_INLINE uint32_t partition_of(const struct round *round, struct bytes key,
                                           uint64_t hash)
{
    if (hash == round->hot_key_hash && round->has_hot_key && bytes_equal(key, round->hot_key))
        return round->fanout;
    return hash_partition(hash, round->fanout);
}

/* The entries are those of the rows whose partitions have no table. */
static faro_status spill_rows(const struct round *round, struct pass_worker *own,
                              const struct records *rows, uint64_t *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct selection unsorted = {rows, entries, count};
        own->spilled[entry_partition(entries[i])].row_bytes +=
            table_row_bytes(selection_key(&unsorted, i).size, selection_value(&unsorted, i).size);
    }
    struct selection sorted = {
        rows, partition_sort(entries, entries + count, count, round_partitions(round)), count};
    for (size_t begin = 0, end; begin < count; begin = end) {
        end = partition_end(&sorted, begin);
        struct selection range = selection_range(&sorted, begin, end);
        struct spilled_rows *spilled = &own->spilled[entry_partition(range.entries[0])];
        TRY(spill_append(own->reader.worker, &spilled->spill, &range));
    }
    return FARO_OK;
}

static faro_status probe_or_spill(const struct row_pass *pass, struct pass_worker *own,
                                  const struct records *rows)
{
    const struct round *round = pass->round;
    struct worker *worker = own->reader.worker;
    struct table_probe probes[PROBE_GROUP];
    uint64_t hashes[PROBE_GROUP];
    uint32_t partitions[PROBE_GROUP];
    size_t entry_count = 0;
    TRY(region_grow(&worker->space, worker->job->budget, rows->count * PARTITION_SORT_BYTES));
    uint64_t *entries = (uint64_t *)worker->space.data;

    for (uint32_t first = 0; first < rows->count; first += PROBE_GROUP) {
        uint32_t count = MIN(rows->count - first, PROBE_GROUP), probe_count = 0;
        /* A loop of its own, so that hashing does not wait on the data-dependent stores below. */
        for (uint32_t i = 0; i < count; i++) {
            struct bytes key = records_key(rows, first + i);
            hashes[i] = join_hash(key, round->salt);
            partitions[i] = partition_of(round, key, hashes[i]);
        }
        for (uint32_t i = 0; i < count; i++) {
            const struct join_table *table = &round->tables[partitions[i]];
            bool spills = !table->slots;
            /* Both are written and one is kept: a branch here could not be predicted. */
            probes[probe_count] = (struct table_probe){table, hashes[i], first + i, NULL};
            entries[entry_count] = entry_make(partitions[i], 0, first + i);
            probe_count += !spills;
            entry_count += spills;
        }
        TRY(probe_rows(&own->emitter, pass->source->side, rows, probes, probe_count));
    }
    return entry_count ? spill_rows(round, own, rows, entries, entry_count) : FARO_OK;
}

static faro_status apply_limits(struct row_pass *pass, struct row_reader *reader,
                                const struct records *rows)
{
    const struct pass_limits *limits = &pass->limits;
    bool too_large = false;

    if (limits->table_bytes != UINT64_MAX) {
        size_t row_bytes = records_bytes(rows) + rows->count * table_row_bytes(0, 0);
        pass->table_bytes += join_table_bytes(rows->count, row_bytes);
        too_large = pass->table_bytes > limits->table_bytes;
    }
    if (too_large && limits->refuse)
        return batch_reader_blame(
            reader->batches, reader->next - 1,
            fail(FARO_E_LIMIT,
                 "neither side fits in the %s of memory that a broadcast can have; "
                 "raise {memory}, or use {strategy auto}",
                 size_text(hash_broadcast_bytes(pass->round->join)).text));
    if (too_large || pass->source->input_bytes > limits->input_bytes)
        batch_reader_stop(reader->batches);
    return FARO_OK;
}

static faro_status give_spills_to_round(const struct row_pass *pass, struct pass_worker *own,
                                        struct worker *worker)
{
    struct round *round = pass->round;

    /* The round keeps every worker's list for every partition, so each is cut to a few entries. */
    TRY(spill_flush(worker));
    for (uint32_t i = 0; i < round_partitions(round); i++)
        if (block_list_length(&own->spilled[i].spill.blocks) >= PAGE_ENTRIES)
            TRY(block_list_compact(worker, &own->spilled[i].spill.blocks, true));
    faro_status status = spill_flush(worker);
    pthread_mutex_lock(&round->mutex);
    for (uint32_t i = 0; i < round_partitions(round) && !status; i++)
        status = spilled_rows_splice(worker->job, &round->spilled[pass->source->side][i],
                                     &own->spilled[i]);
    pthread_mutex_unlock(&round->mutex);
    return status;
}

static faro_status read_rows(struct row_pass *pass, struct pass_worker *own, struct worker *worker)
{
    const struct round *round = pass->round;
    const struct join *join = round->join;
    bool spills = false;
    for (uint32_t i = 0; i < round_partitions(round); i++)
        spills |= !round->tables[i].slots;
    TRY(row_reader_open(&own->reader, join, pass->source, worker,
                        spills ? PARTITION_SORT_BYTES : 0));
    TRY(emitter_open(&own->emitter, join, worker));
    /* Enough rows at a time to give every partition a block that is worth reading. */
    if (spills) {
        own->reader.piece_bytes = join->memory.spilling_bytes / 2;
        own->reader.batch_bytes += join->memory.spilling_bytes / 2;
    }
    for (struct records rows;;) {
        TRY(row_reader_next(&own->reader, &rows));
        if (!rows.count)
            return give_spills_to_round(pass, own, worker);
        TRY(probe_or_spill(pass, own, &rows));
        TRY(apply_limits(pass, &own->reader, &rows));
    }
}

static faro_status pass_on_worker(struct worker *worker, void *context)
{
    struct row_pass *pass = context;
    struct pass_worker own = {.spilled =
                                  calloc(round_partitions(pass->round), sizeof *own.spilled)};
    if (!own.spilled)
        return fail_memory();
    faro_status status = read_rows(pass, &own, worker);
    row_reader_close(&own.reader);
    spilled_rows_free(worker->job, own.spilled, round_partitions(pass->round));
    return emitter_close(&own.emitter, status);
}

faro_status round_read_rows(struct round *round, struct row_source *source,
                            struct pass_limits limits)
{
    struct row_pass pass = {round, source, limits, 0};

    note_long_rows(round);
    TRY(workers_run(round->join->job, round_workers(round), pass_on_worker, &pass));
    note_long_rows(round);
    return FARO_OK;
}

/* A pass in which each table goes to one worker. */
struct table_pass {
    struct round *round;
    _Atomic uint32_t next;
    uint64_t *offsets; /* into the tables' memory, with one more at the end */
};

static faro_status build_worker(struct worker *worker, void *context)
{
    struct table_pass *pass = context;
    struct round *round = pass->round;

    for (uint32_t i; (i = pass->next++) < round_partitions(round);) {
        struct spilled_rows *spilled = &round->spilled[round->build][i];
        if (pass->offsets[i] == pass->offsets[i + 1])
            continue;
        TRY(probe_build(round->join, worker, spilled, round->salt,
                        round->table_memory.data + pass->offsets[i], &round->tables[i]));
        spill_free(worker->job, &spilled->spill);
        *spilled = (struct spilled_rows){0};
    }
    return FARO_OK;
}

faro_status round_build(struct round *round, uint64_t memory_bytes)
{
    struct job *job = round->join->job;
    uint32_t count = round_partitions(round);
    struct table_pass pass = {.round = round, .offsets = calloc(count + 1, sizeof(uint64_t))};

    if (!pass.offsets)
        return fail_memory();
    for (uint32_t i = 0; i < count; i++) {
        uint64_t bytes = spilled_rows_table_bytes(&round->spilled[round->build][i]);
        bool fits = bytes <= MIN(memory_bytes - pass.offsets[i], TABLE_BYTES_MAX);
        pass.offsets[i + 1] = pass.offsets[i] + (fits ? bytes : 0);
    }
    /* One region for them all gets huge pages, without which every lookup would miss the TLB. */
    faro_status status = region_reserve(&round->table_memory, job->budget, pass.offsets[count]);
    if (status == FARO_OK)
        status = workers_run(job, round_workers(round), build_worker, &pass);
    free(pass.offsets);
    return status;
}

static faro_status sweep_worker(struct worker *worker, void *context)
{
    struct table_pass *pass = context;
    const struct round *round = pass->round;
    struct emitter emitter;

    faro_status status = emitter_open(&emitter, round->join, worker);
    for (uint32_t i; status == FARO_OK && (i = pass->next++) < round_partitions(round);)
        status = probe_sweep(&emitter, round->build, &round->tables[i]);
    return emitter_close(&emitter, status);
}

faro_status round_sweep(struct round *round)
{
    struct table_pass pass = {.round = round};

    if (round->table_memory.size && probe_needs_sweep(round->join, round->build))
        TRY(workers_run(round->join->job, round_workers(round), sweep_worker, &pass));
    region_free(&round->table_memory);
    return FARO_OK;
}
