/*
 * The sort-merge join. Both sides' runs go into one merge, with the right's as the earlier input.
 * So the merge gives each key's right rows and then its left rows, and workers join a slice each.
 *
 * A key may go on into the next slices, for any length. The right rows of a slice's last key are
 * therefore put in a spill, as a *group*, which the slices hand on in turn. Only that is serial.
 */
#include "ops/join/merge_join.h"

#include <stdlib.h>

#include "ops/join/emit.h"
#include "ops/join/row_reader.h"
#include "ops/phases.h"

#define LEFT_INPUTS ((uint64_t)1 << 62) /* added to the left's positions, to follow the right's */
#define PREFETCH_ROWS 16

/* Only the worker whose turn it is changes one. Its spill is complete once a left row is met. */
struct key_group {
    _Atomic unsigned holders;
    struct region key_memory;
    struct bytes key;
    struct spill rights;
    bool matched;
};

struct merge_join {
    struct join *join;
    struct row_source source; /* the side that is being sorted */
    struct read_rounds rounds;

    struct turn turn;
    struct key_group *open; /* the last key so far */
};

static faro_status sort_worker(struct worker *worker, void *context)
{
    struct merge_join *merger = context;
    const struct input *input = merger->source.input;
    struct runs *runs = merger->rounds.runs;
    struct row_reader reader;
    struct records rows;

    faro_status status =
        row_reader_open(&reader, merger->join, &merger->source, worker, KEY_SORT_BYTES);
    while (status == FARO_OK) {
        /* Records and their fragments get equal shares, and a quarter is left for growth. */
        reader.batch_bytes = reader.piece_bytes =
            runs_batch_bytes(runs, worker->job->work_bytes / 4 * 3, worker->count,
                             input->size_bytes) /
            2;
        if ((status = row_reader_next(&reader, &rows)) != FARO_OK || !rows.count)
            break;
        status = runs_add(runs, worker, &rows, reader.position);
        if (rounds_due(&merger->rounds, 2 * reader.batch_bytes))
            batch_reader_stop(reader.batches);
    }
    row_reader_close(&reader);
    return status;
}

static void group_release(struct job *job, struct key_group *group)
{
    if (!group || --group->holders)
        return;
    spill_free(job, &group->rights);
    region_free(&group->key_memory);
    free(group);
}

static faro_status group_open(struct job *job, struct bytes key, struct key_group **made)
{
    struct key_group *group = *made = calloc(1, sizeof *group);
    if (!group)
        return fail_memory();
    group->holders = 1;
    return region_copy(&group->key_memory, job->budget, key, &group->key);
}

/* Among rows with one key, where the left ones begin. */
static size_t first_left(const struct selection *rows)
{
    size_t index = 0;
    while (index < rows->count && row_id_side(selection_value(rows, index)) == SIDE_RIGHT)
        index++;
    return index;
}

