/*
 * Drives partials through the combiners, and divides the memory. If no combiner has had to pass
 * anything on, their tables are joined by hash, a range at a time. Otherwise all goes to runs,
 * which are merged.
 */
#include "ops/reduce/pass.h"

#include <stdlib.h>

#include "ops/phases.h"
#include "ops/reduce/aggregates.h"
#include "ops/reduce/partials.h"
#include "ops/reduce/tally.h"
#include "ops/reduce/tally_merge.h"

/* A batch that stays in the second-level cache leaves the most of it to the table's hot keys. */
#define BATCH_BYTES (2 * MIB)

/* The size of one hash range's slots in all the tables, so that joining them fits that cache. */
#define RANGE_BYTES (128 * KIB)

/* Fewer groups are sorted. That costs nothing, and gives a small result a stable order. */
#define JOINED_GROUPS_LEAST 4096

/* A larger table of tallies would gain little, and would evict spills from memory. */
#define TALLY_TABLE_BYTES (32 * MIB)

/* To a combiner, tallies are the partials of a query that only counts. */
static const struct query tally_query = {.counts = true, .state_bytes = sizeof(uint64_t)};

static size_t share_of(const struct worker *worker)
{
    return worker->job->work_bytes / worker->count;
}

size_t pass_writer_bytes(const struct worker *worker)
{
    return MIN(2 * UNORDERED_PIECE_BYTES, share_of(worker) / 8);
}

static struct runs pass_runs(const struct reduce *reduce)
{
    return (struct runs){.job = reduce->job, .fold = state_fold(&reduce->query)};
}

/*
 * Ending a round may take all the memory, so no round may end while a worker keeps its table.
 * may_keep_table() sets `has_ended` and then checks for runs, and this checks them in the opposite
 * order, so at least one of the two sees the other.
 */
static bool round_is_over(struct read_phase *phase, const struct combiner *combiner)
{
    const struct team_pass *pass = phase->context;
    return pass->runs.bytes && !pass->has_ended && rounds_due(&phase->rounds, combiner->run_bytes);
}

/* `phase` is a team's, or NULL. */
static faro_status add_chunk(struct combiner *combiner, struct records chunk,
                             struct read_phase *phase, struct partials *partials)
{
    uint64_t passed_on = combiner->passed_on;
    if (!chunk.count)
        return FARO_OK;
    TRY(combiner_add(combiner, chunk));
    if (phase &&
        (phase->rounds.due || (combiner->passed_on != passed_on && round_is_over(phase, combiner))))
        partials_stop(partials);
    return FARO_OK;
}

static faro_status fill_combiners(struct partials *partials, struct combiner *combiner,
                                  struct combiner *tallies, struct read_phase *phase)
{
    for (;;) {
        struct partials_chunk chunk;
        TRY(partials_next(partials, &chunk));
        if (!chunk.partials.count && !chunk.tallies.count)
            return FARO_OK;
        TRY(add_chunk(combiner, chunk.partials, phase, partials));
        TRY(add_chunk(tallies, chunk.tallies, phase, partials));
    }
}

/* Leaves it zeroed, and returns `status`. */
static faro_status close_combiner(struct reduce *reduce, struct combiner *combiner,
                                  faro_status status)
{
    reduce->passed_on += combiner->passed_on;
    reduce->bypassed += combiner->bypassed;
    combiner_close(combiner);
    *combiner = (struct combiner){0};
    return status;
}

/* Opens `combiner`, and gives it what this worker gets of `input`. Any tallies all go to `runs`. */
static faro_status combine(struct reduce *reduce, struct worker *worker, struct input *input,
                           struct runs *runs, size_t memory_bytes, struct read_phase *phase,
                           struct combiner *combiner)
{
    const struct query *query = &reduce->query;
    size_t batch_bytes = MIN(BATCH_BYTES, memory_bytes / 4),
           left_bytes = memory_bytes - batch_bytes;
    size_t tally_bytes = !query->series_count ? 0 : left_bytes / (query->state_bytes ? 2 : 1);
    struct combiner tallies = {0};
    struct partials partials;

    TRY(combiner_open(combiner, query, runs, worker, left_bytes - tally_bytes));
    if (phase)
        memcpy(combiner->table.salt, ((struct team_pass *)phase->context)->salt,
               sizeof combiner->table.salt);
    faro_status status = partials_open(&partials, query, input, worker, batch_bytes);
    if (!status && query->series_count)
        status = combiner_open(&tallies, &tally_query, runs, worker, tally_bytes);
    tallies.table.memory_bytes = MIN(tallies.table.memory_bytes, TALLY_TABLE_BYTES);
    status = status ?: fill_combiners(&partials, combiner, &tallies, phase);
    reduce->columns_met |= partials.columns_met;
    partials_close(&partials);
    if (!status && query->series_count)
        status = combiner_finish(&tallies, worker);
    return close_combiner(reduce, &tallies, status);
}

