#include "api/dataset.h"

#include "api/shape.h"
#include "api/sized.h"
#include "shuffle/plan.h"

faro_status faro_dataset_open(faro_engine *engine, const char *path, faro_dataset **opened)
{
    struct dataset *dataset;
    *opened = NULL;
    TRY(dataset_open(engine, path, &dataset));
    *opened = (faro_dataset *)dataset;
    return FARO_OK;
}

void faro_dataset_close(faro_dataset *dataset)
{
    dataset_close((struct dataset *)dataset);
}

faro_status faro_dataset_describe(const faro_dataset *handle, faro_description *description)
{
    const struct dataset *dataset = dataset_of(handle);
    const struct schema *schema = &dataset->manifest.schema;
    faro_description ours = {
        .partitions = dataset->partitions,
        .maps = dataset->maps,
        .records = dataset->manifest.records,
        .bytes = dataset->manifest.bytes,
        .framing = shape_framing(schema).kind,
        .codec = schema->codec == FARO_CODEC_AUTO ? FARO_CODEC_NONE : schema->codec,
        .header = bytes_public(schema->header),
    };
    return sized_write(description, &ours, sizeof ours);
}

struct planning {
    faro_task_fn *task;
    void *context;
};

static faro_status pass_task(void *context, struct read_range range, uint64_t bytes)
{
    const struct planning *planning = context;
    faro_range task = {range.partition_begin, range.partition_end, range.map_begin, range.map_end};
    return planning->task(planning->context, task, bytes);
}

faro_status faro_dataset_plan(const faro_dataset *dataset, uint64_t target_bytes, int split,
                              faro_task_fn *task, void *context)
{
    if (!target_bytes || !task)
        return fail(FARO_E_ARGUMENT, "a plan needs `target_bytes` and `task`");
    struct plan_options options = {.target_bytes = target_bytes, .split = split};
    return plan_tasks(dataset_of(dataset), &options, pass_task, &(struct planning){task, context});
}
