/*
 * Neighbouring partitions are taken together, as many as keep the smaller side's table near the
 * processor's cache, and each such range is a hash join of its own on all workers. So many small
 * partitions cost little, and a skewed one is split as any other large input is.
 */
#include "ops/join/partitioned_join.h"

#include "dataset/read_plan.h"

#define RANGE_BYTES_PER_WORKER (4 * MIB)
#define SIZES_AT_ONCE 1024 /* there may be millions of partitions */

const char *partitioned_join_obstacle(const struct join *join)
{
    const struct partitioning *partitionings[2];

    for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        const struct dataset *dataset = join->options.inputs[side]->dataset;
        if (!dataset)
            return "the sides are not both datasets";
        if (!format_equal(&dataset->manifest.schema.format, &join->options.inputs[side]->format))
            return "a dataset was partitioned in another format";
        partitionings[side] = &dataset->manifest.schema.partitioning;
    }
    for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        const struct key_spec *key = join->keys[side].spec;
        if (!key || !partitioning_has_key(partitionings[side], key))
            return side == SIDE_LEFT ? "the left dataset is not partitioned on the key"
                                     : "the right dataset is not partitioned on the key";
    }
    return partitioning_equal(partitionings[SIDE_LEFT], partitionings[SIDE_RIGHT])
               ? NULL
               : "the datasets are not partitioned alike";
}

static faro_status join_range(struct join *join, uint32_t begin, uint32_t end,
                              struct hash_report *report)
{
    struct input *inputs[2] = {NULL, NULL};
    faro_status status = FARO_OK;

    for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT && status == FARO_OK; side++)
        status = input_open_partitions(join->options.inputs[side], begin, end, &inputs[side]);
    if (status == FARO_OK)
        status = hash_join(join, inputs, STRATEGY_AUTO, report);
    input_close(inputs[SIDE_LEFT]);
    input_close(inputs[SIDE_RIGHT]);
    return status;
}

static faro_status read_sizes(const struct join *join, uint32_t first,
                              uint64_t sizes[2][SIZES_AT_ONCE])
{
    for (enum join_side side = SIDE_LEFT; side <= SIDE_RIGHT; side++) {
        const struct dataset *dataset = join->options.inputs[side]->dataset;
        faro_range range = dataset_whole(dataset);
        range.partition_begin = first;
        range.partition_end = MIN(range.partition_end, first + SIZES_AT_ONCE);
        TRY(dataset_sizes(dataset, range, sizes[side]));
    }
    return FARO_OK;
}

faro_status partitioned_join(struct join *join, struct hash_report *report)
{
    uint32_t partitions = join->options.inputs[SIDE_LEFT]->dataset->partitions, begin = 0;
    /* A quarter, as rows grow in a table, and the stored bytes may be compressed ones. */
    uint64_t range_bytes =
        MIN(RANGE_BYTES_PER_WORKER * join->workers, join->memory.table_bytes / 4);
    uint64_t sizes[2][SIZES_AT_ONCE], left_bytes = 0, right_bytes = 0;

    stats_phase(&join->job->stats, "join partitions", join_stored_bytes(join));
    for (uint32_t partition = 0; partition < partitions; partition++) {
        size_t at = partition % SIZES_AT_ONCE;
        if (!at)
            TRY(read_sizes(join, partition, sizes));
        left_bytes += sizes[SIDE_LEFT][at];
        right_bytes += sizes[SIDE_RIGHT][at];
        if (partition > begin && MIN(left_bytes, right_bytes) > range_bytes) {
            TRY(join_range(join, begin, partition, report));
            begin = partition;
            left_bytes = sizes[SIDE_LEFT][at];
            right_bytes = sizes[SIDE_RIGHT][at];
        }
    }
    TRY(join_range(join, begin, partitions, report));
    TRY(join_check_members(join, SIDE_LEFT));
    return join_check_members(join, SIDE_RIGHT);
}
