#include "support/support.h"

SANDBOX_SUITE(parquet_text);

#define PYTHON "\"$FARO_PYTHON\" -B "

/* `table` is Python for a dictionary of columns. */
static void write_parquet(const char *path, const char *table)
{
    require_python_packages();
    assert_shell(PYTHON "- <<'END'\nimport pyarrow as pa, pyarrow.parquet as pq\n"
                        "pq.write_table(pa.table(%s), '%s', row_group_size=7000)\nEND",
                 table, path);
}

Test(parquet_text, random_tables_have_the_values_that_pyarrow_has)
{
    require_python_packages();
    assert_shell(PYTHON "\"$FARO_SOURCE/tests/parquet/check_text.py\" 1 %zu", 12 / case_stride());
}

Test(parquet_text, awkward_values_have_their_stated_spellings)
{
    write_parquet("in.parquet", "{'s': ['', None, ' ', 'a\\t\"\\x00'],"
                                " 'b,': [b'caf\\xc3\\xa9', b'\\xff', b'\\\\x41', b'\\x01'],"
                                " 'f': [float('nan'), float('-inf'), 0.1, None]}");
    assert_prints("{\"s\":\"\",\"b,\":\"caf\xc3\xa9\",\"f\":\"NaN\"}\n"
                  "{\"s\":null,\"b,\":\"\\\\xff\",\"f\":\"-Infinity\"}\n"
                  "{\"s\":\" \",\"b,\":\"\\\\x5c783431\",\"f\":0.1}\n"
                  "{\"s\":\"a\\t\\\"\\u0000\",\"b,\":\"\\\\x01\",\"f\":null}\n",
                  "faro cat --output-format jsonl in.parquet");
    assert_prints("s,\"b,\",f\n\"\",caf\xc3\xa9,NaN\n,\\xff,-Infinity\n ,\\x5c783431,0.1\n",
                  "faro cat in.parquet | sed 5d");
    assert_prints("NaN\n-Infinity\n0.1\n\"\"\n", "faro cat --no-header --select f in.parquet");
}

/* The first value's bytes are replaced by those that Spark writes for its time. */
Test(parquet_text, an_int96_that_overflowed_in_spark_keeps_its_time)
{
    require_python_packages();
    assert_shell(PYTHON "- <<'END'\nimport struct, pyarrow as pa, pyarrow.parquet as pq\n"
                        "table = pa.table({'t': pa.array([0, 1], pa.timestamp('s'))})\n"
                        "pq.write_table(table, 'in.parquet', compression='none',"
                        " use_deprecated_int96_timestamps=True)\n"
                        "data = open('in.parquet', 'rb').read()\n"
                        "late = struct.pack('<qi', -32509551616000, -105862232)\n"
                        "data = data.replace(struct.pack('<qi', 0, 2440588), late)\n"
                        "open('in.parquet', 'wb').write(data)\nEND");
    assert_prints("t\n1970-01-01T00:00:01\n+290000-12-30T23:00:00\n",
                  "faro sort --by t in.parquet");
}

/* A long name for each bit makes the text some fifty times the size of the rows. */
Test(parquet_text, every_job_and_sink_writes_text_that_far_outgrows_its_rows)
{
    write_parquet("in.parquet", "{'id': range(30000), **{f'{c:_<90}': [i % 3 > 0 for i in "
                                "range(30000)] for c in 'abcd'}}");
    assert_shell(
        "faro cat --output-format jsonl in.parquet > all.jsonl && sort all.jsonl > sorted &&"
        "faro sort --by id:r all.jsonl > descending && faro shuf --seed 1 all.jsonl > mixed");
    assert_prints("30000\n", "wc -l < all.jsonl");
    assert_shell("faro sort -S 2M --by id:r -o out.jsonl.zst in.parquet &&"
                 "zstd -dc out.jsonl.zst | cmp - descending");
    assert_shell("faro shuf -S 2M --seed 1 --shards 3 --suffix .jsonl -o shards in.parquet &&"
                 "cat shards/part-* | cmp - mixed");
    assert_prints("10000\n", "wc -l < shards/part-00001.jsonl");
    assert_shell("faro partition -S 2M -n 9 --by id --files --suffix .jsonl -o files in.parquet &&"
                 "faro cat files | sort | cmp - sorted");
    assert_shell("faro partition -n 3 --by id --files --sort-by id:r --output-format jsonl "
                 "--partitioner range -o ranges in.parquet && sort ranges/*.jsonl | cmp - sorted");
}

Test(parquet_text, cat_prints_the_partitions_of_a_dataset_and_the_columns_of_its_folders)
{
    write_parquet("in.parquet", "{'id': [3, 1, 2], 'kind': ['b', 'a', 'b'], 'n': [30, 10, 20]}");
    assert_shell("faro partition --partitioner value --by kind --select n,kind -o out in.parquet");
    assert_prints("n,kind\n10,a\n30,b\n20,b\n", "faro cat out");
    assert_prints("kind,n\nb,30\nb,20\n", "faro cat -p 1 --select kind,n out");
    assert_prints("id\n3\n1\n2\n3\n1\n2\n", "faro cat --select id in.parquet in.parquet");
}

Test(parquet_text, partitions_are_files_whatever_the_input_is_called)
{
    write_parquet("in.parquet", "{'id': [3, 1, 2]}");
    assert_shell("mkdir lake && cp in.parquet lake/a && faro partition -n 1 -o set in.parquet");
    assert_prints("id\n2\nid\n2\nid\n2\n",
                  "for input in lake lake/a set; do faro partition -n 1 --suffix .csv "
                  "--shard-records 2 --force -o out $input && cat $(ls out/*.csv | tail -1); done");
}

Test(parquet_text, a_program_that_takes_the_records_gets_csv)
{
    write_parquet("in.parquet", "{'id': [2, 1], 'note': ['two\\nlines', None]}");
    faro_job *job;
    assert_ok(faro_job_create(NULL, "sort", &job));
    assert_ok(faro_job_set(job, "by", "id:r"));
    assert_ok(faro_job_set(job, "select", "note,id"));
    assert_ok(faro_job_add_input(job, "in.parquet"));
    static const char *const expected[] = {"\"two\nlines\",2\n", ",1\n"};
    for (size_t i = 0, count; i <= COUNT_OF(expected); i++) {
        faro_bytes record;
        assert_ok(faro_job_next(job, &record, 1, &count));
        cr_assert_eq(count, i < COUNT_OF(expected));
        cr_assert(!count || bytes_equal((struct bytes){record.data, record.size},
                                        bytes_of_string(expected[i])));
    }
    faro_job_destroy(job);
}

Test(parquet_text, formats_that_cannot_be_written_are_refused)
{
    write_parquet("in.parquet", "{'id': [1]}");
    assert_refused("cannot be written as fasta", "faro shuf --output-format fasta in.parquet");
    assert_refused("does not fit the name", "faro shuf --output-format csv -o o.jsonl in.parquet");
    assert_refused("printed as text", "faro cat --output-format parquet in.parquet");
    assert_refused("--select: no column 'di'", "faro cat --select di in.parquet");
    assert_refused("only a single dataset", "faro cat -p 0 in.parquet");
    assert_refused("not a dataset or Parquet", "seq 3 > text && faro cat text");
    assert_prints("id\n1\n", "faro shuf --output-format csv -o out in.parquet && cat out");
}
