/*
 * A manifest, with its checksum put right so that what lies behind it is reached. One that is
 * accepted names nothing outside its directories, survives being written and read, and can be
 * followed into a dataset's files.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "codec/checksum.h"
#include "dataset/reader.h"
#include "fuzz/fuzz.h"
#include "io/directory.h"

static struct job *job;

#define CHECKSUM_LINE "  \"checksum\": \""
#define CHECKSUM_DIGITS 16

static void write_sealed(struct bytes input)
{
    struct bytes text = fuzz_copy(input, "");
    uint8_t *line = memmem(text.data, text.size, CHECKSUM_LINE, strlen(CHECKSUM_LINE));
    if (line) {
        char digits[CHECKSUM_DIGITS + 1];
        sprintf(digits, "%016" PRIx64, checksum_xxh3(text.data, line - text.data));
        memcpy(line + strlen(CHECKSUM_LINE), digits, CHECKSUM_DIGITS);
    }
    fuzz_write_file(MANIFEST_NAME, text);
    fuzz_free(text);
}

static void check_names(const struct manifest *manifest)
{
    for (size_t i = 0; i < manifest->member_count; i++) {
        char path[PATH_MAX + 2];
        sprintf(path, "/%s/", manifest_file_name(manifest, i, MAP_DATA).text);
        require(!strstr(path, "/../") && !strstr(path, "/./") && !strstr(path, "//"));
        require(manifest_member(manifest, i)->dir < manifest->dirs.count);
    }
}

static void check_rewritten(const struct manifest *a)
{
    struct manifest b = {.budget = a->budget};
    unlink("rewritten");
    require_ok(manifest_write(a, AT_FDCWD, "rewritten"));
    require_ok(manifest_read(&b, AT_FDCWD, "rewritten"));
    require(!strcmp(a->id, b.id) && a->generation == b.generation && a->bytes == b.bytes);
    require(a->records == b.records && a->member_count == b.member_count);
    require(a->schema.layout == b.schema.layout && a->schema.sorting == b.schema.sorting);
    require(format_equal(&a->schema.format, &b.schema.format));
    require(bytes_equal(a->schema.header, b.schema.header));
    require(bytes_equal(a->schema.sort_by, b.schema.sort_by));
    require(a->schema.partitioning.bounds.count == b.schema.partitioning.bounds.count);
    for (size_t i = 0; i < a->member_count; i++)
        require(strcmp(manifest_member_name(a, i), manifest_member_name(&b, i)) == 0);
    manifest_free(&b);
}

/* The files that the seeds name: "a" is a plain file, and "m" a map of two partitions. */
static void write_members(void)
{
    static const uint8_t data[] = "b,2\na,1\n", index[24] = {[15] = 4, [23] = 8}, sums[24];
    fuzz_write_file("a", (struct bytes){data, sizeof data - 1});
    fuzz_write_file("m.data", (struct bytes){data, sizeof data - 1});
    fuzz_write_file("m.index", (struct bytes){index, sizeof index});
    fuzz_write_file("m.xxh3", (struct bytes){sums, sizeof sums});
}

static void read_records(const struct dataset *dataset)
{
    struct reader_options options = {.range = dataset_whole(dataset), .skip_checks = true};
    struct reader *reader;
    if (reader_open(job, dataset, &options, &reader) != FARO_OK)
        return;
    struct selection records;
    uint32_t partition;
    while (reader_next_records(reader, &records, &partition) == FARO_OK && records.count)
        require(partition < dataset->partitions);
    reader_close(reader);
}

void fuzz_manifest(struct bytes input)
{
    if (!job) {
        job = fuzz_job_open(FARO_CODEC_NONE);
        write_members();
    }
    write_sealed(input);
    struct manifest manifest = {.budget = job->budget};
    if (manifest_read(&manifest, AT_FDCWD, MANIFEST_NAME) == FARO_OK) {
        check_names(&manifest);
        check_rewritten(&manifest);
        /* Further directories would be looked for at whatever paths the fuzzer has made up. */
        struct dataset *dataset;
        if (manifest.dirs.count == 1 && dataset_open(job->engine, ".", &dataset) == FARO_OK) {
            read_records(dataset);
            dataset_close(dataset);
        }
        manifest_free(&manifest);
    }
    require(job->budget->used_bytes == 0);
}
