/*
 * Workers share a *bound*: the last of some `limit` records, after which no record can be wanted.
 * They test each record against it, and the few that pass become *candidates*. Whenever those have
 * doubled, they are cut back to the limit, which gives a tighter bound.
 *
 * In descending input, every record passes. A batch is then bounded by a sample of itself first, so
 * that it is neither copied nor sorted.
 *
 * Candidates are held as stretches of the input, which settles their ties. If they outgrow their
 * memory, each stretch becomes a run, and so does each later batch. From then on the candidates
 * only serve to find bounds: each is a *mark*, which stands for the records before it in its run.
 */
#include "ops/sort/top.h"

/* A batch is only looked through, so it may be small enough for a core's own cache. */
#define SCANNED_BATCH_BYTES (2 * MIB)
/* A sample of fewer than one record in this many saves too little. */
#define SAMPLE_LEAST_STRIDE 4
/* With this spacing, the marks of a result as large as the budget fit in their memory. */
#define RECORDS_PER_MARK 64

/* Starts as zeroes, and then lets all records pass. */
struct top_bound {
    struct records record;    /* one, in `memory` */
    struct position position; /* of the batch that it came in */
    struct region memory;
};

/* What is left of one batch. Records with equal keys are in input order. */
struct stretch {
    struct position position;
    uint32_t begin, count;
};

struct top {
    struct runs *runs;
    uint64_t limit;
    const struct read_phase *phase;
    _Atomic bool makes_runs;

    pthread_mutex_t mutex;
    struct top_bound bound;
    struct record_buffer candidates;
    struct region stretches; /* in input order */
    size_t stretch_count;
};

/* The candidates are copied as they are cut, and batches have the rest. */
static size_t candidate_bytes(const struct job *job, bool are_marks)
{
    return job->work_bytes / (are_marks ? 16 : 3);
}

static uint64_t wanted_candidates(const struct top *top)
{
    return top->makes_runs ? top->limit / RECORDS_PER_MARK + 1 : top->limit;
}

bool top_fits(const struct job *job, uint64_t limit, uint64_t record_bytes)
{
    return limit < candidate_bytes(job, false) / 4 * 3 /
                       (2 * record_bytes + RECORD_OFFSET_BYTES + KEY_SORT_BYTES);
}

static struct records records_of(const struct record_buffer *buffer)
{
    struct records records = record_buffer_records(buffer);
    records.key_at = buffer->key_bytes ? records.key_at : NULL;
    return records;
}

static ALWAYS_INLINE faro_status copy_record(const struct records *from, uint32_t ordinal,
                                             struct record_buffer *to)
{
    TRY(value_copy(to, records_value(from, ordinal)));
    return value_end(to, records_key(from, ordinal));
}

/* Makes the record the new bound, if it comes before the present one. */
static faro_status tighten(struct top_bound *bound, const struct runs *runs,
                           const struct records *records, uint32_t ordinal,
                           struct position position)
{
    int sign =
        bound->record.count ? order_compare(&runs->order, records, ordinal, &bound->record, 0) : -1;
    if (sign > 0 || (!sign && !position_before(position, bound->position)))
        return FARO_OK;
    struct records one = records_range(records, ordinal, ordinal + 1);
    bound->position = position;
    bound->record.count = 0;
    return records_copy(&one, runs->job->budget, &bound->memory, &bound->record);
}

/* The first 8 bytes of what a record is compared by, as a number that follows the sort order. */
static ALWAYS_INLINE uint64_t prefix_of(const struct order *order, const struct records *records,
                                        uint32_t ordinal)
{
    struct bytes text =
        records->key_at ? records_key(records, ordinal) : records_value(records, ordinal);
    text.size -= records->key_at ? 0 : order->value_trim;
    uint64_t kept = text.size < 8 ? ~(UINT64_MAX >> 8 * text.size) : UINT64_MAX;
    return (load_be64(text.data) & kept) ^ -(uint64_t)order->descending;
}

