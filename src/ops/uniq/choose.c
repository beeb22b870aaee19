/*
 * A group may be longer than a slice, and than the memory. So workers take turns to count the first
 * and last groups of their slices in one shared tally, and then do the others side by side.
 */
#include "ops/uniq/choose.h"

#include "merge/merge.h"
#include "ops/uniq/run_key.h"

#define MARKS_AT_ONCE 256

/* The records so far of one group. */
struct group_tally {
    uint8_t group[GROUP_BYTES_MAX + sizeof(uint64_t)];
    uint64_t count;
    struct record_buffer keys; /* of a hashed group: each different key, with its own count */
};

struct compare_phase {
    const struct uniq *uniq;
    struct chosen *chosen;
    struct merge *merge;
    size_t copies_bytes; /* that one worker collects for a run */
    struct turn turn;
    struct group_tally open; /* of the group that the last slice ended in */
};

/* One worker's part. */
struct chooser {
    struct compare_phase *phase;
    struct worker *worker;
    struct group_tally tally;
    uint64_t count;
    /* What it has chosen, and not yet added to the phase's result. */
    struct record_buffer copies;
    struct runs runs; /* of copies */
    uint64_t bits[MARKS_AT_ONCE];
    size_t bit_count;
};

static void set_marks(struct chooser *chooser)
{
    if (chooser->bit_count)
        marks_set(chooser->phase->chosen->marks, chooser->bits, chooser->bit_count);
    chooser->bit_count = 0;
}

static ALWAYS_INLINE void mark_record(struct chooser *chooser, struct bytes key)
{
    chooser->bits[chooser->bit_count++] =
        marks_bit(chooser->phase->chosen->marks, position_of(key));
    if (chooser->bit_count == MARKS_AT_ONCE)
        set_marks(chooser);
}

static faro_status add_copies(struct chooser *chooser)
{
    struct records copies = record_buffer_records(&chooser->copies);
    if (copies.count)
        TRY(runs_add(&chooser->runs, chooser->worker, &copies, (struct position){0}));
    record_buffer_clear(&chooser->copies);
    return FARO_OK;
}

/* Keeps the runs of copies few, however many records are chosen, since each takes memory. */
static faro_status limit_runs(struct chooser *chooser)
{
    struct worker *worker = chooser->worker;
    size_t most = MAX(runs_fan_in(worker->job, worker->job->work_bytes) / worker->count, 4);
    if (chooser->runs.count < most)
        return FARO_OK;
    TRY(add_copies(chooser));
    record_buffer_free(&chooser->copies);
    return merge_early_alone(&chooser->runs, worker, chooser->phase->copies_bytes, most / 2);
}

static faro_status copy_record(struct chooser *chooser, struct bytes key, struct bytes value)
{
    TRY(value_copy(&chooser->copies, value));
    TRY(value_end(&chooser->copies, position_bytes(key)));
    if (record_buffer_bytes(&chooser->copies, KEY_SORT_BYTES) < chooser->phase->copies_bytes)
        return FARO_OK;
    return add_copies(chooser);
}

/* Of `records`, the first `kept` are kept and the others are repeats. */
static ALWAYS_INLINE faro_status choose(struct chooser *chooser, const struct selection *records,
                                        size_t kept)
{
    struct marks *marks = chooser->phase->chosen->marks;
    bool repeated = chooser->phase->uniq->repeated;
    size_t begin = repeated ? kept : 0, end = repeated ? records->count : kept;
    chooser->count += end - begin;
    for (size_t i = begin; i < end; i++) {
        if (marks)
            mark_record(chooser, selection_key(records, i));
        else
            TRY(copy_record(chooser, selection_key(records, i), selection_value(records, i)));
    }
    return FARO_OK;
}

/* Sets *earlier to how often `key` was counted before. Nearly every hash has only one key. */
static faro_status count_key(struct record_buffer *keys, struct bytes key, uint64_t *earlier)
{
    struct records known = record_buffer_records(keys);
    uint32_t at = 0;
    while (at < known.count && !bytes_equal(records_key(&known, at), key))
        at++;
    if (at == known.count)
        TRY(record_buffer_append(keys, key,
                                 (struct bytes){(uint8_t *)&(uint64_t){0}, sizeof(uint64_t)}));
    *earlier = ((uint64_t *)keys->values.data)[at]++;
    return FARO_OK;
}

static faro_status choose_by_keys(struct chooser *chooser, struct group_tally *tally,
                                  const struct selection *group)
{
    const struct uniq *uniq = chooser->phase->uniq;
    for (size_t i = 0; i < group->count; i++) {
        struct selection record = selection_range(group, i, i + 1);
        struct bytes key;
        uint64_t earlier;
        TRY(key_of_record(uniq->key, selection_value(group, i), &chooser->worker->keys, &key));
        TRY(count_key(&tally->keys, key, &earlier));
        TRY(choose(chooser, &record, earlier < uniq->keep));
    }
    return FARO_OK;
}