/* Takes note of more rows with the group's key. */
static faro_status group_extend(struct key_group *group, struct worker *worker,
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

/* How a slice divides between the key group before it and keys of its own. */
struct slice_boundary {
    struct key_group *before; /* held by the slice; NULL for the first */
    bool closes;              /* no later slice has that group's key */
    struct selection head;    /* the rows that belong to that group */
    struct selection body;    /* the rows that need no group */
};

static faro_status split_at_groups(struct merge_join *merger, struct worker *worker,
                                   const struct selection *rows, struct slice_boundary *boundary)
{
    struct key_group *before = boundary->before = merger->open;
    size_t head_end = before ? find_key(rows, before->key, true) : 0;

    boundary->head = selection_range(rows, 0, head_end);
    boundary->closes = head_end < rows->count;
    if (boundary->closes)
        merger->open = NULL;
    else if (before)
        before->holders++;
    if (before)
        TRY(group_extend(before, worker, &boundary->head));
    if (!boundary->closes)
        return FARO_OK;

    struct bytes key = selection_key(rows, rows->count - 1);
    size_t tail_begin = find_key(rows, key, false);
    struct selection tail = selection_range(rows, tail_begin, rows->count);
    TRY(group_open(worker->job, key, &merger->open));
    TRY(group_extend(merger->open, worker, &tail));
    /* Without a left row, it is not yet known what becomes of the last key's right rows. */
    boundary->body =
        selection_range(rows, head_end, merger->open->matched ? rows->count : tail_begin);
    return FARO_OK;
}

/* What to do with a block of a group's right rows. `left` is optional. */
typedef faro_status rights_fn(struct emitter *emitter, struct bytes key, struct bytes left,
                              const struct records *rights);

static faro_status read_group(struct emitter *emitter, const struct key_group *group,
                              struct bytes left, rights_fn *visit)
{
    struct worker *worker = emitter->worker;
    struct spill view = spill_view(&group->rights);
    struct records rights;
    faro_status status = FARO_OK;
    while (!status && !spill_has_ended(&view))
        status = spill_read(worker, &view, &worker->space, &rights)
                     ?: visit(emitter, group->key, left, &rights);
    spill_free(worker->job, &view);
    return status;
}

static faro_status copy_rights(struct emitter *emitter, struct bytes key, struct bytes left,
                               const struct records *rights)
{
    (void)key;
    (void)left;
    struct records values = *rights;
    values.key_at = NULL;
    return record_buffer_append_all(&emitter->worker->rows, &values);
}

/* A group too large to copy is read again for each left row, which emits as much as it reads. */
static faro_status join_group(struct emitter *emitter, const struct key_group *group,
                              const struct selection *lefts)
{

    const struct spill *spill = &group->rights;
    struct bytes key = group->key;
    struct records rights;

    if (!spill->record_count || !emitter->join->pairs) {
        bool alone = emitter->join->alone[SIDE_LEFT][spill->record_count > 0];
        for (size_t i = 0; alone && i < lefts->count; i++)
            TRY(emit_alone(emitter, SIDE_LEFT, key, selection_value(lefts, i)));
    } else if (spill->bytes <= emitter->writer->plain_bytes / 4) {
        record_buffer_clear(&emitter->worker->rows);
        TRY(read_group(emitter, group, (struct bytes){0}, copy_rights));
        rights = record_buffer_records(&emitter->worker->rows);
        for (size_t i = 0; i < lefts->count; i++)
            TRY(emit_all_pairs(emitter, key, selection_value(lefts, i), &rights));
    } else {
        for (size_t i = 0; i < lefts->count; i++)
            TRY(read_group(emitter, group, selection_value(lefts, i), emit_all_pairs));
    }
    return FARO_OK;
}

static faro_status emit_rights_alone(struct emitter *emitter, struct bytes key, struct bytes left,
                                     const struct records *rights)
{
    (void)key;
    (void)left;
    return emit_all_alone(emitter, SIDE_RIGHT, rights);
}

static faro_status close_group(struct emitter *emitter, const struct key_group *group)
{
    if (!emitter->join->alone[SIDE_RIGHT][group->matched])
        return FARO_OK;
    return read_group(emitter, group, (struct bytes){0}, emit_rights_alone);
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
            struct bytes fragment = selection_value(rows, end);
            prefetch_row(rows, end);
            if (row_id_side(fragment) == SIDE_RIGHT)
                rights_end++;
            else if (join->alone[SIDE_LEFT][rights_end > begin])
                TRY(emit_alone(emitter, SIDE_LEFT, key, fragment));
            else
                for (size_t i = begin; join->pairs && i < rights_end; i++)
                    TRY(emit_pair(emitter, key, fragment, selection_value(rows, i)));
        }
        for (size_t i = begin; join->alone[SIDE_RIGHT][end > rights_end] && i < rights_end; i++)
            TRY(emit_alone(emitter, SIDE_RIGHT, key, selection_value(rows, i)));
    }
    return FARO_OK;
}

static faro_status emit_slice(struct emitter *emitter, const struct slice_boundary *boundary)
{
    if (boundary->before) {
        const struct selection *head = &boundary->head;
        struct selection lefts = selection_range(head, first_left(head), head->count);
        if (lefts.count)
            TRY(join_group(emitter, boundary->before, &lefts));
        if (boundary->closes)
            TRY(close_group(emitter, boundary->before));
    }
    return join_body(emitter, &boundary->body);
}

