/* One pass over the segments, holding only those of the partition in hand. */
#include "dataset/read_plan.h"

#include "dataset/segments.h"

#define LISTING_BYTES (4 * MIB)
#define SIZES_MEMORY_BYTES (2 * MIB)

struct planner {
    const struct dataset *dataset;
    const struct plan_options *options;
    faro_task_fn *emit;
    void *context;
    struct segments segments;
    struct region held; /* a struct stored_range for each map */
    faro_range task;
    uint64_t task_bytes;
};

static faro_status end_task(struct planner *planner)
{
    uint64_t bytes = planner->task_bytes;
    planner->task_bytes = 0;
    return bytes ? planner->emit(planner->context, planner->task, bytes) : FARO_OK;
}

/* Adds a piece that follows the task, or starts the next task with it if it does not fit. */
static faro_status add_piece(struct planner *planner, faro_range piece, uint64_t bytes)
{
    if (planner->task_bytes + bytes > planner->options->target_bytes)
        TRY(end_task(planner));
    if (!planner->task_bytes)
        planner->task = piece;
    planner->task.partition_end = piece.partition_end;
    planner->task.map_end = piece.map_end;
    planner->task_bytes += bytes;
    return FARO_OK;
}

static faro_status add_partition(struct planner *planner, const struct stored_range *segments,
                                 size_t count, uint64_t bytes)
{
    faro_range piece = {segments->partition, segments->partition + 1, 0, planner->dataset->maps};
    if (!planner->options->split || bytes <= planner->options->target_bytes)
        return add_piece(planner, piece, bytes);
    TRY(end_task(planner));
    for (size_t i = 0; i < count; i++) {
        piece.map_end = i + 1 < count ? segments[i + 1].map : planner->dataset->maps;
        TRY(add_piece(planner, piece, segments[i].size));
        piece.map_begin = piece.map_end;
    }
    return end_task(planner);
}

static faro_status plan(struct planner *planner)
{
    const struct dataset *dataset = planner->dataset;
    struct member_options listing = {.memory_bytes = LISTING_BYTES, .sizes_only = true};
    TRY(segments_open(&planner->segments, dataset, dataset_whole(dataset), &listing));
    TRY(region_reserve(&planner->held, &dataset->engine->budget,
                       dataset->maps * sizeof(struct stored_range)));
    struct stored_range *held = (struct stored_range *)planner->held.data, next;
    TRY(segments_next(&planner->segments, &next));
    while (next.size) {
        size_t count = 0;
        uint64_t bytes = 0;
        do {
            /* A partition's plain files are all of the one map. */
            if (count && held[count - 1].map == next.map)
                held[count - 1].size += next.size;
            else
                held[count++] = next;
            bytes += next.size;
            TRY(segments_next(&planner->segments, &next));
        } while (next.size && next.partition == held->partition);
        TRY(add_partition(planner, held, count, bytes));
    }
    return end_task(planner);
}

faro_status plan_tasks(const struct dataset *dataset, const struct plan_options *options,
                       faro_task_fn *emit, void *context)
{
    struct planner planner = {dataset, options, emit, context, .task_bytes = 0};
    faro_status status = plan(&planner);
    segments_close(&planner.segments);
    region_free(&planner.held);
    return status;
}

faro_status dataset_sizes(const struct dataset *dataset, faro_range range, uint64_t *sizes)
{
    struct segments segments;
    struct member_options options = {.memory_bytes = SIZES_MEMORY_BYTES, .sizes_only = true};
    faro_status status = segments_open(&segments, dataset, range, &options);
    if (status == FARO_OK && range.partition_end > range.partition_begin)
        memset(sizes, 0, (range.partition_end - range.partition_begin) * sizeof *sizes);
    for (struct stored_range segment; status == FARO_OK;) {
        status = segments_next(&segments, &segment);
        if (status != FARO_OK || !segment.size)
            break;
        sizes[segment.partition - range.partition_begin] += segment.size;
    }
    segments_close(&segments);
    return status;
}