/* For records that may be only a part of their group. */
static faro_status choose_in_part(struct chooser *chooser, struct selection part)
{
    struct group_tally *tally = &chooser->phase->open;
    const uint8_t *group = selection_key(&part, 0).data;
    if (group_is_null(group))
        return choose(chooser, &part, part.count);
    if (!groups_equal(group, tally->group)) {
        memcpy(tally->group, group, group_size(group));
        tally->count = 0;
        record_buffer_clear(&tally->keys);
    }
    if (group_is_hashed(group))
        return choose_by_keys(chooser, tally, &part);
    uint64_t keep = chooser->phase->uniq->keep, room = keep - MIN(tally->count, keep);
    tally->count += part.count;
    return choose(chooser, &part, MIN(part.count, room));
}

/* The null group sorts at one end, so it is never among these. */
static faro_status choose_in_whole_groups(struct chooser *chooser, struct selection records)
{
    uint64_t keep = chooser->phase->uniq->keep;
    for (size_t begin = 0, end; begin < records.count; begin = end) {
        end = group_end(&records, begin);
        struct selection group = selection_range(&records, begin, end);
        if (group.count > keep && group_is_hashed(selection_key(&group, 0).data)) {
            record_buffer_clear(&chooser->tally.keys);
            TRY(choose_by_keys(chooser, &chooser->tally, &group));
        } else {
            TRY(choose(chooser, &group, MIN(group.count, keep)));
        }
    }
    return FARO_OK;
}

static faro_status choose_in_slice(void *context, struct worker *worker, const struct slice *slice)
{
    struct chooser *chooser = context;
    const struct selection *records = &slice->records;
    const uint8_t *last_group = selection_key(records, records->count - 1).data;
    size_t begin = group_end(records, 0), end = records->count;
    while (end > begin && groups_equal(last_group, selection_key(records, end - 1).data))
        end--;

    TRY(turn_wait(&chooser->phase->turn, worker, slice->ticket));
    TRY(choose_in_part(chooser, selection_range(records, 0, begin)));
    if (end < records->count)
        TRY(choose_in_part(chooser, selection_range(records, end, records->count)));
    turn_pass(&chooser->phase->turn, slice->ticket + 1);
    TRY(choose_in_whole_groups(chooser, selection_range(records, begin, end)));
    return limit_runs(chooser);
}

static faro_status publish_chosen(struct chooser *chooser)
{
    struct chosen *chosen = chooser->phase->chosen;
    chosen->count += chooser->count;
    set_marks(chooser);
    TRY(add_copies(chooser));
    for (size_t i = 0; i < chooser->runs.count; i++)
        TRY(runs_adopt(chosen->copies, &chooser->runs.list[i]));
    return FARO_OK;
}

static faro_status choose_on_worker(struct worker *worker, void *context)
{
    struct compare_phase *phase = context;
    struct budget *budget = worker->job->budget;
    struct chooser chooser = {phase, worker, .tally.keys.budget = budget, .copies.budget = budget};
    /* Copies are for inputs far beyond the memory, and only blocks on a disk get short lists. */
    chooser.runs = (struct runs){.job = worker->job, .to_disk = true, .is_growing = true};
    faro_status status = merge_each_slice(phase->merge, worker, choose_in_slice, &chooser)
                             ?: publish_chosen(&chooser);
    record_buffer_free(&chooser.tally.keys);
    record_buffer_free(&chooser.copies);
    runs_free(&chooser.runs);
    return status;
}

static faro_status merge_and_choose(const struct uniq *uniq, struct runs *runs,
                                    struct chosen *chosen)
{
    struct job *job = runs->job;
    struct compare_phase phase = {uniq, chosen, .open.keys.budget = job->budget};
    unsigned workers = runs_readers(runs, job->workers);
    /* Two keys of an oversize record are compared, and the reserve has room for only one. */
    size_t oversize_bytes = 0;
    for (size_t i = 0; i < runs->count; i++)
        oversize_bytes = MAX(oversize_bytes, run_oversize_bytes(job, &runs->list[i]));
    size_t memory_bytes = job->work_bytes - MIN(3 * oversize_bytes, job->work_bytes / 4 * 3);

    stats_phase(&job->stats, "compare", 0);
    TRY(merge_open(runs, NULL, memory_bytes / 8 * (chosen->marks ? 6 : 4), &phase.merge));
    stats_phase(&job->stats, "compare", merge_total_bytes(phase.merge));
    workers = MIN(workers, merge_workers(phase.merge));
    phase.copies_bytes = MIN(memory_bytes / 3 / workers, BATCH_BYTES_MAX);
    faro_status status = workers_run(job, workers, choose_on_worker, &phase);
    merge_close(phase.merge);
    record_buffer_free(&phase.open.keys);
    return status;
}

/* Makes `views` a set through which `runs` can be merged, and left as they are. */
static faro_status view_runs(const struct runs *runs, struct runs *views)
{
    for (const struct run *run = runs->list; run < runs->list + runs->count; run++) {
        struct run view = *run;
        view.spill.blocks = block_list_view(&run->spill.blocks);
        view.spill.counted = true;
        TRY(runs_adopt(views, &view));
    }
    return FARO_OK;
}

faro_status choose_records(const struct uniq *uniq, struct runs *runs, struct chosen *chosen)
{
    if (!chosen->marks)
        return merge_and_choose(uniq, runs, chosen);
    struct runs views = runs_like(runs);
    faro_status status = view_runs(runs, &views) ?: merge_and_choose(uniq, &views, chosen);
    runs_free(&views);
    return status;
}
