#include "source/operand_scan.h"

#include <unistd.h>

#include "source/arrow_datasets.h"
#include "source/arrow_streams.h"
#include "source/dialect.h"
#include "source/directory_files.h"
#include "source/parquet/operands.h"
#include "source/stream_share.h"

static bool stores_plain_bytes(const struct manifest *manifest)
{
    if (manifest->schema.layout != LAYOUT_MAPS && manifest->member_count)
        return codec_of_name(manifest_member_name(manifest, 0), NULL) == CODEC_NONE;
    return manifest->schema.codec == FARO_CODEC_AUTO || manifest->schema.codec == FARO_CODEC_NONE;
}

static uint64_t add_sizes(uint64_t a, uint64_t b)
{
    return a == INPUT_SIZE_UNKNOWN || b == INPUT_SIZE_UNKNOWN ? INPUT_SIZE_UNKNOWN : a + b;
}

static void count_operand(struct input *input, const struct operand *operand,
                          const struct dataset *dataset)
{
    uint64_t stored = INPUT_SIZE_UNKNOWN;
    if (operand->kind == OPERAND_FILE)
        stored = operand->end - operand->begin;
    else if (dataset && stores_plain_bytes(&dataset->manifest))
        stored = dataset->manifest.bytes + dataset->manifest.schema.header.size;
    input->stored_bytes = add_sizes(input->stored_bytes, stored);
    input->size_bytes =
        add_sizes(input->size_bytes, operand->codec == CODEC_NONE ? stored : INPUT_SIZE_UNKNOWN);
    input->rewindable &= operand->kind != OPERAND_PIPE;
    size_t reading_bytes = source_plan_memory(input->job, operand) +
                           (input->state->options.encoding ? TRANSCODER_BYTES : 0);
    input->state->reading_bytes = MAX(input->state->reading_bytes, reading_bytes);
    input->state->has_datasets |= dataset != NULL;
}

/*
 * Takes the format that an operand's name or manifest implies. *format_origin names the first
 * operand that implied one.
 */
static faro_status infer_format(struct input *input, const struct operand *operand,
                                const struct dataset *dataset, char **format_origin)
{
    const struct input_options *options = &input->state->options;
    struct format format;
    if (options->format || input->is_arrow)
        return FARO_OK;
    if (dataset) {
        format = dataset->manifest.schema.format;
        if (dataset->manifest.schema.raw || (options->raw && !format_is_text(&format)))
            return fail(FARO_E_ARGUMENT,
                        "%s does not hold lines; describe its records with {format}",
                        operand->name);
    }
    if (options->raw || (!dataset && !format_from_path(operand->name, &format)))
        return FARO_OK;
    TRY(dialect_apply_options(options, &format));
    input->state->separator_is_known |= dataset != NULL;
    if (*format_origin && !format_equal(&format, &input->format))
        return fail(FARO_E_ARGUMENT,
                    "%s (%s) and %s (%s) differ in format or separator; convert one, or read both "
                    "alike with {format}",
                    *format_origin, format_name(&input->format).text, operand->name,
                    format_name(&format).text);
    input->format = format;
    *format_origin = *format_origin ?: strdup(operand->name);
    return *format_origin ? FARO_OK : fail_memory();
}

struct operand_scan {
    struct input *input;
    char *format_origin;
    size_t compressed_count;
    size_t shared_count; /* files that all workers could decode together; at most `workers` */
    size_t frame_room_bytes;
    size_t described_count; /* a Parquet dataset counts as one */
    const char *directory;  /* the one that is being listed, or NULL */
    bool is_parquet;        /* the first operand decides for all */
};

/* GNU sort refuses a directory, and takes a header or a part of a record for a line to sort. */
static faro_status check_for_gnu_sort(const struct operand_scan *scan,
                                      const struct operand *operand)
{
    if (scan->directory && strcmp(scan->directory, operand->name) != 0)
        return fail(FARO_E_ARGUMENT,
                    "%s is a directory, which a plain sort refuses as GNU sort does; to sort its "
                    "files, add {by} or {format}, as in {format lines}",
                    scan->directory);
    if (!scan->input->state->dataset)
        return FARO_OK;
    const struct schema *schema = &scan->input->state->dataset->manifest.schema;
    if (schema->header.size || schema->format.lines > 1 || schema->format.kind == FORMAT_FASTA)
        job_warn(scan->input->job,
                 "%s has %s, but each line is taken for a record; say {format} %s to keep them in "
                 "place",
                 operand->name, schema->header.size ? "header lines" : "records of several lines",
                 format_name(&schema->format).text);
    return FARO_OK;
}

