#include "spill/spill.h"
#include "support/support.h"

SANDBOX_SUITE(block_list);

#define BLOCKS 40000

static struct budget model_budget = {.plan_bytes = GIB, .limit_bytes = GIB};

/* Each record is a block of its own, and now and then a large one. */
static size_t size_of(uint32_t number)
{
    return number % 997 ? sizeof number : 20 * KIB;
}

static void append_numbers(struct worker *worker, struct spill *spill)
{
    static uint8_t value[20 * KIB + SLACK_BYTES];
    struct record_buffer buffer = {.budget = &model_budget};
    for (uint32_t number = 0; number < BLOCKS; number++) {
        memcpy(value, &number, sizeof number);
        memcpy(value + size_of(number) - sizeof number, &number, sizeof number);
        record_buffer_clear(&buffer);
        assert_ok(record_buffer_append(&buffer, (struct bytes){value, 0},
                                       (struct bytes){value, size_of(number)}));
        struct records records = record_buffer_records(&buffer);
        if (spill_append(worker, spill, &(struct selection){&records, NULL, 1}))
            cr_assert_fail("%s", message_get());
    }
    record_buffer_free(&buffer);
    assert_ok(spill_flush(worker));
}

/* Returns the longest that the list has been. */
static size_t read_numbers(struct worker *worker, struct spill *spill, uint32_t count)
{
    struct region buffer = {0};
    size_t longest = 0;
    for (uint32_t number = 0; number < count; number++) {
        struct records records;
        if (spill_read(worker, spill, &buffer, &records) || records.count != 1)
            cr_assert_fail("record %u: %s", number, message_get());
        struct bytes value = records_value(&records, 0);
        if (value.size != size_of(number) || memcmp(value.data, &number, sizeof number) != 0 ||
            memcmp(value.data + value.size - sizeof number, &number, sizeof number) != 0)
            cr_assert_fail("record %u is wrong", number);
        longest = MAX(longest, block_list_length(&spill->blocks));
    }
    region_free(&buffer);
    return longest;
}

Test(block_list, stays_short_however_many_blocks_it_has)
{
    struct job *job = test_job_open(&(struct engine_options){.memory_bytes = 256 * KIB});
    struct spill spill = {.to_disk = true};
    struct worker worker;
    assert_ok(worker_open(job, &worker));
    append_numbers(&worker, &spill);
    assert_ok(block_list_compact(&worker, &spill.blocks, true));
    assert_ok(spill_flush(&worker));

    struct spill view = spill_view(&spill);
    cr_assert_lt(read_numbers(&worker, &view, BLOCKS), 8 * PAGE_ENTRIES);
    spill_free(job, &view);
    cr_assert_lt(read_numbers(&worker, &spill, BLOCKS), 8 * PAGE_ENTRIES);
    cr_assert(spill_has_ended(&spill));
    cr_assert_eq(job->spills.scratch->held_bytes, 0);
    spill_free(job, &spill);
    worker_close(&worker);
    cr_assert_eq(job->budget->used_bytes, 0);
    test_job_close(job);
}

Test(block_list, pages_that_were_never_read_are_released_with_the_job)
{
    struct faro_engine *engine;
    struct job job = {0};
    struct spill spill = {.to_disk = true};
    struct worker worker;
    assert_ok(engine_open(&(struct engine_options){.memory_bytes = 256 * KIB}, &engine));
    job_open(&job, engine, NULL, NULL);
    assert_ok(worker_open(&job, &worker));
    append_numbers(&worker, &spill);
    read_numbers(&worker, &spill, 100);
    spill_free(&job, &spill);
    worker_close(&worker);
    cr_assert_gt(engine->scratch->held_bytes, 0);
    job_close(&job);
    cr_assert(!engine->scratch->held_bytes && !engine->budget.used_bytes);
    engine_close(engine);
}
