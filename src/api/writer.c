#include "api/writer.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "api/shape.h"
#include "sort/partition_sort.h"

/* An entry and its spare. */
#define PARTITION_SORT_BYTES (2 * sizeof(uint64_t))

/*
 * A host that refuses a batch more memory would refuse what it takes to spill that batch as well.
 * So that is asked for ahead, and handed back just before it is needed.
 */
static faro_status promise(struct faro_writer *writer)
{
    const struct intake *intake = &writer->intake;
    size_t needed =
        tenant_spiller_bytes(&writer->tenant) + intake_peak_bytes(intake) - intake_bytes(intake);
    if (!tenant_has_host(&writer->tenant) || needed <= writer->promised_bytes)
        return FARO_OK;
    TRY(budget_charge(intake->arena.budget, needed - writer->promised_bytes));
    writer->promised_bytes = needed;
    return FARO_OK;
}

static void redeem_promise(struct faro_writer *writer)
{
    budget_release(writer->intake.arena.budget, writer->promised_bytes);
    writer->promised_bytes = 0;
}

static faro_status sort_by_partition(struct faro_writer *writer, const struct records *batch,
                                     struct selection *sorted)
{
    struct region *space = &writer->worker.sort_space;
    TRY(region_reserve(space, writer->intake.arena.budget, batch->count * PARTITION_SORT_BYTES));
    uint64_t *entries = (uint64_t *)space->data;
    for (uint32_t i = 0; i < batch->count; i++)
        entries[i] = entry_make(load_be32(batch->keys + i * PARTITION_KEY_BYTES), 0, i);
    entries =
        partition_sort(entries, entries + batch->count, batch->count, writer->options.partitions);
    *sorted = (struct selection){batch, entries, batch->count};
    return FARO_OK;
}

faro_status writer_sort(struct faro_writer *writer, struct records parts[2],
                        struct selection *sorted)
{
    struct records batch = parts[0] = arena_records(&writer->intake.arena);
    *sorted = (struct selection){.parts = parts};
    redeem_promise(writer);
    if (!batch.count)
        return FARO_OK;
    return writer->options.sorted ? runs_sort(&writer->runs, &writer->worker, &batch, parts, sorted)
                                  : sort_by_partition(writer, parts, sorted);
}

static faro_status add_run(struct faro_writer *writer)
{
    struct records batch = arena_records(&writer->intake.arena);
    struct position position = {.record = writer->earlier_records};
    struct selection sorted;
    redeem_promise(writer);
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
    tenant_take_permit(&writer->tenant);
    faro_status status = add_run(writer);
    if (!status)
        status = keep_buffers ? spill_flush(&writer->worker) : worker_rest(&writer->worker);
    if (status)
        worker_close(&writer->worker);
    tenant_return_permit(&writer->tenant);
    return status;
}

void writer_hold(struct faro_writer *writer)
{
    tenant_hold(&writer->tenant, intake_peak_bytes(&writer->intake) + bins_bytes(&writer->bins));
}

faro_status writer_unload(struct faro_writer *writer)
{
    faro_status status = binning_flush(writer);
    if (!status)
        status = spill_batch(writer, false);
    intake_free(&writer->intake);
    writer_hold(writer);
    return status;
}

static faro_status shed(void *writer)
{
    return writer_unload(writer);
}

void writer_discard(struct faro_writer *writer)
{
    redeem_promise(writer);
    worker_close(&writer->worker);
    runs_free(&writer->runs);
    bins_free(&writer->bins);
    intake_free(&writer->intake);
    tenant_hold(&writer->tenant, 0);
}

/*
 * Sorting by key is fastest in batches that fit the cache, and the engine keeps their runs in
 * memory while it can. Under a host it keeps none, so a batch is all that we can hold.
 */
static size_t batch_limit(const struct faro_writer *writer)
{
    size_t allowance = tenant_allowance(&writer->tenant);
    if (!writer->options.sorted || tenant_has_host(&writer->tenant))
        return allowance - binning_share(writer, allowance);
    return runs_batch_bytes(&writer->runs, allowance, 1, 0);
}

/* An empty batch is never full. */
static faro_status grow(struct faro_writer *writer, size_t key_size, size_t frame_size, bool *full)
{
    struct intake *intake = &writer->intake;
    TRY(intake_grow(intake, key_size, frame_size, batch_limit(writer)));
    writer_hold(writer);
    faro_status status = promise(writer);
    *full = status || !intake_has_room(intake, key_size, frame_size);
    return status == FARO_E_MEMORY && intake->arena.count ? FARO_OK : status;
}

/* The bins stay as they are, because one of them is waiting for this room. */
static faro_status make_room_for_bin(struct faro_writer *writer, size_t key_size, size_t frame_size)
{
    bool full;
    TRY(grow(writer, key_size, frame_size, &full));
    if (!full)
        return FARO_OK;
    TRY(spill_batch(writer, false));
    writer->bins_refused = false;
    intake_clear(&writer->intake, batch_limit(writer));
    if (grow(writer, key_size, frame_size, &full) == FARO_OK)
        return FARO_OK;
    intake_free(&writer->intake);
    return grow(writer, key_size, frame_size, &full);
}