static faro_status write_partials(void *reduce, const struct slice *slice,
                                  struct sink_writer *writer)
{
    return rows_write_partials(&((struct reduce *)reduce)->query, &slice->records, writer);
}

/* A total has its row even when there are no records. */
static faro_status add_empty_total(const struct query *query, struct worker *worker,
                                   struct runs *runs)
{
    struct record_buffer buffer = {.budget = worker->job->budget};
    struct state nothing = {0};
    uint8_t key[TALLY_EXTRA_BYTES + SLACK_BYTES] = {0};
    size_t key_size = query->series_count ? tally_end_key(key + 1, 0) - key : 0;
    faro_status status = state_pack(query, (struct bytes){key, key_size}, &nothing, &buffer);
    if (!status) {
        struct records partial = record_buffer_records(&buffer);
        status = runs_add(runs, worker, &partial, (struct position){0});
    }
    record_buffer_free(&buffer);
    return status;
}

/* See round_is_over(). With no runs, no round was cut short, so the input has indeed ended. */
static bool may_keep_table(struct team_pass *pass, const struct combiner *combiner)
{
    const struct reduce *reduce = pass->reduce;
    if (reduce->request.sorted || reduce->query.series_count || !combiner_holds_all(combiner) ||
        pass->runs.bytes)
        return false;
    pass->has_ended = true;
    return !pass->runs.bytes;
}

static faro_status combine_in_team(struct read_phase *phase, struct worker *worker)
{
    struct team_pass *pass = phase->context;
    struct reduce *reduce = pass->reduce;
    struct combiner *combiner = &pass->combiners[worker->index];

    if (reduce->query.grouping == GROUPING_TOTAL && worker->index == 0)
        TRY(add_empty_total(&reduce->query, worker, &pass->runs));
    TRY(combine(reduce, worker, phase->input, &pass->runs, share_of(worker), phase, combiner));
    if (may_keep_table(pass, combiner))
        return FARO_OK;
    return close_combiner(reduce, combiner, combiner_finish(combiner, worker));
}

static faro_status finish_kept_combiner(struct worker *worker, void *context)
{
    struct team_pass *pass = context;
    struct combiner *combiner = &pass->combiners[worker->index];
    if (!combiner->table.count)
        return FARO_OK;
    return close_combiner(pass->reduce, combiner, combiner_finish(combiner, worker));
}

static uint64_t count_kept_groups(const struct team_pass *pass)
{
    uint64_t count = 0;
    for (unsigned i = 0; i < pass->workers; i++)
        count += pass->combiners[i].table.count;
    return count;
}

faro_status pass_combine(struct team_pass *pass, struct reduce *reduce, struct input *input)
{
    struct read_phase phase = {.name = "combine",
                               .input = input,
                               .runs = &pass->runs,
                               .is_preliminary = true, /* it may be a part of the input */
                               .builds_rows = true,
                               .context = pass,
                               .work = combine_in_team};
    pass->reduce = reduce;
    pass->runs = pass_runs(reduce);
    pass->workers = job_workers_for(reduce->job, input->size_bytes);
    pass->combiners = calloc(pass->workers, sizeof *pass->combiners);
    if (!pass->combiners)
        return fail_memory();
    TRY(table_make_salt(pass->salt));
    TRY(read_phase_run(&phase, NULL));
    uint64_t groups = count_kept_groups(pass);
    if (groups && (pass->runs.count || groups < JOINED_GROUPS_LEAST))
        TRY(workers_run(reduce->job, pass->workers, finish_kept_combiner, pass));
    return FARO_OK;
}

static faro_status write_ranges(struct team_pass *pass, struct table *joined,
                                struct sink_writer *writer)
{
    const struct query *query = &pass->reduce->query;
    for (size_t range; (range = pass->next_range++) < pass->range_count;) {
        TRY(worker_check(writer->worker));
        table_clear(joined);
        for (unsigned i = 0; i < pass->workers; i++)
            TRY(table_add_range(joined, &pass->combiners[i].table, range, pass->range_count,
                                state_combine, query));
        TRY(rows_write_table(query, joined, writer));
        writer->worker->job->stats.done_bytes += RANGE_BYTES;
    }
    return FARO_OK;
}