static faro_status join_slice(void *context, const struct slice *slice, struct sink_writer *writer)
{
    struct merge_join *merger = context;
    struct emitter emitter = emitter_for(merger->join, writer);
    struct slice_boundary boundary = {0};

    TRY(turn_wait(&merger->turn, writer->worker, slice->ticket));
    faro_status status = split_at_groups(merger, writer->worker, &slice->records, &boundary);
    if (status == FARO_OK) {
        turn_pass(&merger->turn, slice->ticket + 1);
        status = emit_slice(&emitter, &boundary);
    }
    group_release(merger->join->job, boundary.before);
    return status;
}

static faro_status close_last_group(struct worker *worker, void *context)
{
    struct merge_join *merger = context;
    struct emitter emitter;
    faro_status status = emitter_open(&emitter, merger->join, worker);
    return emitter_close(&emitter, status ?: close_group(&emitter, merger->open));
}

/* Each side plans for half of the runs that the merge can take. */
static struct read_rounds rounds_for(const struct join *join, enum join_side side,
                                     struct runs *runs)
{
    return (struct read_rounds){runs, join->options.inputs[side], join->job->work_bytes / 4,
                                .workers = join->workers};
}

static faro_status sort_side(struct merge_join *merger, enum join_side side, struct runs *runs)
{
    struct join *join = merger->join;
    struct input *input = join->options.inputs[side];

    stats_phase(&join->job->stats, "sort", input->stored_bytes);
    merger->source = (struct row_source){.side = side, .input = input};
    merger->rounds = rounds_for(join, side, runs);
    do {
        merger->rounds.due = false;
        TRY(workers_run(join->job, join->workers, sort_worker, merger));
        TRY(rounds_end(&merger->rounds));
    } while (merger->rounds.due && !input_ended(input));
    join->members_met[side] = merger->source.members_met;
    return join_check_members(join, side);
}

/* Moves all runs of `from`, as if they came from that many inputs later. */
static faro_status move_runs(struct runs *to, struct runs *from, uint64_t inputs)
{
    for (size_t i = 0; i < from->count; i++) {
        from->list[i].position.input += inputs;
        TRY(runs_adopt(to, &from->list[i]));
    }
    runs_free(from);
    return FARO_OK;
}

static faro_status sort_and_merge(struct merge_join *merger, struct runs runs[2])
{
    struct join *join = merger->join;

    for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        merger->rounds = rounds_for(join, side, &runs[side]);
        rounds_open(&merger->rounds);
    }
    for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++)
        TRY(sort_side(merger, side, &runs[side]));
    TRY(move_runs(&runs[SIDE_RIGHT], &runs[SIDE_LEFT], LEFT_INPUTS));
    TRY(merge_phase_run(&(struct merge_phase){.runs = &runs[SIDE_RIGHT],
                                              .sink = join->sink,
                                              .write = join_slice,
                                              .context = merger,
                                              .unordered = !join->options.sorted,
                                              .builds_rows = true}));
    return merger->open ? workers_run(join->job, 1, close_last_group, merger) : FARO_OK;
}

faro_status merge_join(struct join *join)
{
    struct runs runs[2] = {{.job = join->job}, {.job = join->job}};
    struct merge_join merger = {.join = join};

    faro_status status = sort_and_merge(&merger, runs);
    group_release(join->job, merger.open);
    runs_free(&runs[SIDE_LEFT]);
    runs_free(&runs[SIDE_RIGHT]);
    return status;
}

static faro_status write_results(void *unused, const struct slice *slice,
                                 struct sink_writer *writer)
{
    (void)unused;
    for (size_t i = 0; i < slice->records.count; i++) {
        struct bytes row = selection_value(&slice->records, i);
        prefetch_row(&slice->records, i);
        TRY(sink_write_record(
            writer, (struct bytes){row.data + RESULT_IDS_BYTES, row.size - RESULT_IDS_BYTES},
            (struct bytes){row.data, 0}));
    }
    return FARO_OK;
}

faro_status merge_results(struct join *join, struct runs *results)
{
    for (unsigned i = 1; i < join->workers; i++)
        TRY(move_runs(results, &results[i], i));
    return merge_phase_run(
        &(struct merge_phase){.runs = results, .sink = join->sink, .write = write_results});
}