faro_status writer_make_room(struct faro_writer *writer, size_t key_size, size_t frame_size)
{
    bool full;
    TRY(tenant_check(&writer->tenant));
    if (writer->bins.count)
        return make_room_for_bin(writer, key_size, frame_size);
    if (atomic_exchange(&writer->tenant.asked, false))
        TRY(writer_unload(writer));
    TRY(grow(writer, key_size, frame_size, &full));
    if (!full)
        return FARO_OK;
    if (tenant_has_host(&writer->tenant)) {
        TRY(writer_unload(writer));
    } else {
        TRY(spill_batch(writer, !tenant_is_crowded(&writer->tenant)));
        intake_clear(&writer->intake, batch_limit(writer));
    }
    return grow(writer, key_size, frame_size, &full);
}

static inline uint32_t partition_of(const faro_writer_options *options, const faro_record *record)
{
    if (options->numbered)
        return record->partition;
    if (options->partition)
        return options->partition(options->context, record->key, options->partitions);
    return XXH3_64bits(record->key.data, record->key.size) % options->partitions;
}

static inline faro_status append(struct faro_writer *writer, const faro_record *record)
{
    const struct framing *framing = &writer->callbacks.framing;
    struct arena *arena = &writer->intake.arena;
    TRY(intake_admit(writer->tenant.engine, record));
    uint32_t partition = partition_of(&writer->options, record);
    TRY(writer_check_partition(writer, partition));

    size_t key_size = PARTITION_KEY_BYTES + (writer->options.sorted ? record->key.size : 0);
    size_t frame_size = framing_overhead(framing, record->key.size) + record->value.size;
    if (UNLIKELY(!intake_has_room(&writer->intake, key_size, frame_size)))
        TRY(writer_make_room(writer, key_size, frame_size));

    uint8_t *key = arena->keys.data + arena->key_bytes;
    uint8_t *frame = arena->values.data + arena->value_bytes;
    store_be32(key, partition);
    if (writer->options.sorted)
        bytes_store(key + PARTITION_KEY_BYTES, record->key);
    bytes_store(frame + framing_head(framing, record->key.size), record->value);
    TRY(framing_seal(framing, frame, record->key, record->value.size));
    arena_commit(arena, key_size, frame_size);
    return FARO_OK;
}

faro_status writer_check_uncommitted(const struct faro_writer *writer)
{
    return writer->committed ? fail(FARO_E_ARGUMENT, "the writer has already committed") : FARO_OK;
}

static faro_status put(struct faro_writer *writer, const faro_record *records, size_t count)
{
    TRY(writer_check_uncommitted(writer));
    if (!writer->binned_records && !writer->earlier_records && !writer->intake.arena.count)
        binning_choose(writer);
    if (writer->bins.count)
        return binning_put(writer, records, count);
    for (size_t i = 0; i < count; i++)
        TRY(append(writer, &records[i]));
    return FARO_OK;
}

faro_status faro_writer_put(faro_writer *writer, const faro_record *records, size_t count)
{
    faro_status status = tenant_enter(&writer->tenant);
    return tenant_leave(&writer->tenant, status ? status : put(writer, records, count));
}

faro_status faro_writer_open(faro_engine *engine, const faro_writer_options *given,
                             faro_writer **opened)
{
    faro_writer_options options;
    *opened = NULL;
    TRY(shape_read(&options, given));
    struct faro_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return fail_memory();
    faro_status status = worker_open(engine, &writer->worker);
    if (status) {
        free(writer);
        return status;
    }

    struct schema schema = shape_schema(&options);
    writer->options = options;
    writer->worker.cancelled = &writer->tenant.cancelled;
    writer->callbacks = (struct callbacks){
        .compare = options.compare,
        .combine = options.combine,
        .context = options.context,
        .prefix_bytes = PARTITION_KEY_BYTES,
        .framing = shape_framing(&schema),
        .record_limit_bytes = engine->record_limit_bytes,
    };
    writer->intake = (struct intake){
        .arena.budget = &engine->budget,
        .sort_bytes = options.sorted ? KEY_SORT_BYTES : PARTITION_SORT_BYTES,
        .combines = options.combine != NULL,
    };
    writer->runs = callbacks_runs(&writer->callbacks, engine);
    tenant_open(&writer->tenant, engine, shed, writer);
    *opened = writer;
    return FARO_OK;
}

size_t faro_writer_spill(faro_writer *writer)
{
    return tenant_ask(&writer->tenant);
}

void faro_writer_cancel(faro_writer *writer)
{
    writer->tenant.cancelled = true;
}

void faro_writer_close(faro_writer *writer)
{
    if (!writer)
        return;
    tenant_close(&writer->tenant);
    writer_discard(writer);
    free(writer);
}