/* Lists the records of a batch that pass the bound, as entries. Returns how many. */
static uint32_t list_passing(struct order order, struct records batch, struct position position,
                             const struct top_bound *bound, uint64_t *entries)
{
    bool is_set = bound->record.count;
    uint64_t last = is_set ? prefix_of(&order, &bound->record, 0) : 0;
    int greatest_sign = position_before(bound->position, position) ? -1 : 0;
    uint32_t count = 0;
    for (uint32_t i = 0; i < batch.count; i++) {
        uint64_t prefix = prefix_of(&order, &batch, i);
        if (LIKELY(prefix > last && is_set))
            continue;
        if (prefix < last || !is_set ||
            order_compare(&order, &batch, i, &bound->record, 0) <= greatest_sign)
            entries[count++] = i;
    }
    return count;
}

/* Makes worker->rows every `stride`th of the listed records. */
static faro_status copy_listed(struct worker *worker, const struct selection *listed, size_t stride)
{
    record_buffer_clear(&worker->rows);
    for (size_t i = stride - 1; i < listed->count; i += stride)
        TRY(copy_record(listed->parts, listed->entries[i], &worker->rows));
    return FARO_OK;
}

/* Sorts worker->rows. If they reach the limit, the one that does is offered as a bound. */
static faro_status sort_rows(const struct top *top, struct worker *worker, struct position position,
                             struct top_bound *bound, struct records parts[2],
                             struct selection *first)
{
    struct records rows = records_of(&worker->rows);
    TRY(runs_sort(top->runs, worker, &rows, parts, first));
    if (first->count < top->limit)
        return FARO_OK;
    first->count = top->limit;
    return tighten(bound, top->runs, parts, entry_ordinal(first->entries[top->limit - 1]),
                   position);
}

/* Copies to worker->rows the records that pass `bound`, which it may tighten first. */
static faro_status pick_rows(const struct top *top, struct worker *worker,
                             const struct input_batch *batch, struct top_bound *bound)
{
    const struct order *order = &top->runs->order;
    TRY(region_grow(&worker->space, worker->job->budget, batch->records.count * sizeof(uint64_t)));
    uint64_t *entries = (uint64_t *)worker->space.data;
    struct selection passing = {
        &batch->records, entries,
        list_passing(*order, batch->records, batch->position, bound, entries)};

    /* With this stride, the sample is about as large as what will pass its bound. */
    size_t stride = (size_t)1 << bit_width(passing.count / top->limit) / 2;
    if (stride >= SAMPLE_LEAST_STRIDE) {
        struct records parts[2];
        struct selection unused;
        TRY(copy_listed(worker, &passing, stride));
        TRY(sort_rows(top, worker, batch->position, bound, parts, &unused));
        passing.count = list_passing(*order, batch->records, batch->position, bound, entries);
    }
    return copy_listed(worker, &passing, 1);
}

static struct stretch *stretches_of(const struct top *top)
{
    return (struct stretch *)top->stretches.data;
}

/* Copies the candidates to `ordered`, in input order. */
static faro_status order_candidates(struct top *top, struct record_buffer *ordered)
{
    struct records all = records_of(&top->candidates);
    TRY(record_buffer_reserve(ordered, all.count, top->candidates.key_bytes,
                              top->candidates.value_bytes));
    for (size_t i = 0; i < top->stretch_count; i++) {
        struct stretch *stretch = &stretches_of(top)[i];
        struct records own = records_range(&all, stretch->begin, stretch->begin + stretch->count);
        stretch->begin = ordered->count;
        TRY(record_buffer_append_all(ordered, &own));
    }
    return FARO_OK;
}

/* Makes candidates again of the records of `ordered` that are among `first`. */
static faro_status keep_first(struct top *top, struct worker *worker, const struct records *ordered,
                              const struct selection *first)
{
    TRY(region_grow(&worker->space, worker->job->budget, ordered->count));
    uint8_t *is_kept = memset(worker->space.data, 0, ordered->count);
    for (size_t i = 0; i < first->count; i++)
        is_kept[entry_ordinal(first->entries[i])] = true;
    uint32_t last = entry_ordinal(first->entries[first->count - 1]);

    size_t count = top->stretch_count;
    top->stretch_count = 0;
    record_buffer_clear(&top->candidates);
    for (size_t i = 0; i < count; i++) {
        struct stretch old = stretches_of(top)[i], kept = {old.position, top->candidates.count, 0};
        for (uint32_t at = old.begin; at < old.begin + old.count; kept.count += is_kept[at++])
            if (is_kept[at])
                TRY(copy_record(ordered, at, &top->candidates));
        if (kept.count)
            stretches_of(top)[top->stretch_count++] = kept;
        if (first->count == wanted_candidates(top) && last - old.begin < old.count)
            TRY(tighten(&top->bound, top->runs, ordered, last, old.position));
    }
    return FARO_OK;
}

