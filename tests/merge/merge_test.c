#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "merge/merge.h"
#include "runtime/slab_cache.h"
#include "spill/spill_block.h"
#include "support/model.h"

SANDBOX_SUITE(merge);

static struct budget model_budget = {.plan_bytes = GIB, .limit_bytes = GIB};

struct trial {
    struct records input;
    uint32_t batch_records;
    _Atomic uint32_t next;
    struct runs runs;
    struct merge *merge;
    struct turn turn;
    struct record_buffer output;
};

static faro_status add_batches(struct worker *worker, void *context)
{
    struct trial *trial = context;
    for (uint32_t at;
         (at = atomic_fetch_add(&trial->next, trial->batch_records)) < trial->input.count;) {
        struct records batch =
            records_range(&trial->input, at, MIN(at + trial->batch_records, trial->input.count));
        TRY(runs_add(&trial->runs, worker, &batch, (struct position){0, at}));
    }
    return FARO_OK;
}

static faro_status collect_slices(struct worker *worker, void *context)
{
    struct trial *trial = context;
    struct slice slice = {0};
    faro_status status;
    while (!(status = merge_next(trial->merge, worker, &slice)) && slice.records.count &&
           !(status = turn_wait(&trial->turn, worker, slice.ticket))) {
        for (size_t i = 0; i < slice.records.count && !status; i++)
            status = record_buffer_append(&trial->output, selection_key(&slice.records, i),
                                          selection_value(&slice.records, i));
        turn_pass(&trial->turn, slice.ticket + 1);
    }
    slice_close(&slice);
    return status;
}

static faro_status merge_trial(struct trial *trial)
{
    struct job *job = trial->runs.job;
    trial->turn = (struct turn){0};
    trial->output.budget = &model_budget;
    TRY(merge_open(&trial->runs, NULL, job->work_bytes, &trial->merge));
    faro_status status = workers_run(job, merge_workers(trial->merge), collect_slices, trial);
    merge_close(trial->merge);
    return status;
}

/* Keeps a key's last record: associative, and wrong if a group is ever out of input order. */
static faro_status keep_last(void *context, const struct selection *group,
                             struct record_buffer *out)
{
    (void)context;
    return record_buffer_append(out, selection_key(group, 0),
                                selection_value(group, group->count - 1));
}

static bool matches_model(const struct trial *trial)
{
    const struct runs *runs = &trial->runs;
    const struct records *input = &trial->input;
    struct records output = record_buffer_records(&trial->output);
    uint32_t *sorted = model_sort(&runs->order, input), at = 0;
    bool same = true;
    for (uint32_t begin = 0, end = 1; begin < input->count && same; begin = end++, at++) {
        while (runs->fold.enabled && end < input->count &&
               !model_compare(&runs->order, input, sorted[begin], sorted[end]))
            end++;
        uint32_t expected = sorted[runs->fold.combine ? end - 1 : begin];
        same = at < output.count &&
               bytes_equal(records_key(&output, at), records_key(input, expected)) &&
               bytes_equal(records_value(&output, at), records_value(input, expected));
    }
    free(sorted);
    return same && at == output.count;
}

Test(merge, agrees_with_a_plain_sort_in_every_setting)
{
    size_t count;
    const struct setting *all = settings(&count);
    for (const struct setting *setting = all; setting < all + count; setting++) {
        struct job *job = test_job_open(&setting->options);
        for (uint64_t round = 0; round < 20; round += case_stride()) {
            uint64_t seed = 100 * (setting - all) + round;
            struct record_buffer buffer = {.budget = &model_budget};
            model_generate(&seed, round ? random_below(&seed, 12000) : 0,
                           round % 4 ? 100 : 400 * KIB, &buffer);
            unsigned folding = random_below(&seed, 4);
            struct trial trial = {
                .input = record_buffer_records(&buffer),
                .batch_records = 40 + random_below(&seed, 1 << (round % 13)),
                .runs = {job, model_order(&seed), {folding < 2, folding ? NULL : keep_last}},
            };
            assert_ok(workers_run(job, job->workers, add_batches, &trial));
            assert_ok(merge_trial(&trial));
            cr_assert(matches_model(&trial), "%s, round %lu", setting->flags, round);
            runs_free(&trial.runs);
            cr_assert_eq(job->budget->used_bytes, 0);
            record_buffer_free(&trial.output);
            record_buffer_free(&buffer);
        }
        cr_assert_eq(job->stats.spills > 0, setting->spills, "%s", setting->flags);
        cr_assert(!setting->spills || job->stats.merge_passes > 1);
        test_job_close(job);
    }
}

static struct record_buffer plain_input;

