/* Datasets of Arrow rows, through the command, and with rows that are not what they should be. */
#include <stdio.h>
#include <stdlib.h>

#include "dataset/reader.h"
#include "format/arrow/rows_export.h"
#include "support/support.h"

#define GOLDEN "$FARO_SOURCE/tests/data/golden-arrow"

SANDBOX_SUITE(arrow_dataset);

Test(arrow_dataset, the_command_reads_the_golden_sample)
{
    assert_shell("cp -r " GOLDEN "/dataset d && faro inspect --verify d | grep -c arrow-rows");
    assert_shell("faro sort --by id d --output-format jsonl | cmp - " GOLDEN "/rows.jsonl");
    assert_shell("(faro cat d -p 0 --output-format jsonl; faro cat d -p 1-2 --output-format jsonl) "
                 "| sort | cmp - <(sort " GOLDEN "/rows.jsonl)");
    assert_shell("faro partition d --by id -n 2 --sort-by id --codec lz4 -o e && "
                 "faro sort --by id e --output-format jsonl | cmp - " GOLDEN "/rows.jsonl");
    assert_prints("id,count\n0,2\n", "faro reduce d e --by id --count --sort | sed -n 1,2p");
    assert_refused("only one of", "echo 1 > text && faro shuf d text");
    assert_refused("add --files", "faro partition d -n 2 --by id --parquet-codec zstd -o f");
}

/* Whatever passes the check is exported, where a sanitizer would see a stray read. */
Test(arrow_dataset, rows_that_do_not_fit_the_schema_are_refused)
{
    char path[PATH_MAX];
    struct job *job = test_job_open(&(struct engine_options){.memory_bytes = 64 * MIB});
    struct dataset *dataset;
    struct arrow_fields fields = {0};
    snprintf(path, sizeof path, "%s/tests/data/golden-arrow/dataset", getenv("FARO_SOURCE"));
    assert_ok(dataset_open(job->engine, path, &dataset));
    const struct stored_schema *schema = dataset->manifest.stored_schema;
    assert_ok(arrow_fields_open(&fields, &schema->rows));
    struct arrow_exporter exporter = {&fields, .padding_limit_bytes = MIB};

    size_t size, refused = 0;
    assert_shell("cat " GOLDEN "/dataset/*.data > rows");
    uint8_t *stored = (uint8_t *)read_file("rows", &size);
    size = LENGTH_PREFIX_BYTES + load_be32(stored);
    uint8_t *row = calloc(1, size + SLACK_BYTES);
    for (uint64_t seed = 1, trial = 0; trial < 3000; trial++) {
        struct bytes rows = {memcpy(row, stored, size), size};
        struct ArrowArray batch;
        row[LENGTH_PREFIX_BYTES + random_below(&seed, size - LENGTH_PREFIX_BYTES)] =
            random_below(&seed, trial % 2 ? 5 : 256);
        if (stored_rows_check(schema, rows))
            refused++;
        else if (arrow_rows_export(&exporter, &rows, &batch) == FARO_OK)
            batch.release(&batch);
    }
    cr_assert(refused > 100 && refused < 2900, "%zu", refused);
    free(row);
    free(stored);
    arrow_exporter_free(&exporter);
    arrow_fields_close(&fields);
    dataset_close(dataset);
    test_job_close(job);
}