static faro_status cut_candidates(struct top *top, struct worker *worker)
{
    struct record_buffer copy = {.budget = worker->job->budget};
    faro_status status = order_candidates(top, &copy);
    struct records ordered = records_of(&copy), parts[2];
    struct selection first = {0};
    status = status ?: runs_sort(top->runs, worker, &ordered, parts, &first);
    first.count = MIN(first.count, wanted_candidates(top));
    status = status ?: keep_first(top, worker, &ordered, &first);
    record_buffer_free(&copy);
    region_free(&worker->sort_space);
    return status;
}

/* Turns the candidates into runs, and frees their memory. Marks are simply dropped. */
static faro_status give_up_candidates(struct top *top, struct worker *worker)
{
    struct records all = records_of(&top->candidates);
    bool were_marks = atomic_exchange(&top->makes_runs, true);
    for (size_t i = 0; i < top->stretch_count && !were_marks; i++) {
        struct stretch stretch = stretches_of(top)[i];
        struct records own = records_range(&all, stretch.begin, stretch.begin + stretch.count);
        TRY(runs_add(top->runs, worker, &own, stretch.position));
    }
    record_buffer_free(&top->candidates);
    top->stretch_count = 0;
    return FARO_OK;
}

static faro_status add_stretch(struct top *top, const struct records *rows,
                               struct position position)
{
    struct stretch added = {position, top->candidates.count, rows->count};
    TRY(region_grow(&top->stretches, top->candidates.budget,
                    (top->stretch_count + 1) * sizeof added));
    TRY(record_buffer_append_all(&top->candidates, rows));
    struct stretch *at = stretches_of(top) + top->stretch_count++;
    for (; at > stretches_of(top) && position_before(position, at[-1].position); at--)
        *at = at[-1];
    *at = added;
    return FARO_OK;
}

/* Call with the mutex held. Sets *taken if the rows fit, and `are_marks` matches the mode. */
static faro_status add_candidates(struct top *top, struct worker *worker,
                                  const struct records *rows, bool are_marks,
                                  struct position position, bool *taken)
{
    size_t most_bytes = candidate_bytes(worker->job, are_marks);
    if (are_marks != top->makes_runs)
        return FARO_OK;
    if (records_bytes(rows) > most_bytes / 4)
        return are_marks ? FARO_OK : give_up_candidates(top, worker);
    *taken = true;
    TRY(add_stretch(top, rows, position));
    /* Marks are few, so they can be cut more often. */
    uint64_t wanted = wanted_candidates(top), count = top->candidates.count;
    if (count - MIN(count, wanted) <= (are_marks ? wanted / 8 : wanted) &&
        record_buffer_bytes(&top->candidates, KEY_SORT_BYTES) < most_bytes)
        return FARO_OK;
    TRY(cut_candidates(top, worker));
    bool is_full = record_buffer_bytes(&top->candidates, KEY_SORT_BYTES) > most_bytes / 4 * 3;
    return is_full ? give_up_candidates(top, worker) : FARO_OK;
}

static faro_status offer_candidates(struct top *top, struct worker *worker,
                                    const struct records *rows, bool are_marks,
                                    struct position position, bool *taken)
{
    *taken = false;
    pthread_mutex_lock(&top->mutex);
    faro_status status = add_candidates(top, worker, rows, are_marks, position, taken);
    pthread_mutex_unlock(&top->mutex);
    return status;
}

/* Where equal keys are folded, runs may repeat each other's, so their counts do not add up. */
static faro_status mark_run(struct top *top, struct worker *worker, const struct records *sorted,
                            struct position position)
{
    if (top->runs->fold.enabled || sorted->count < RECORDS_PER_MARK)
        return FARO_OK;
    record_buffer_clear(&worker->rows);
    for (uint32_t i = RECORDS_PER_MARK - 1; i < sorted->count; i += RECORDS_PER_MARK)
        TRY(copy_record(sorted, i, &worker->rows));
    struct records marks = records_of(&worker->rows);
    return offer_candidates(top, worker, &marks, true, position, &(bool){false});
}

