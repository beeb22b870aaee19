/* Reading Parquet, against the rows that read_expected.py makes of pyarrow's values. */
#include <glob.h>

#include "format/row.h"
#include "source/input_checkpoint.h"
#include "source/reading.h"

SANDBOX_SUITE(parquet_read);

static void make_files(const char *kind)
{
    require_python_packages();
    assert_shell("$FARO_PYTHON -B $FARO_SOURCE/tests/parquet/read_files.py %s", kind);
}

static struct job *open_job(unsigned workers)
{
    return test_job_open(&(struct engine_options){.memory_bytes = 64 * MIB, .workers = workers});
}

static void assert_rows(const char *expected_path, struct bytes rows)
{
    size_t size;
    char *expected = read_file(expected_path, &size);
    cr_assert(bytes_equal(rows, (struct bytes){(uint8_t *)expected, size}), "%s", expected_path);
    free(expected);
}

/* Small chunks make readers pass over each other's rows. */
static void check_reading(const char *path, const char *expected_path, struct job *job,
                          struct input_options options, size_t memory_bytes)
{
    struct reading reading = {.memory_bytes = memory_bytes, .sequential = true};
    options.sequential = true;
    assert_ok(open_operands(job, OPERANDS(path), options, &reading.input));
    assert_ok(reading_run(&reading));
    struct bytes rows = {(uint8_t *)reading.text, reading.size};
    assert_rows(expected_path, rows);
    cr_assert(bytes_start_with(rows, reading.input->first) && input_ended(reading.input));
    cr_assert_eq(job->stats.bytes_in, reading.input->stored_bytes);
    input_close(reading.input);
    reading_free(&reading);
    test_job_close(job);
}

/* Visits each file that has one with `suffix` beside it. */
static void for_each_file(const char *suffix, void (*visit)(const char *path, const char *beside))
{
    char pattern[32], path[PATH_MAX];
    glob_t found;
    snprintf(pattern, sizeof pattern, "*%s", suffix);
    cr_assert_eq(glob(pattern, 0, NULL, &found), 0);
    for (char **name = found.gl_pathv; *name; name++) {
        snprintf(path, sizeof path, "%.*s.parquet", (int)(strlen(*name) - strlen(suffix)), *name);
        visit(path, *name);
    }
    globfree(&found);
}

static void check_file(const char *path, const char *expected_path)
{
    check_reading(path, expected_path, open_job(1), (struct input_options){0}, 0);
    struct job *job = open_job(3);
    job->work_bytes = 256 * KIB; /* so that even a small file is worth three readers */
    check_reading(path, expected_path, job, (struct input_options){0}, 16 * KIB);
}

Test(parquet_read, random_schemas_and_settings_agree_with_pyarrow)
{
    make_files(getenv("PARQUET_SEEDS") ? "random $PARQUET_SEEDS" : "random 24");
    for_each_file(".rows", check_file);
}

Test(parquet_read, files_of_duckdb_and_polars)
{
    make_files("peers");
    for_each_file(".rows", check_file);
}

Test(parquet_read, what_old_and_odd_writers_make)
{
    make_files("odd");
    for_each_file(".rows", check_file);
}

static void check_refusal(const char *path, const char *message_path)
{
    char *message = read_file(message_path, NULL);
    assert_refused(message, "faro inspect --verify --memory 64M %s", path);
    free(message);
}

Test(parquet_read, a_bad_file_is_named_with_its_row_group_and_column)
{
    make_files("bad");
    for_each_file(".error", check_refusal);
}

Test(parquet_read, columns_whose_pages_do_not_fit_together_go_through_a_temporary_file)
{
    make_files("wide");
    check_file("wide.parquet", "wide.rows");
    assert_shell("faro inspect --verify --memory 64M --stats small wide.parquet && "
                 "faro inspect --verify --memory 512M --stats large wide.parquet");
    cr_assert(stats_number("small", "spill_bytes") && !stats_number("large", "spill_bytes"));
    cr_assert(sanitized() || stats_number("small", "peak_rss_bytes") < 40 * MIB);
}

/* `make test-parquet-huge` has the same at full size. */
Test(parquet_read, jobs_on_a_row_group_larger_than_the_budget_stay_within_it)
{
    require_python_packages();
    assert_shell("%s $FARO_PYTHON -B $FARO_SOURCE/tests/parquet/read_huge.py faro tall 100 64",
                 sanitized() ? "SANITIZED=1" : "");
}

