#include "jobs/typed_output.h"

#include "format/arrow/type.h"

faro_status typed_output_require(struct job_request *request)
{
    const struct format *format = &request->operation.output.schema.format;
    if (request->operation.plan.writes_nothing)
        return fail(FARO_E_ARGUMENT, "this job has no rows to give; run it instead");
    if (format->kind != FORMAT_TYPED)
        return fail(FARO_E_ARGUMENT,
                    "the result is %s, and text has no types to give Arrow; set {output}, or give "
                    "the input as Arrow or Parquet",
                    format_name(format).text);
    request->output_plan.format = "parquet";
    return FARO_OK;
}

static faro_status check_for_parquet(const struct job *job, const struct row_schema *rows,
                                     uint32_t index)
{
    const struct row_node *node = &rows->nodes[index];
    if (node->arrow.size && node->precision && (uint8_t)node->type.scale > node->precision)
        return fail(FARO_E_ARGUMENT,
                    "column %s: Parquet's decimals have a scale from 0 up to their precision; "
                    "cast it to such a one",
                    row_schema_path(rows, index).text);
    if (node->type.kind == SCALAR_INTERVAL)
        return fail(FARO_E_ARGUMENT,
                    "column %s: Parquet cannot hold Arrow's intervals; cast it, or leave it out "
                    "with {select}",
                    row_schema_path(rows, index).text);
    if (arrow_has_unit(node))
        job_warn(job, "column %s is written as integers, since Parquet has no durations",
                 row_schema_path(rows, index).text);
    return FARO_OK;
}

faro_status typed_output_check(const struct job_request *request, bool gives_arrow)
{
    const struct sink_options *output = &request->operation.output;
    const struct row_schema *rows = output->schema.format.schema;
    bool has_parquet_options = output->parquet_codec || output->row_group_bytes;
    if (gives_arrow)
        return has_parquet_options ? fail(FARO_E_ARGUMENT, "the output is not Parquet; drop "
                                                           "{parquet-codec} and {row-group-size}")
                                   : FARO_OK;
    if (schema_stores_rows(&output->schema))
        return has_parquet_options || request->output_plan.format
                   ? fail(FARO_E_ARGUMENT, "map outputs are not Parquet; add {files}")
                   : FARO_OK;
    for (uint32_t leaf = 0; leaf < rows->leaf_count; leaf++)
        TRY(check_for_parquet(request->operation.job, rows, rows->leaves[leaf].node));
    return FARO_OK;
}
