/*
 * A map output whose checksums are right, whatever its index and data hold. A reader refuses just
 * the indexes that a plain check does, and gives just the bytes that they point to.
 *
 *     | options | partitions | first to read | how many | index | data |
 */
#include <unistd.h>

#include "codec/checksum.h"
#include "dataset/reader.h"
#include "fuzz/fuzz.h"
#include "io/directory.h"

static struct job *job;

#define PARTITIONS_MOST 8
/* A compressed segment may stand for far more than is worth reading. */
#define READ_BYTES (256 * KIB)

enum {
    CODEC_BITS = 3,
    SKIP_CHECKS = 4,
    STORED_KEYS = 8, /* so that segments are cut into records and merged */
};

static void write_dataset(unsigned options, uint32_t partitions, struct bytes index,
                          struct bytes data)
{
    uint8_t sums[3 * MAP_WORD_BYTES] = MAP_CHECKSUM_MAGIC;
    store_be64(sums + MAP_WORD_BYTES, checksum_xxh3(index.data, index.size));
    store_be64(sums + 2 * MAP_WORD_BYTES, checksum_xxh3(data.data, data.size));
    fuzz_write_file("m.data", data);
    fuzz_write_file("m.index", index);
    fuzz_write_file("m.xxh3",
                    (struct bytes){sums, map_file_bytes(MAP_CHECKSUMS, partitions, data.size)});

    struct manifest manifest = {&fuzz_budget, .id = "0123456789abcdef0123456789abcdef"};
    struct schema schema = {
        .format = format_of_kind(FORMAT_PREFIXED),
        .stores_keys = options & STORED_KEYS,
        .codec = options & CODEC_BITS,
        .partitioning.count = partitions,
        .sorting = options & STORED_KEYS ? SORTING_BY_STORED : SORTING_NONE,
    };
    require_ok(manifest_set_schema(&manifest, &schema));
    require_ok(manifest_add_dir(&manifest, "/dataset"));
    for (unsigned map = 0; map < (options & STORED_KEYS ? 2 : 1); map++)
        require_ok(manifest_add_member(&manifest, "m", 0, data.size, 1));
    unlink(MANIFEST_NAME);
    require_ok(manifest_write(&manifest, AT_FDCWD, MANIFEST_NAME));
    manifest_free(&manifest);
}

static uint64_t offset_of(struct bytes index, uint32_t partition)
{
    return load_be64(index.data + partition * MAP_WORD_BYTES);
}

static bool is_sound(struct bytes index, faro_range range, uint64_t data_bytes)
{
    uint64_t last = offset_of(index, range.partition_end);
    bool sound = map_index_bytes(range.partition_end) == index.size ? last == data_bytes
                                                                    : last <= data_bytes;
    for (uint32_t i = range.partition_begin; i < range.partition_end; i++)
        sound &= offset_of(index, i) <= offset_of(index, i + 1);
    return sound && (range.partition_begin || !offset_of(index, 0));
}

static faro_status read_range(const struct dataset *dataset, const struct reader_options *options,
                              struct bytes *read)
{
    static uint8_t buffer[READ_BYTES];
    struct reader *reader;
    *read = (struct bytes){buffer, 0};
    TRY(reader_open(job, dataset, options, &reader));
    faro_status status = reader_read(reader, buffer, sizeof buffer, &read->size);
    reader_close(reader);
    return status;
}

void fuzz_index(struct bytes input)
{
    if (!job)
        job = fuzz_job_open(FARO_CODEC_NONE);
    unsigned options = fuzz_take_byte(&input);
    uint32_t partitions = 1 + fuzz_take_byte(&input) % PARTITIONS_MOST;
    uint32_t begin = fuzz_take_byte(&input) % partitions;
    uint32_t end = partitions - fuzz_take_byte(&input) % (partitions - begin);
    struct bytes index = fuzz_take(&input, map_index_bytes(partitions)), read;
    if (index.size < map_index_bytes(partitions))
        return;
    write_dataset(options, partitions, index, input);

    struct dataset *dataset;
    require_ok(dataset_open(job->engine, ".", &dataset));
    struct reader_options reading = {{begin, end, 0, dataset->maps},
                                     .skip_checks = options & SKIP_CHECKS};
    faro_status status = read_range(dataset, &reading, &read);
    if (!is_sound(index, reading.range, input.size)) {
        require(status == FARO_E_CORRUPT);
    } else if (dataset->manifest.schema.codec == FARO_CODEC_NONE && !(options & STORED_KEYS)) {
        uint64_t from = offset_of(index, begin), size = offset_of(index, end) - from;
        require(status == FARO_OK && bytes_equal(read, (struct bytes){input.data + from, size}));
    } else {
        require(status == FARO_OK || status == FARO_E_CORRUPT || status == FARO_E_LIMIT);
    }
    dataset_close(dataset);
    require(job->budget->used_bytes == 0);
}
