#include <float.h>
#include <math.h>

#include "api/model.h"

SANDBOX_SUITE(api_sorter);

static void check_sort(faro_engine *engine, const faro_sorter_options *options,
                       struct recipe recipe, uint64_t seed)
{
    struct list expected = {0};
    list_generate(&expected, recipe, &seed);
    struct list found = drain_sorter(fill_sorter(engine, options, &expected));
    list_sort(&expected, options && options->compare ? options->compare : ascending);
    if (options && options->combine)
        list_concatenate(&expected);
    assert_lists_equal(&found, &expected, true);
}

Test(api_sorter, matches_a_stable_sort_in_every_setting)
{
    size_t count;
    const struct setting *all = settings(&count);
    for (size_t i = 0; i < count; i++) {
        faro_engine *engine = open_engine(&all[i]);
        check_sort(engine, NULL, (struct recipe){30000, 9000, 0, 60, 0}, i);
        cr_assert_eq(usage_of(engine).spill_bytes > 0, all[i].spills, "%s", all[i].flags);
        check_sort(engine, SIZED(faro_sorter_options, .compare = descending),
                   (struct recipe){10000, 3000, 0, 60, 0}, i);
        check_sort(engine, SIZED(faro_sorter_options, .combine = concatenate),
                   (struct recipe){20000, 3000, 0, 9, 0}, i);
        check_sort(engine,
                   SIZED(faro_sorter_options, .compare = descending, .combine = concatenate),
                   (struct recipe){8000, 3, 0, 2, 0}, i);
        for (size_t few = 0; few < 3; few++)
            check_sort(engine, NULL, (struct recipe){few, 1, 0, 0, 0}, i);
        close_engine(engine);
    }
}

Test(api_sorter, takes_records_up_to_the_limit_and_no_more)
{
    faro_engine *engine = open_engine_of(64 * MIB);
    check_sort(engine, NULL, (struct recipe){12, 5, 7 * MIB, 8 * MIB - 20, 0}, 1);

    faro_sorter *sorter = fill_sorter(engine, NULL, &(struct list){0});
    assert_fails(faro_sorter_put(sorter, &(faro_record){{"k", 1}, {"", 8 * MIB}, 0}, 1),
                 FARO_E_LIMIT, "8388608");
    assert_fails(faro_sorter_finish(sorter), FARO_E_LIMIT, "8388608");
    faro_sorter_close(sorter);
    close_engine(engine);
}

Test(api_sorter, lives_on_what_a_host_grants)
{
    struct host host = {.limit_bytes = 7 * MIB};
    faro_engine *engine = open_hosted_engine(&host);
    check_sort(engine, NULL, (struct recipe){60000, 1 << 30, 100, 200, 0}, 1);
    cr_assert(host.refusals > 0 && host.granted_bytes == 0);
    close_engine(engine);
}

Test(api_sorter, spills_on_request_at_any_point)
{
    size_t count, given;
    const struct setting *all = settings(&count);
    for (size_t i = 0; i < count; i++) {
        struct list expected = {0}, found = {0};
        list_generate(&expected, (struct recipe){9000, 3000, 0, 60, 0}, &(uint64_t){i});
        faro_engine *engine = open_engine(&all[i]);
        faro_sorter *sorter = fill_sorter(engine, NULL, &(struct list){0});
        assert_ok(faro_sorter_spill(sorter));
        assert_ok(faro_sorter_put(sorter, expected.records, 3000));
        assert_ok(faro_sorter_spill(sorter));
        cr_assert(usage_of(engine).spill_bytes > 0 && usage_of(engine).memory_bytes < 16 * KIB);
        assert_ok(faro_sorter_put(sorter, expected.records + 3000, 6000));
        assert_ok(faro_sorter_finish(sorter));
        for (faro_record records[300]; !faro_sorter_next(sorter, records, 300, &given) && given;) {
            assert_ok(faro_sorter_spill(sorter));
            for (size_t j = 0; j < given; j++)
                list_add(&found, &records[j]);
        }
        faro_sorter_close(sorter);
        close_engine(engine);
        list_sort(&expected, ascending);
        assert_lists_equal(&found, &expected, true);
    }
}

static size_t refuse(void *context, faro_bytes key, const faro_bytes *values, size_t count,
                     void *result, size_t capacity)
{
    (void)context, (void)key, (void)values, (void)count, (void)result, (void)capacity;
    return FARO_COMBINE_FAILED;
}

Test(api_sorter, reports_a_failure_of_its_workers)
{
    struct list input = {0};
    list_generate(&input, (struct recipe){20000, 10, 0, 60, 0}, &(uint64_t){1});
    faro_engine *engine = open_engine_of(256 * KIB);
    faro_sorter *sorter;
    assert_ok(faro_sorter_open(engine, SIZED(faro_sorter_options, .combine = refuse), &sorter));
    assert_fails(faro_sorter_put(sorter, input.records, input.count), FARO_E_INPUT, "combiner");
    assert_fails(faro_sorter_finish(sorter), FARO_E_INPUT, "combiner");
    faro_sorter_close(sorter);
    cr_assert(strstr(faro_message(), "combiner"));
    close_engine(engine);
    list_free(&input);
}