/* In the memory that was kept for a run and a batch. */
static faro_status join_tables(struct worker *worker, void *context)
{
    struct team_pass *pass = context;
    struct table joined = {0};
    struct sink_writer writer;
    faro_status status =
        sink_writer_open(&writer, pass->reduce->sink, worker, pass_writer_bytes(worker));
    status = status ?: table_open(&joined, worker->job->budget, pass->reduce->query.state_bytes, 0);
    status = status ?: write_ranges(pass, &joined, &writer);
    table_close(&joined);
    return sink_writer_close(&writer, status);
}

static faro_status write_tables(struct team_pass *pass)
{
    struct job *job = pass->reduce->job;
    /* A joined table has four slots for a key, and nearly as many more while it grows. */
    size_t range_bytes = CLAMP(job->work_bytes / pass->workers / 128, PAGE_BYTES, RANGE_BYTES);
    uint64_t bytes = count_kept_groups(pass) * table_slot_bytes(pass->reduce->query.state_bytes);
    pass->range_count = bytes / range_bytes + 1;
    stats_phase(&job->stats, "merge", pass->range_count * RANGE_BYTES);
    return workers_run(job, MIN(pass->workers, pass->range_count), join_tables, pass);
}

static void close_combiners(struct team_pass *pass)
{
    for (unsigned i = 0; pass->combiners && i < pass->workers; i++)
        combiner_close(&pass->combiners[i]);
    free(pass->combiners);
    pass->combiners = NULL;
}

/* Makes `phase` write rows. Close `tallies` afterwards. */
static void plan_merge(struct reduce *reduce, struct merge_phase *phase,
                       struct tally_merge *tallies)
{
    bool has_tallies = reduce->query.series_count;
    tally_merge_open(tallies, &reduce->query, phase->memory_bytes);
    phase->write = has_tallies ? tally_merge_add_slice : write_partials;
    phase->context = has_tallies ? (void *)tallies : reduce;
}

/* As one more piece, after those of the slices. */
static faro_status write_last_group(struct worker *worker, void *context)
{
    const struct merge_phase *phase = context;
    struct tally_merge *tallies = phase->context;
    struct sink_writer writer;
    faro_status status = sink_writer_open(&writer, phase->sink, worker, pass_writer_bytes(worker));
    if (!status && !phase->unordered)
        sink_begin_piece(&writer, tallies->turn.serving, tallies->turn.serving + 1);
    status = status ?: tally_merge_finish(tallies, &writer);
    return sink_writer_close(&writer, status ?: sink_end_piece(&writer));
}

faro_status pass_write(struct team_pass *pass)
{
    struct reduce *reduce = pass->reduce;
    struct tally_merge tallies;
    struct merge_phase merging = {.runs = &pass->runs,
                                  .sink = reduce->sink,
                                  .memory_bytes = reduce->job->work_bytes,
                                  .unordered = !reduce->request.sorted,
                                  .builds_rows = true};
    if (count_kept_groups(pass))
        return write_tables(pass);
    close_combiners(pass);
    plan_merge(reduce, &merging, &tallies);
    faro_status status = merge_phase_run(&merging);
    if (!status && tallies.head.count)
        status = workers_run(reduce->job, 1, write_last_group, &merging);
    tally_merge_close(&tallies);
    return status;
}

void pass_close(struct team_pass *pass)
{
    close_combiners(pass);
    runs_free(&pass->runs);
}

faro_status pass_alone(struct reduce *reduce, struct input *input, struct sink_writer *writer)
{
    struct worker *worker = writer->worker;
    size_t memory_bytes = share_of(worker) - pass_writer_bytes(worker);
    struct runs runs = pass_runs(reduce);
    struct merge_phase merging = {.runs = &runs, .memory_bytes = memory_bytes, .unordered = true};
    struct combiner combiner = {0};
    struct tally_merge tallies;

    plan_merge(reduce, &merging, &tallies);
    faro_status status = combine(reduce, worker, input, &runs, memory_bytes, NULL, &combiner);
    if (!status)
        status = combiner_holds_all(&combiner) && !reduce->query.series_count
                     ? rows_write_table(&reduce->query, &combiner.table, writer)
                     : combiner_finish(&combiner, worker);
    status = close_combiner(reduce, &combiner, status);
    if (!status && runs.count)
        status = worker_release_memory(worker) ?: merge_phase_run_alone(&merging, writer);
    status = status ?: tally_merge_finish(&tallies, writer);
    tally_merge_close(&tallies);
    runs_free(&runs);
    return status;
}
