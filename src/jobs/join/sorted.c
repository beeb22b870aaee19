/*
 * The sort-merge join. Both sides go into one set of runs, with the right's as the earlier input.
 * So the merge gives each key's right rows and then its left rows, and workers join a slice each.
 *
 * A key may go on into the next slices, for any length. The right rows of a slice's last key are
 * therefore put in a spill, as a *group*, which the slices hand on in turn. Only that is serial.
 */
#include "jobs/join/sorted.h"

#include <stdlib.h>

#include "jobs/join/emit.h"
#include "jobs/join/source.h"
#include "shuffle/merge.h"

#define LEFT_INPUTS ((uint64_t)1 << 62) /* added to the left's positions, to follow the right's */
#define PREFETCH_ROWS 16

/* Changes only during a turn. Its spill is complete by the time that a left row is met. */
struct group {
    _Atomic unsigned holders;
    struct region key;
    size_t key_size;
    struct spill rights;
    bool matched;
};

struct merging {
    struct join *join;
    struct runs *runs;
    struct source source;
    struct merge *merge;
    size_t piece_bytes; /* for each worker's port, and for its copy of a group */
    struct turn turn;
    struct group *open; /* the last key so far */
};

/* One worker's part. */
struct merger {
    struct merging *merging;
    struct emitter emitter;
    struct region buffer;
    struct arena copy;
};

static faro_status sort_worker(struct worker *worker, void *context)
{
    struct merging *merging = context;
    const struct input *input = merging->source.input;
    struct tap tap;
    struct records rows;

    faro_status status = tap_open(&tap, merging->join, &merging->source, worker, KEY_SORT_BYTES);
    while (status == FARO_OK) {
        /* Half is for the records and half for their shares. The rest lets an arena grow. */
        tap.feed_bytes = tap.piece_bytes =
            runs_batch_bytes(merging->runs, worker->engine->work_bytes / 4 * 3, worker->count,
                             input->size_bytes) /
            2;
        if ((status = tap_next(&tap, &rows)) != FARO_OK || !rows.count)
            break;
        tap.position.input += merging->source.side == SIDE_LEFT ? LEFT_INPUTS : 0;
        status = runs_add(merging->runs, worker, &rows, tap.position);
    }
    tap_close(&tap);
    return status;
}

static void group_release(struct faro_engine *engine, struct group *group)
{
    if (!group || --group->holders)
        return;
    spill_free(engine, &group->rights);
    region_free(&group->key);
    free(group);
}

static faro_status group_open(struct faro_engine *engine, struct bytes key, struct group **made)
{
    struct group *group = *made = calloc(1, sizeof *group);
    if (!group)
        return fail_memory();
    group->holders = 1;
    group->key_size = key.size;
    TRY(region_reserve(&group->key, &engine->budget, key.size + 1));
    memcpy(group->key.data, key.data, key.size);
    return FARO_OK;
}

static struct bytes group_key(const struct group *group)
{
    return (struct bytes){group->key.data, group->key_size};
}

/* Among rows with one key, where the left ones begin. */
static size_t first_left(const struct selection *rows)
{
    size_t index = 0;
    while (index < rows->count && stamp_side(selection_value(rows, index)) == SIDE_RIGHT)
        index++;
    return index;
}

/* Takes note of more rows with the group's key. */
static faro_status group_extend(struct group *group, struct worker *worker,
                                const struct selection *rows)
{
    struct selection rights = selection_range(rows, 0, first_left(rows));

    group->matched |= rights.count < rows->count;
    if (!rights.count)
        return FARO_OK;
    TRY(spill_append(worker, &group->rights, &rights));
    return spill_flush(worker);
}