Test(api_sorter, may_be_cancelled_or_closed_at_any_point)
{
    struct list input = {0};
    list_generate(&input, (struct recipe){20000, 9000, 0, 60, 0}, &(uint64_t){1});
    size_t descriptors = open_descriptors(), count;
    faro_engine *engine = open_engine_of(512 * KIB);
    for (int point = 0; point < 6; point++) {
        faro_record record;
        faro_sorter *sorter = fill_sorter(engine, NULL, &input);
        if (point / 2 >= 1)
            assert_ok(faro_sorter_finish(sorter));
        if (point / 2 >= 2)
            assert_ok(faro_sorter_next(sorter, &record, 1, &count));
        if (point % 2) {
            faro_sorter_cancel(sorter);
            assert_fails(faro_sorter_next(sorter, &record, 1, &count), FARO_E_CANCELLED, "cancel");
        }
        faro_sorter_close(sorter);
    }
    close_engine(engine);
    cr_assert_eq(open_descriptors(), descriptors);
    list_free(&input);
}

static int cancel_and_compare(void *context, faro_bytes a, faro_bytes b)
{
    faro_sorter_cancel(*(faro_sorter **)context);
    return ascending(NULL, a, b);
}

Test(api_sorter, cancelling_ends_the_running_call)
{
    struct list input = {0};
    list_generate(&input, (struct recipe){20000, 9000, 0, 60, 0}, &(uint64_t){1});
    faro_engine *engine = open_engine_of(256 * KIB);
    faro_sorter *sorter;
    assert_ok(faro_sorter_open(
        engine, SIZED(faro_sorter_options, .compare = cancel_and_compare, .context = &sorter),
        &sorter));
    assert_fails(faro_sorter_put(sorter, input.records, input.count), FARO_E_CANCELLED, "cancel");
    faro_sorter_close(sorter);
    close_engine(engine);
    list_free(&input);
}

Test(api_sorter, refuses_calls_out_of_order)
{
    faro_engine *engine = open_engine_of(0);
    faro_record record = {0};
    size_t count;
    faro_sorter *sorter = fill_sorter(engine, NULL, &(struct list){0});
    assert_fails(faro_sorter_next(sorter, &record, 1, &count), FARO_E_ARGUMENT, "finish");
    faro_sorter_close(sorter);
    sorter = fill_sorter(engine, NULL, &(struct list){0});
    assert_ok(faro_sorter_finish(sorter));
    assert_fails(faro_sorter_put(sorter, &record, 1), FARO_E_ARGUMENT, "finished");
    faro_sorter_close(sorter);
    close_engine(engine);
}

Test(api_sorter, number_keys_compare_as_their_numbers)
{
    const int64_t ints[] = {INT64_MIN, -256, -1, 0, 1, 255, 256, INT64_MAX};
    const uint64_t uints[] = {0, 1, 255, 256, INT64_MAX, (uint64_t)INT64_MAX + 1, UINT64_MAX};
    const double doubles[] = {-INFINITY,    -DBL_MAX, -1.5,    -DBL_TRUE_MIN, 0,
                              DBL_TRUE_MIN, 1,        DBL_MAX, INFINITY};
    uint8_t keys[16][8];
    for (size_t i = 0; i < COUNT_OF(ints); i++) {
        faro_key_from_int(ints[i], keys[i]);
        cr_assert(faro_key_to_int(keys[i]) == ints[i]);
        cr_assert(!i || memcmp(keys[i - 1], keys[i], 8) < 0);
    }
    for (size_t i = 0; i < COUNT_OF(uints); i++) {
        faro_key_from_uint(uints[i], keys[i]);
        cr_assert(faro_key_to_uint(keys[i]) == uints[i]);
        cr_assert(!i || memcmp(keys[i - 1], keys[i], 8) < 0);
    }
    for (size_t i = 0; i < COUNT_OF(doubles); i++) {
        faro_key_from_double(doubles[i], keys[i]);
        cr_assert(faro_key_to_double(keys[i]) == doubles[i]);
        cr_assert(!i || memcmp(keys[i - 1], keys[i], 8) < 0);
    }
    faro_key_from_double(-0.0, keys[0]);
    cr_assert_arr_eq(keys[0], "\x80\0\0\0\0\0\0\0", 8);
    faro_key_from_double(-NAN, keys[0]);
    cr_assert_arr_eq(keys[0], "\xff\xf8\0\0\0\0\0\0", 8);
    cr_assert(isnan(faro_key_to_double(keys[0])));
}
