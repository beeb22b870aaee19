#include "jobs/inspect_parquet.h"

#include <inttypes.h>

#include "ops/phases.h"
#include "source/parquet/operands.h"

bool path_is_parquet(struct job *job, const char *path)
{
    struct operand operand;
    if (operand_describe(&(struct operand_origin){path, .fd = -1}, &operand) != FARO_OK)
        return path_has_extension(path, ".parquet");
    return operand.kind == OPERAND_DATASET
               ? directory_holds_parquet(job, path)
               : operand_is_parquet(&(struct input_options){0}, &operand, NULL);
}

static faro_status check_counts(const struct input *input, const struct dataset *dataset)
{
    const struct manifest *manifest = &dataset->manifest;
    for (uint32_t i = 0; i < manifest->member_count; i++) {
        const struct member *member = manifest_member(manifest, i);
        struct operand file;
        TRY(operand_table_get(input->state->operands, i, &file));
        if (file.rows != member->records)
            return fail(FARO_E_CORRUPT,
                        "%s/%s is damaged: it holds %" PRIu64
                        " rows, but was written with %" PRIu64,
                        dataset->dir_paths[member->dir], manifest_member_name(manifest, i),
                        file.rows, member->records);
    }
    return FARO_OK;
}

static faro_status discard_batch(void *context, struct worker *worker, struct batch_reader *reader,
                                 const struct input_batch *batch)
{
    (void)context, (void)worker, (void)reader, (void)batch;
    return FARO_OK;
}

static size_t batch_bytes(void *context)
{
    const struct job *job = context;
    return MIN(job->work_bytes / job->workers, CACHED_BATCH_BYTES);
}

faro_status inspect_parquet_verify(struct input *input)
{
    if (input->dataset)
        TRY(check_counts(input, input->dataset));
    return read_phase_run(&(struct read_phase){.name = "verify",
                                               .input = input,
                                               .add = discard_batch,
                                               .batch_bytes = batch_bytes,
                                               .context = input->job},
                          NULL);
}