/* Where `key` begins, or with `after`, where it ends. */
static size_t find_key(const struct selection *rows, struct bytes key, bool after)
{
    size_t low = 0, high = rows->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (bytes_compare(selection_key(rows, middle), key) < after)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* How a slice stands to its neighbours. */
struct seam {
    struct group *before;  /* held by the slice; NULL for the first */
    bool closes;           /* no later slice has that group's key */
    struct selection head; /* the rows that belong to that group */
    struct selection body; /* the rows that need no group */
};

static faro_status take_turn(struct merging *merging, struct worker *worker,
                             const struct selection *rows, struct seam *seam)
{
    struct group *before = seam->before = merging->open;
    size_t head_end = before ? find_key(rows, group_key(before), true) : 0;

    seam->head = selection_range(rows, 0, head_end);
    seam->closes = head_end < rows->count;
    if (seam->closes)
        merging->open = NULL;
    else if (before)
        before->holders++;
    if (before)
        TRY(group_extend(before, worker, &seam->head));
    if (!seam->closes)
        return FARO_OK;

    struct bytes key = selection_key(rows, rows->count - 1);
    size_t tail_begin = find_key(rows, key, false);
    struct selection tail = selection_range(rows, tail_begin, rows->count);
    TRY(group_open(worker->engine, key, &merging->open));
    TRY(group_extend(merging->open, worker, &tail));
    /* Without a left row, it is not yet known what becomes of the last key's right rows. */
    seam->body = selection_range(rows, head_end, merging->open->matched ? rows->count : tail_begin);
    return FARO_OK;
}

static faro_status emit_with_rights(struct emitter *emitter, struct bytes key, struct bytes left,
                                    const struct records *rights)
{
    for (uint32_t i = 0; i < rights->count; i++)
        TRY(emit_pair(emitter, key, left, records_value(rights, i)));
    return FARO_OK;
}

static faro_status copy_group(struct merger *merger, const struct group *group)
{
    struct records rows;

    arena_clear(&merger->copy);
    for (size_t block = 0; block < group->rights.block_count; block++) {
        TRY(spill_load(merger->emitter.worker, &group->rights, block, &merger->buffer, &rows));
        for (uint32_t i = 0; i < rows.count; i++)
            TRY(arena_append(&merger->copy, (struct bytes){rows.keys, 0}, records_value(&rows, i)));
    }
    return FARO_OK;
}

/* A group too large to copy is read again for each left row, which emits as much as it reads. */
static faro_status join_group(struct merger *merger, const struct group *group,
                              const struct selection *lefts)
{
    struct emitter *emitter = &merger->emitter;
    const struct spill *spill = &group->rights;
    struct bytes key = group_key(group);
    struct records rights;

    if (!spill->record_count || !emitter->join->pairs) {
        bool alone = emitter->join->alone[SIDE_LEFT][spill->record_count > 0];
        for (size_t i = 0; alone && i < lefts->count; i++)
            TRY(emit_alone(emitter, SIDE_LEFT, key, selection_value(lefts, i)));
    } else if (spill->bytes <= merger->merging->piece_bytes / 4) {
        TRY(copy_group(merger, group));
        rights = arena_records(&merger->copy);
        for (size_t i = 0; i < lefts->count; i++)
            TRY(emit_with_rights(emitter, key, selection_value(lefts, i), &rights));
    } else {
        for (size_t i = 0; i < lefts->count; i++) {
            for (size_t block = 0; block < spill->block_count; block++) {
                TRY(spill_load(emitter->worker, spill, block, &merger->buffer, &rights));
                TRY(emit_with_rights(emitter, key, selection_value(lefts, i), &rights));
            }
        }
    }
    return FARO_OK;
}

static faro_status close_group(struct merger *merger, const struct group *group)
{
    struct emitter *emitter = &merger->emitter;
    struct records rights;

    if (!emitter->join->alone[SIDE_RIGHT][group->matched])
        return FARO_OK;
    for (size_t block = 0; block < group->rights.block_count; block++) {
        TRY(spill_load(emitter->worker, &group->rights, block, &merger->buffer, &rights));
        TRY(emit_all_alone(emitter, SIDE_RIGHT, &rights));
    }
    return FARO_OK;
}

static ALWAYS_INLINE void prefetch_row(const struct selection *rows, size_t index)
{
    if (index + PREFETCH_ROWS < rows->count) {
        __builtin_prefetch(selection_key(rows, index + PREFETCH_ROWS).data);
        __builtin_prefetch(selection_value(rows, index + PREFETCH_ROWS).data);
    }
}

/* Joins whole keys. */
static faro_status join_body(struct emitter *emitter, const struct selection *rows)
{
    const struct join *join = emitter->join;

    for (size_t begin = 0, end; begin < rows->count; begin = end) {
        struct bytes key = selection_key(rows, begin);
        size_t rights_end = begin;

        for (end = begin; end < rows->count && bytes_equal(selection_key(rows, end), key); end++) {
            struct bytes share = selection_value(rows, end);
            prefetch_row(rows, end);
            if (stamp_side(share) == SIDE_RIGHT)
                rights_end++;
            else if (join->alone[SIDE_LEFT][rights_end > begin])
                TRY(emit_alone(emitter, SIDE_LEFT, key, share));
            else
                for (size_t i = begin; join->pairs && i < rights_end; i++)
                    TRY(emit_pair(emitter, key, share, selection_value(rows, i)));
        }
        for (size_t i = begin; join->alone[SIDE_RIGHT][end > rights_end] && i < rights_end; i++)
            TRY(emit_alone(emitter, SIDE_RIGHT, key, selection_value(rows, i)));
    }
    return FARO_OK;
}

static faro_status emit_slice(struct merger *merger, const struct seam *seam, uint64_t ticket)
{
    struct emitter *emitter = &merger->emitter;
    bool ordered = emitter->join->options.sorted;

    if (ordered)
        port_begin(&emitter->port, ticket);
    if (seam->before) {
        const struct selection *head = &seam->head;
        struct selection lefts = selection_range(head, first_left(head), head->count);
        if (lefts.count)
            TRY(join_group(merger, seam->before, &lefts));
        if (seam->closes)
            TRY(close_group(merger, seam->before));
    }
    TRY(join_body(emitter, &seam->body));
    return ordered ? port_end(&emitter->port, ticket + 1) : FARO_OK;
}

static faro_status join_slice(struct merger *merger, const struct slice *slice)
{
    struct merging *merging = merger->merging;
    struct worker *worker = merger->emitter.worker;
    struct seam seam = {0};

    TRY(turn_wait(&merging->turn, worker, slice->ticket));
    faro_status status = take_turn(merging, worker, &slice->records, &seam);
    if (status == FARO_OK) {
        turn_pass(&merging->turn, slice->ticket + 1);
        status = emit_slice(merger, &seam, slice->ticket);
    }
    group_release(worker->engine, seam.before);
    return status;
}

static faro_status merge_worker(struct worker *worker, void *context)
{
    struct merging *merging = context;
    struct merger merger = {.merging = merging, .copy.budget = &worker->engine->budget};
    struct slice slice = {0};

    faro_status status = emitter_open(&merger.emitter, merging->join, worker, merging->piece_bytes);
    while (status == FARO_OK && (status = merge_next(merging->merge, worker, &slice)) == FARO_OK &&
           slice.records.count)
        status = join_slice(&merger, &slice);
    slice_close(&slice);
    region_free(&merger.buffer);
    arena_free(&merger.copy);
    return emitter_close(&merger.emitter, status);
}

static faro_status last_group_worker(struct worker *worker, void *context)
{
    struct merging *merging = context;
    struct merger merger = {.merging = merging};

    faro_status status = emitter_open(&merger.emitter, merging->join, worker, merging->piece_bytes);
    if (status == FARO_OK)
        status = close_group(&merger, merging->open);
    region_free(&merger.buffer);
    return emitter_close(&merger.emitter, status);
}

/* Runs `work` over the slices of the runs. */
static faro_status run_merge(struct merging *merging, worker_fn *work)
{
    struct join *join = merging->join;
    struct faro_engine *engine = join->engine;
    unsigned readers = runs_readers(merging->runs, engine->workers);

    TRY(join_write_top(join));
    TRY(merge_open(merging->runs, NULL, engine->work_bytes / 2, &merging->merge));
    stats_phase(&engine->stats, "merge", merge_total_bytes(merging->merge));

    /* A joined slice is longer than its rows. One that fits in its port waits for no other. */
    unsigned workers = MIN(merge_workers(merging->merge), readers);
    merging->piece_bytes = join->options.sorted ? MIN(4 * merge_slice_bytes(merging->merge),
                                                      engine->work_bytes / 8 / workers)
                                                : join->memory.port_bytes;
    faro_status status = workers_run(engine, workers, work, merging);
    merge_close(merging->merge);
    return status;
}

static faro_status sort_and_merge(struct merging *merging)
{
    struct join *join = merging->join;
    struct input *const *inputs = join->options.inputs;

    stats_phase(&join->engine->stats, "sort", join_stored_bytes(join));
    for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        merging->source = (struct source){.side = side, .input = inputs[side]};
        TRY(workers_run(join->engine, join->workers, sort_worker, merging));
        join->members_met[side] = merging->source.members_met;
        TRY(join_check_members(join, side));
    }
    TRY(run_merge(merging, merge_worker));
    return merging->open ? workers_run(join->engine, 1, last_group_worker, merging) : FARO_OK;
}