static void check_folders(void)
{
    struct input_options all = {0}, narrow = {.by = "4",
                                              .columns = (const char *[]){NULL, "year:r"},
                                              .column_count = 2,
                                              .reads_only_columns = true};
    check_reading("lake", "lake.rows", open_job(2), all, 0);
    check_reading("lake/", "narrow.rows", open_job(2), narrow, 0);
    check_reading("lake.parquet", "narrow.rows", open_job(2), narrow, 0);
    check_reading("own", "own.rows", open_job(2), all, 0);
    check_reading("own/x=9", "own.rows", open_job(2), (struct input_options){.raw = true}, 0);
    check_file("many", "many.rows");
    assert_prints(
        "[[\"x\",\"int64\",false],[\"year\",\"int64\",true],[\"city\",\"string\",true],"
        "[\"zip\",\"string\",true]] 4 4\n",
        "faro inspect --json lake | python3 -c 'import json, sys; r = json.load(sys.stdin);"
        "print(json.dumps([[c[k] for k in (\"name\", \"type\", \"from_folders\")] "
        "for c in r[\"columns\"]], separators=\",:\"), r[\"records\"], r[\"files\"])'");
}

/* Each round is read by a new job, from the mark of the one before. */
static void check_marks(const char *path)
{
    struct packer mark = {.budget = &(struct budget){.limit_bytes = MIB}};
    char *all;
    size_t size, rounds = 0;
    FILE *rows = open_memstream(&all, &size);
    for (bool ended = false; !ended; rounds++) {
        struct job *job = open_job(2);
        struct reading reading = {.memory_bytes = 16 * KIB, .stop_after = 1, .resumed = true};
        assert_ok(open_operands(job, OPERANDS(path), (struct input_options){0}, &reading.input));
        if (rounds)
            assert_ok(
                input_restore_mark(reading.input, &(struct unpacker){.rest = packed_bytes(&mark)}));
        assert_ok(reading_run(&reading));
        fwrite(reading.text, 1, reading.size, rows);
        mark.size = 0;
        input_save_mark(reading.input, &mark);
        if ((ended = input_ended(reading.input)))
            cr_assert_eq(job->stats.done_bytes, reading.input->stored_bytes);
        input_close(reading.input);
        reading_free(&reading);
        test_job_close(job);
    }
    fclose(rows);
    cr_assert_gt(rounds, 2);
    assert_rows("many.rows", (struct bytes){(uint8_t *)all, size});
    region_free(&mark.space);
    free(all);
}

/* Round robin needs the rows' numbers, and ranges read the input twice. */
static void check_datasets(void)
{
    assert_shell("faro partition -n 5 --partitioner range --by id -o ranges many && "
                 "faro partition -n 3 --partitioner round-robin -o dealt many && "
                 "faro sort -m --by id -o merged.parquet dealt && "
                 "faro inspect --verify ranges | grep -q 'every page decodes'");
    check_file("ranges", "many.rows");
    check_file("merged.parquet", "many.rows");

    struct job *job = open_job(2);
    struct input *whole;
    struct reading part = {.resumed = true};
    assert_ok(open_operands(job, OPERANDS("dealt"), (struct input_options){0}, &whole));
    assert_ok(input_open_partitions(whole, 1, 2, &part.input));
    assert_ok(reading_run(&part));
    cr_assert_eq(part.records, 667);
    cr_assert_eq(load_le64(part.text + ROW_SIZE_BYTES + 1), 1, "the first id");
    reading_free(&part);
    input_close(part.input);
    input_close(whole);
    test_job_close(job);
}

static void check_refusals(void)
{
    assert_refused("own.parquet and int32.parquet differ: column 'x' is int64 in the first, and "
                   "int32 in the second",
                   "faro shuf own.parquet int32.parquet");
    assert_refused("the first has column 'x' where the second has 'y'",
                   "faro shuf own.parquet renamed.parquet");
    assert_refused("only the second has column 'y'", "faro shuf own.parquet more.parquet");
    assert_refused("their folders differ at column 'b'", "faro shuf uneven");
    assert_refused("is a pipe, but Parquet is read from its end",
                   "cat own.parquet | faro shuf --format parquet");
    assert_refused("holds Parquet data", "cat own.parquet | faro shuf");
    assert_refused("is compressed as a whole", "gzip -k own.parquet && faro shuf own.parquet.gz");
    assert_refused("own.parquet is Parquet, and a.csv is not",
                   "echo x >a.csv; faro shuf a.csv own.parquet");
    assert_refused("a.csv: it is not a Parquet file", "faro shuf own.parquet a.csv");
    assert_refused("--skip-lines is for text", "faro shuf --skip-lines 1 own.parquet");
    assert_refused("use --by COLUMN", "faro sort -k1n own.parquet");
    assert_refused("many.parquet: row 2: disorder\n",
                   "faro sort -c --by id:r many.parquet; [ $? = 1 ] && exit 2");
    assert_shell(
        "faro sort -c <many.parquet --by id && cp many.parquet t.txt && faro sort -c t.txt");
    assert_prints("PAR1\nPAR1 is text\n", "printf 'PAR1 is text\\nPAR1' >t && faro sort t");
}

/* They share one start of Python. */
Test(parquet_read, folders_datasets_marks_and_what_cannot_be_one_table)
{
    make_files("folders");
    check_folders();
    check_marks("many");
    check_marks("many.parquet");
    check_datasets();
    check_refusals();
}