static faro_status add_described(struct operand_scan *scan, struct operand *operand)
{
    struct input *input = scan->input;
    struct input_state *state = input->state;
    TRY(job_check(input->job));
    /* A dataset stays open only if it proves to be the only operand. */
    dataset_close(state->dataset);
    state->dataset = NULL;
    if (operand->kind == OPERAND_DATASET) {
        TRY(dataset_open_remaining(input->job->engine, operand->name, &state->dataset));
        TRY(dataset_warn_of_missing(state->dataset, input->job));
        operand->expected_bytes = state->dataset->manifest.bytes;
    }
    if (dataset_holds_arrow(state->dataset) || input->is_arrow)
        TRY(arrow_datasets_add(input, operand, state->dataset, !scan->described_count));
    if (!scan->described_count++)
        scan->is_parquet =
            !input->is_arrow && operand_is_parquet(&state->options, operand, state->dataset);
    if (scan->is_parquet)
        return parquet_add_operand(input, operand, state->dataset,
                                   scan->directory ? strlen(scan->directory) : 0);
    if (!input->is_arrow && operand_is_called_parquet(&state->options, operand, state->dataset))
        return fail(FARO_E_ARGUMENT, "%s is Parquet, and %s is not; convert one", operand->name,
                    input->name);
    if (state->options.raw && !state->options.as_hadoop && !input->is_arrow)
        TRY(check_for_gnu_sort(scan, operand));
    /* The pipe's writer may be a job that waits for our memory, so say this before reading. */
    if (operand->kind == OPERAND_PIPE)
        input->job->lease.ends_unaided = false;
    faro_status status = FARO_OK;
    if (state->options.all_comments && operand->kind == OPERAND_PIPE)
        status = operand_spool(input->job, operand);
    status = status ?: operand_table_add(state->operands, operand);
    if (status && operand->owns_fd)
        close(operand->fd);
    TRY(status);
    if (!input->operand_count++)
        TRY(input_set_name(input, operand->name));
    count_operand(input, operand, state->dataset);
    scan->compressed_count += operand->codec != CODEC_NONE;
    if (input->operand_count < input->job->workers && !input->is_filtered &&
        !state->options.encoding)
        scan->shared_count += share_suits_operand(input->job, operand, &scan->frame_room_bytes);
    return infer_format(input, operand, state->dataset, &scan->format_origin);
}

static faro_status add_file(void *scan, const struct operand_origin *origin)
{
    struct operand operand;
    return operand_describe(origin, &operand) ?: add_described(scan, &operand);
}

static faro_status add_file_or_directory(void *context, const struct operand_origin *origin)
{
    struct operand_scan *scan = context;
    struct operand operand;
    if (origin->stream || scan->input->state->streams)
        return arrow_streams_add(scan->input, origin);
    TRY(operand_describe(origin, &operand));
    scan->directory = operand.kind == OPERAND_DATASET ? origin->name : NULL;
    if (!scan->directory)
        return add_described(scan, &operand);
    return directory_each_file(scan->input->job, origin->name, add_file, scan);
}

faro_status input_scan_operands(struct input *input, const struct operand_list *given)
{
    struct input_state *state = input->state;
    struct operand_scan scan = {.input = input};
    faro_status status = operand_list_each(given, add_file_or_directory, &scan);
    state->format_is_known = state->options.format || scan.format_origin;
    free(scan.format_origin);
    TRY(status);
    if (scan.is_parquet)
        input->format = format_of_kind(FORMAT_TYPED);
    if (state->dataset && scan.described_count == 1) {
        input->dataset = input->is_filtered ? NULL : state->dataset;
        state->range = dataset_whole(state->dataset);
    } else {
        dataset_close(state->dataset);
        state->dataset = NULL;
    }
    input->sequential = state->options.sequential |=
        state->options.prefers_sequential && scan.compressed_count < 2;
    state->separator_is_known |= state->options.separator_given;
    if (input->stored_bytes == INPUT_SIZE_UNKNOWN)
        input->stored_bytes = 0;
    /* Decoders may use a quarter of the memory, which is then taken from the batches. */
    size_t fitting = input->job->work_bytes / 4 / MAX(state->reading_bytes, 1);
    /* Fewer files than workers are read one after another, if all workers can share each. */
    if (!state->options.sequential && !input->is_filtered &&
        scan.shared_count < input->operand_count)
        state->most_open = CLAMP(fitting, 1, MIN(input->job->workers, input->operand_count));
    if (state->most_open == 1)
        share_set_room_aside(input, scan.frame_room_bytes);
    return FARO_OK;
}