faro_status merge_join(struct join *join)
{
    struct runs runs = {.engine = join->engine};
    struct merging merging = {.join = join, .runs = &runs, .turn = TURN_INIT};

    faro_status status = sort_and_merge(&merging);
    group_release(join->engine, merging.open);
    runs_free(&runs);
    return status;
}

static faro_status write_results(struct port *port, const struct slice *slice)
{
    port_begin(port, slice->ticket);
    for (size_t i = 0; i < slice->records.count; i++) {
        struct bytes row = selection_value(&slice->records, i);
        size_t size = row.size - RESULT_STAMPS_BYTES;
        uint8_t *room;

        prefetch_row(&slice->records, i);
        TRY(port_room(port, size, &room));
        copy_loosely(room, row.data + RESULT_STAMPS_BYTES, size);
        port_advance(port, size);
    }
    return port_end(port, slice->ticket + 1);
}

static faro_status results_worker(struct worker *worker, void *context)
{
    struct merging *merging = context;
    struct emitter emitter;
    struct slice slice = {0};

    faro_status status = emitter_open(&emitter, merging->join, worker, merging->piece_bytes);
    while (status == FARO_OK && (status = merge_next(merging->merge, worker, &slice)) == FARO_OK &&
           slice.records.count)
        status = write_results(&emitter.port, &slice);
    slice_close(&slice);
    return emitter_close(&emitter, status);
}

faro_status merge_results(struct join *join, struct runs *results)
{
    struct merging merging = {.join = join, .runs = results};
    return run_merge(&merging, results_worker);
}
