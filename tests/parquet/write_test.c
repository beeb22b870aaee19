/* Writing Parquet. What other readers make of it is in write_checks.py. */
#include <stdio.h>

#include "resume/killer.h"
#include "sink/file_sink.h"
#include "sink/parquet_sink.h"

SANDBOX_SUITE(parquet_write);

/* Runs those functions of the script, with every setting's flags. Python is slow to start. */
static void check(const char *names)
{
    char flags[2048] = "";
    size_t count, used = 0;
    const struct setting *all = settings(&count);
    require_python_packages();
    for (size_t i = 0; i < count; i += case_stride())
        used += snprintf(flags + used, sizeof flags - used, " '%s'", all[i].flags);
    assert_shell("$FARO_PYTHON -B $FARO_SOURCE/tests/parquet/write_checks.py '%s' %s", names,
                 flags);
}

Test(parquet_write, schemas_and_rows_come_back)
{
    check("random_schemas codecs stale_metadata metadata_of_other_columns long_and_wide_rows");
}

Test(parquet_write, readers_are_told_the_truth)
{
    check("statistics values_without_order sorting_columns filtered_queries");
}

Test(parquet_write, every_file_gets_its_rows)
{
    check("partitions files_filled_side_by_side hive_folders");
}

Test(parquet_write, files_are_small_and_repeatable)
{
    check("small_as_pyarrow same_bytes_in_every_setting");
}

Test(parquet_write, refuses_what_cannot_be_written)
{
    require_python_packages();
    assert_shell("echo a > in.txt; $FARO_PYTHON -c \"import pyarrow as pa, pyarrow.parquet as pq; "
                 "pq.write_table(pa.table({'a': [1]}), 'in.parquet')\"");
    assert_refused("Parquet only from Parquet", "faro sort -o out.parquet in.txt");
    assert_refused("drop --parquet-codec", "faro sort --parquet-codec zstd in.txt");
    assert_refused("compressed within", "faro shuf -o out.parquet.gz in.parquet");
    assert_refused("take one out of --by",
                   "faro partition --partitioner value --by a -o out in.parquet");
    assert_refused("raise --memory, or use --row-group-size",
                   "faro shuf -S 64M --row-group-size 1G -o out.parquet in.parquet");
    assert_prints("in.parquet\nin.txt\ntmp\n", "ls");
}

Test(parquet_write, resumes_after_a_kill)
{
    const char *jobs[] = {"sort --by city -o out/all.parquet in.parquet",
                          "shuf --seed 1 --shards 3 -o out in.parquet",
                          "partition -n 5 --by id -o out in.parquet",
                          "partition --partitioner value --by city -o out in.parquet",
                          "uniq --by id -o out/all.parquet in.parquet",
                          "shuf --seed 1 --split x=2,y=1 -o out folders"};
    const char *rest = "--row-group-size 50K --io sync -S 512K --stats stats";
    uint64_t seed = 1;
    check("write_events");
    assert_shell("faro partition --partitioner value --by city -o folders in.parquet && "
                 "rm folders/_manifest.json");
    for (size_t i = 0; i < COUNT_OF(jobs); i += case_stride()) {
        assert_shell("rm -rf out expected && mkdir out");
        uint64_t calls =
            run_killed(KILL_AT_TRANSFER, NEVER, "faro %s %s --resume kept", jobs[i], rest).calls;
        assert_shell("mv out expected && mkdir out");
        uint64_t at = calls / 4 + random_below(&seed, calls / 2);
        cr_assert(
            run_killed(KILL_AT_TRANSFER, at, "faro %s %s --resume kept", jobs[i], rest).killed);
        assert_shell("faro %s %s --resume kept && diff -r -x '[._]*' out expected", jobs[i], rest);
        cr_assert_eq(stats_number("stats", "records_out"), 12000);
    }
}

Test(parquet_write, columns_that_a_job_made_get_their_types)
{
    static const struct row_node leaves[] = {
        {"a", .type = {SCALAR_STRING}},
        {"b", .type = {SCALAR_BINARY}, .width = 4},
        {"c", .type = {SCALAR_UUID}, .width = 16},
        {"d", .type = {SCALAR_BOOL}, .width = 1},
        {"e", .type = {SCALAR_INT}, .width = 8},
        {"f", .type = {SCALAR_UINT}, .width = 4},
        {"g", .type = {SCALAR_FLOAT}, .width = 2},
        {"h", .type = {SCALAR_FLOAT}, .width = 8},
        {"i", .type = {SCALAR_DECIMAL, 2}, .width = 8, .precision = 15},
        {"j", .type = {SCALAR_DECIMAL_BE, 3}, .width = 16, .precision = 38},
        {"k", .type = {SCALAR_DATE}, .width = 4},
        {"l", .type = {SCALAR_TIME, 3}, .width = 4},
        {"m", .type = {SCALAR_TIMESTAMP, 9}, .width = 8},
        {"n", .type = {SCALAR_INSTANT, 6}, .width = 8},
    };
    require_python_packages();
    struct row_schema schema = {0};
    for (size_t i = 0; i < COUNT_OF(leaves); i++)
        assert_ok(row_schema_add_leaf(&schema, &leaves[i]));
    struct job *job = test_job_open(&(struct engine_options){0});
    struct sink_options options = {.paths = {(const char *[]){"out.parquet"}, 1},
                                   .parquet_codec = 1,
                                   .schema.format = {FORMAT_TYPED, .schema = &schema}};
    struct sink *sink;
    assert_ok(file_sink_open(job, &options, &sink));
    assert_ok(parquet_sink_open(&sink));
    assert_ok(sink_commit(sink));
    sink_close(sink);
    test_job_close(job);
    row_schema_free(&schema);
    assert_prints("string fixed_size_binary[4] extension<arrow.uuid> bool int64 uint32 halffloat "
                  "double decimal128(15, 2) decimal128(38, 3) date32[day] time32[ms] "
                  "timestamp[ns] timestamp[us, tz=UTC]\n",
                  "$FARO_PYTHON -c \"import pyarrow.parquet as pq; "
                  "print(*pq.read_schema('out.parquet').types)\"");
}