static faro_status copy_bound(struct top *top, const struct top_bound *from, struct top_bound *to)
{
    pthread_mutex_lock(&top->mutex);
    faro_status status =
        from->record.count ? tighten(to, top->runs, &from->record, 0, from->position) : FARO_OK;
    pthread_mutex_unlock(&top->mutex);
    return status;
}

struct top_worker {
    struct top *top;
    struct top_bound bound;
    struct record_buffer first;
};

/* Copies the first of worker->rows to own->first, in order. */
static faro_status cut_rows(struct top_worker *own, struct worker *worker, struct position position)
{
    struct records parts[2];
    struct selection first;
    TRY(sort_rows(own->top, worker, position, &own->bound, parts, &first));
    record_buffer_clear(&own->first);
    for (size_t i = 0; i < first.count; i++)
        TRY(copy_record(parts, entry_ordinal(first.entries[i]), &own->first));
    return FARO_OK;
}

/* Keeps worker->rows, as candidates or as a run. */
static faro_status keep_rows(struct top_worker *own, struct worker *worker,
                             struct position position)
{
    struct top *top = own->top;
    bool sorts = worker->rows.count > (top->makes_runs ? RECORDS_PER_MARK : top->limit), taken;
    if (sorts)
        TRY(cut_rows(own, worker, position));
    TRY(copy_bound(top, &own->bound, &top->bound));
    struct records rows = records_of(sorts ? &own->first : &worker->rows);
    TRY(offer_candidates(top, worker, &rows, false, position, &taken));
    if (taken)
        return FARO_OK;
    TRY(runs_add(top->runs, worker, &rows, position));
    return sorts ? mark_run(top, worker, &rows, position) : FARO_OK;
}

/* A batch's records may be copied twice. */
static size_t batch_bytes(void *context)
{
    const struct top *top = context;
    const struct job *job = top->runs->job;
    size_t free_bytes = job->work_bytes - 2 * candidate_bytes(job, top->makes_runs);
    size_t bytes = runs_batch_bytes(top->runs, free_bytes / 3, top->phase->workers,
                                    top->phase->input->size_bytes);
    return top->makes_runs ? bytes : MIN(bytes, SCANNED_BATCH_BYTES);
}

static faro_status add_batch(void *context, struct worker *worker, struct batch_reader *unused,
                             const struct input_batch *batch)
{
    (void)unused;
    struct top_worker *own = context;
    struct top *top = own->top;
    if (!top->limit)
        return FARO_OK;
    TRY(copy_bound(top, &top->bound, &own->bound));
    TRY(pick_rows(top, worker, batch, &own->bound));
    if (worker->rows.count)
        TRY(keep_rows(own, worker, batch->position));
    if (own->first.keys.size + own->first.values.size > batch_bytes(top)) /* an oversize record */
        record_buffer_free(&own->first);
    return FARO_OK;
}

static faro_status work(struct read_phase *phase, struct worker *worker)
{
    struct top_worker own = {.top = phase->context, .first.budget = worker->job->budget};
    faro_status status = read_batches(phase, worker, &own);
    region_free(&own.bound.memory);
    record_buffer_free(&own.first);
    return status;
}

/* No other run exists, so the candidates can be one. */
static faro_status finish(struct worker *worker, void *context)
{
    struct top *top = context;
    TRY(cut_candidates(top, worker));
    struct records first = records_of(&top->candidates);
    return runs_add(top->runs, worker, &first, (struct position){0});
}

faro_status top_read(struct read_phase *phase, uint64_t limit, struct checkpoints *checkpoints)
{
    struct job *job = phase->runs->job;
    /* Only runs can be kept for another attempt. */
    struct top top = {phase->runs, limit, phase, checkpoints != NULL,
                      .candidates.budget = job->budget};
    phase->context = &top;
    phase->add = add_batch;
    phase->batch_bytes = batch_bytes;
    phase->work = work;
    faro_status status = read_phase_run(phase, checkpoints);
    if (!status && !top.makes_runs && top.candidates.count)
        status = workers_run(job, 1, finish, &top);
    record_buffer_free(&top.candidates);
    region_free(&top.stretches);
    region_free(&top.bound.memory);
    return status;
}