/* A megabyte or so of records, added as runs. */
static faro_status fill(struct trial *trial, const struct engine_options *options)
{
    struct job *job = test_job_open(options);
    plain_input.budget = &model_budget;
    for (uint64_t seed = 5; plain_input.count < 50000;) {
        uint64_t words[] = {random_next(&seed), random_next(&seed), random_next(&seed)};
        assert_ok(record_buffer_append(&plain_input, (struct bytes){(uint8_t *)words, 4},
                                       (struct bytes){(uint8_t *)words, sizeof words}));
    }
    *trial = (struct trial){record_buffer_records(&plain_input), 1000, .runs = {job}};
    return workers_run(job, job->workers, add_batches, trial);
}

static void finish(struct trial *trial)
{
    runs_free(&trial->runs);
    cr_assert_eq(trial->runs.job->budget->used_bytes, 0);
    test_job_close(trial->runs.job);
    record_buffer_free(&trial->output);
}

Test(merge, cached_spills_give_way_to_any_other_use_of_memory)
{
    struct trial trial;
    assert_ok(fill(&trial, &(struct engine_options){.memory_bytes = 64 * MIB}));
    struct job *job = trial.runs.job;
    cr_assert_eq(job->stats.spill_bytes, 0);
    struct region large = {0};
    assert_fails(region_reserve(&large, job->budget, 65 * MIB), FARO_E_MEMORY, "--memory");
    assert_ok(region_reserve(&large, job->budget, 63 * MIB));
    cr_assert_gt(job->stats.spill_bytes, MIB);
    region_free(&large);
    assert_ok(merge_trial(&trial));
    cr_assert(matches_model(&trial));
    finish(&trial);
}

Test(merge, a_flipped_bit_anywhere_in_a_block_is_noticed)
{
    static const faro_codec codecs[] = {FARO_CODEC_NONE, FARO_CODEC_LZ4, FARO_CODEC_ZSTD};
    for (uint64_t round = 0, seed = 1; round < 18; round++) {
        struct trial trial;
        assert_ok(fill(&trial, &(struct engine_options){.memory_bytes = 256 * KIB,
                                                        .spill_codec = codecs[round % 3]}));
        const struct spill_block *block = trial.runs.list[40].spill.blocks.entries;
        cr_assert_not_null(block->slab->extent.file);
        /* Each field of the header, then the rest. Padding means nothing, so stay clear of it. */
        size_t within = round < 6 ? 4 * round : 24 + random_below(&seed, block->size / 2);
        uint8_t byte;
        struct io_op at = scratch_op(block->slab->extent, true, &byte, 1, block->offset + within);
        cr_assert(pread(at.fd, &byte, 1, at.offset) == 1);
        byte ^= 4;
        cr_assert(pwrite(at.fd, &byte, 1, at.offset) == 1);
        assert_fails(merge_trial(&trial), FARO_E_CORRUPT, "came back damaged");
        finish(&trial);
    }
}

static void note_warning(void *context, const char *message)
{
    *(int *)context += strstr(message, "missing") != NULL;
}

Test(merge, local_dirs_share_the_load_and_a_missing_one_is_set_aside)
{
    cr_assert(mkdir("a", 0700) == 0 && mkdir("b", 0700) == 0);
    int warnings = 0;
    struct trial trial;
    assert_ok(
        fill(&trial, &(struct engine_options){.memory_bytes = 256 * KIB,
                                              .workers = 1,
                                              .io = FARO_IO_SYNC,
                                              .local_dirs = (const char *[]){"a", "missing", "b"},
                                              .local_dir_count = 3,
                                              .warn = note_warning,
                                              .warn_context = &warnings}));
    assert_prints("", "find a b -type f");
    assert_ok(merge_trial(&trial));
    cr_assert(matches_model(&trial));
    cr_assert_eq(warnings, 1);
    uint64_t a = scratch_dir_bytes_written(trial.runs.job->spills.scratch, 0);
    uint64_t b = scratch_dir_bytes_written(trial.runs.job->spills.scratch, 2);
    cr_assert(a > MIB && a < b + b / 8 && b < a + a / 8, "%lu and %lu bytes", a, b);
    finish(&trial);
}

Test(merge, failing_writes_are_an_error_that_names_the_dir)
{
    signal(SIGXFSZ, SIG_IGN);
    cr_assert(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100 * KIB, RLIM_INFINITY}) == 0);
    size_t count;
    const struct setting *all = settings(&count);
    for (const struct setting *setting = all; setting < all + count; setting++) {
        if (!setting->spills)
            continue;
        struct trial trial;
        assert_fails(fill(&trial, &setting->options), FARO_E_IO, "/tmp: File too large");
        finish(&trial);
    }
}
