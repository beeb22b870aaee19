/* One pass over the segments, holding only those of the partition in hand. */
#include "shuffle/plan.h"

#include "shuffle/segments.h"

#define LISTING_BYTES (4 * MIB)

struct planner {
    const struct dataset *dataset;
    const struct plan_options *options;
    plan_task_fn *emit;
    void *context;
    struct segments segments;
    struct region held; /* a struct stretch for each map */
    struct read_range task;
    uint64_t task_bytes;
};

static faro_status end_task(struct planner *planner)
{
    uint64_t bytes = planner->task_bytes;
    planner->task_bytes = 0;
    return bytes ? planner->emit(planner->context, planner->task, bytes) : FARO_OK;
}

/* Adds a piece that follows the task, or starts the next task with it if it does not fit. */
static faro_status add_piece(struct planner *planner, struct read_range piece, uint64_t bytes)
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

static faro_status add_partition(struct planner *planner, const struct stretch *segments,
                                 size_t count, uint64_t bytes)
{
    struct read_range piece = {segments->partition, segments->partition + 1, 0,
                               planner->dataset->maps};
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
                       dataset->maps * sizeof(struct stretch)));
    struct stretch *held = (struct stretch *)planner->held.data, next;
    TRY(segments_next(&planner->segments, &next));
    while (next.size) {
        size_t count = 0;
        uint64_t bytes = 0;
        do {
            held[count++] = next;
            bytes += next.size;
            TRY(segments_next(&planner->segments, &next));
        } while (next.size && next.partition == held->partition);
        TRY(add_partition(planner, held, count, bytes));
    }
    return end_task(planner);
}

faro_status plan_tasks(const struct dataset *dataset, const struct plan_options *options,
                       plan_task_fn *emit, void *context)
{
    struct planner planner = {dataset, options, emit, context, .task_bytes = 0};
    faro_status status = plan(&planner);
    segments_close(&planner.segments);
    region_free(&planner.held);
    return status;
}
