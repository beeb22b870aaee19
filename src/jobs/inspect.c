#include "jobs/inspect.h"

#include "dataset/read_plan.h"

#include <inttypes.h>

#define SIZES_AT_ONCE ((uint32_t)32768)
#define READER_BYTES (2 * MIB)

faro_status inspect_each_size(const struct dataset *dataset, partition_size_fn *visit,
                              void *context)
{
    struct region memory = {0};
    TRY(region_reserve(&memory, &dataset->engine->budget, SIZES_AT_ONCE * sizeof(uint64_t)));
    uint64_t *sizes = (uint64_t *)memory.data;
    faro_status status = FARO_OK;
    for (uint32_t begin = 0, end; begin < dataset->partitions && status == FARO_OK; begin = end) {
        end = MIN(begin + SIZES_AT_ONCE, dataset->partitions);
        status = dataset_sizes(dataset, (faro_range){begin, end, 0, dataset->maps}, sizes);
        for (uint32_t i = begin; i < end && status == FARO_OK; i++)
            visit(context, (struct partition_size){i, sizes[i - begin]});
    }
    region_free(&memory);
    return status;
}

static void add_size(void *context, struct partition_size size)
{
    struct size_survey *survey = context;
    survey->bytes += size.bytes;
    survey->smallest_bytes = size.partition ? MIN(survey->smallest_bytes, size.bytes) : size.bytes;
    survey->histogram[bit_width(size.bytes)]++;
    if (size.bytes <= survey->largest[INSPECT_LARGEST - 1].bytes)
        return;
    unsigned at = MIN(survey->largest_count, INSPECT_LARGEST - 1);
    survey->largest_count = at + 1;
    for (; at && survey->largest[at - 1].bytes < size.bytes; at--)
        survey->largest[at] = survey->largest[at - 1];
    survey->largest[at] = size;
}

faro_status inspect_sizes(const struct dataset *dataset, struct size_survey *survey)
{
    *survey = (struct size_survey){0};
    for (size_t i = 0; i < dataset->manifest.member_count; i++) {
        const struct member *member = manifest_member(&dataset->manifest, i);
        survey->dir_bytes[member->dir] += member->bytes;
    }
    return inspect_each_size(dataset, add_size, survey);
}

static faro_status open_unmerged(struct job *job, const struct dataset *dataset, faro_range range,
                                 struct reader **reader)
{
    struct reader_options options = {range, .unmerged = true, .memory_bytes = READER_BYTES};
    return reader_open(job, dataset, &options, reader);
}

faro_status inspect_records(struct job *job, const struct dataset *dataset, faro_range range,
                            inspect_records_fn *visit, void *context)
{
    struct reader *reader;
    TRY(open_unmerged(job, dataset, range, &reader));
    faro_status status = FARO_OK;
    for (struct selection records = {.count = 1}; records.count && status == FARO_OK;) {
        uint32_t partition;
        status = reader_next_records(reader, &records, &partition);
        if (status == FARO_OK)
            status = visit(context, &records, partition);
    }
    reader_close(reader);
    return status;
}

static faro_status count_records(void *count, const struct selection *records, uint32_t partition)
{
    (void)partition;
    *(uint64_t *)count += records->count;
    return FARO_OK;
}

static faro_status verify_raw(struct job *job, const struct dataset *dataset, faro_range range)
{
    struct reader *reader;
    TRY(open_unmerged(job, dataset, range, &reader));
    uint8_t bytes[32 * KIB];
    faro_status status = FARO_OK;
    for (size_t done = sizeof bytes; done == sizeof bytes && status == FARO_OK;)
        status = reader_read(reader, bytes, sizeof bytes, &done);
    reader_close(reader);
    return status;
}

static faro_status verify_member(struct job *job, const struct dataset *dataset, uint32_t index)
{
    const struct manifest *manifest = &dataset->manifest;
    const struct member *member = manifest_member(manifest, index);
    bool is_map = manifest->schema.layout == LAYOUT_MAPS;
    faro_range range = is_map ? (faro_range){0, dataset->partitions, index, index + 1}
                              : (faro_range){member->partition, member->partition + 1, 0, 1};
    /* A partition's files are read together. */
    if (!manifest_begins_partition(manifest, index))
        return FARO_OK;
    uint32_t end = manifest_first_member(manifest, member->partition + 1);
    uint64_t written = 0;
    for (uint32_t i = index; i < end; i++)
        written += manifest_member(manifest, i)->records;
    if (manifest->schema.raw)
        return verify_raw(job, dataset, range);
    uint64_t count = 0;
    TRY(inspect_records(job, dataset, range, count_records, &count));
    if (count != written)
        return fail(
            FARO_E_CORRUPT,
            "%s/%s%s is damaged: it holds %" PRIu64 " records, but was written with %" PRIu64,
            dataset->dir_paths[member->dir], manifest_file_name(manifest, index, MAP_DATA).text,
            end - index > 1 ? ", with the rest of its partition," : "", count, written);
    return FARO_OK;
}

faro_status inspect_verify(struct job *job, const struct dataset *dataset)
{
    struct stats *stats = &job->stats;
    TRY(dataset_check_present(dataset, dataset_whole(dataset)));
    stats_phase(stats, "verify", dataset->manifest.bytes);
    for (uint32_t i = 0; i < dataset->manifest.member_count; i++) {
        TRY(verify_member(job, dataset, i));
        stats->done_bytes += manifest_member(&dataset->manifest, i)->bytes;
        stats->records_in += manifest_member(&dataset->manifest, i)->records;
    }
    return FARO_OK;
}
