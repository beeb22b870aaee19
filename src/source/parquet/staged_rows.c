#include "source/parquet/staged_rows.h"

#include <unistd.h>

#include "format/row.h"
#include "io/file.h"
#include "source/spool.h"

#define STRIPE_BUFFER_BYTES (256 * KIB)

struct stripe {
    uint32_t first_leaf, leaf_count; /* among those that are read */
    struct file_window window;
    uint64_t offset;  /* of its next row */
    struct bytes row; /* that one's cells, once it has been loaded */
};

static struct stripe *stripes_of(const struct staged_rows *staged)
{
    return (struct stripe *)staged->stripes.data;
}

static faro_status plan_stripes(struct staged_rows *staged, const struct worker *worker,
                                const struct staging *staging)
{
    const struct row_decoder *model = staging->model;
    size_t count = 0, stripe_bytes = 0, all_bytes = 0, largest_bytes = 0;
    TRY(region_reserve(&staged->stripes, worker->job->budget,
                       model->leaf_count * sizeof(struct stripe)));
    for (uint32_t i = 0; i < model->leaf_count; i++) {
        const struct row_leaf *leaf = &model->schema->leaves[model->leaves[i]];
        struct chunk_survey survey;
        TRY(worker_check(worker));
        TRY_AT(
            chunk_survey(&model->source->file, leaf, &staging->chunks[model->leaves[i]], &survey),
            "column %s", row_schema_path(model->schema, leaf->node).text);
        size_t bytes = survey.held_bytes + (leaf->max_repetition ? 2 * DECODE_COPY_BYTES : 0);
        if (!count || stripe_bytes + bytes + survey.stored_bytes > staging->memory_bytes / 8 * 7) {
            stripes_of(staged)[count++] = (struct stripe){.first_leaf = i};
            stripe_bytes = 0;
        }
        stripes_of(staged)[count - 1].leaf_count++;
        stripe_bytes += bytes;
        all_bytes += bytes;
        largest_bytes = MAX(largest_bytes, bytes);
    }
    if (count < 2 || all_bytes - largest_bytes < MIN(largest_bytes, staging->memory_bytes) / 4)
        return FARO_OK;
    TRY(spool_open(worker->job, &staged->fd));
    staged->stripe_count = count;
    return FARO_OK;
}

/* Appends `rows` rows to the file, which is *size long. */
static faro_status write_rows(const struct staged_rows *staged, struct worker *worker,
                              struct row_decoder *decoder, uint64_t rows, uint64_t *size)
{
    struct region buffer = {0};
    struct row_output output = {.rows = rows};
    faro_status status = FARO_OK;
    while (!status && output.rows) {
        status = worker_check(worker)
                     ?: region_reserve(&buffer, worker->job->budget,
                                       MAX(output.next_row_bytes, STRIPE_BUFFER_BYTES));
        if (status)
            break;
        output.at = buffer.data;
        output.end = buffer.data + buffer.size;
        status =
            row_decoder_read(decoder, &output)
                ?: file_write(staged->fd, SPOOL_NAME, buffer.data, output.at - buffer.data, *size);
        *size += output.at - buffer.data;
    }
    region_free(&buffer);
    return status;
}

static faro_status write_stripe(const struct staged_rows *staged, struct worker *worker,
                                const struct staging *staging, struct stripe *stripe,
                                uint64_t *size)
{
    const struct row_decoder *model = staging->model;
    struct row_decoder decoder = {
        model->source,      model->schema,          model->leaves + stripe->first_leaf,
        stripe->leaf_count, model->row_limit_bytes, .page_limit_bytes = SIZE_MAX};
    uint64_t base = *size;
    faro_status status = row_decoder_start(&decoder, staging->chunks, staging->end);
    if (!status) {
        row_decoder_skip(&decoder, staging->begin);
        status = write_rows(staged, worker, &decoder, staging->end - staging->begin, size);
    }
    row_decoder_free(&decoder);
    worker->job->stats.spill_bytes += *size - base;
    stripe->window.budget = worker->job->budget;
    window_set_file(&stripe->window, staged->fd, base, *size - base);
    stripe->window.least_bytes =
        MIN(staging->memory_bytes / 2 / staged->stripe_count, STRIPE_BUFFER_BYTES);
    return status;
}

faro_status staged_rows_open(struct staged_rows *staged, struct worker *worker,
                             const struct staging *staging)
{
    uint64_t size = 0;
    staged->row_limit_bytes = staging->model->row_limit_bytes;
    TRY(plan_stripes(staged, worker, staging));
    for (size_t i = 0; i < staged->stripe_count; i++)
        TRY(write_stripe(staged, worker, staging, &stripes_of(staged)[i], &size));
    return FARO_OK;
}

void staged_rows_free(struct staged_rows *staged)
{
    for (size_t i = 0; i < staged->stripe_count; i++)
        region_free(&stripes_of(staged)[i].window.buffer);
    if (staged->stripe_count)
        close(staged->fd);
    region_free(&staged->stripes);
    *staged = (struct staged_rows){0};
}

static faro_status load_row(struct stripe *stripe)
{
    TRY(window_show(&stripe->window, stripe->offset, ROW_SIZE_BYTES, &stripe->row));
    size_t size = load_be32(stripe->row.data);
    if (ROW_SIZE_BYTES + size > stripe->row.size)
        TRY(window_show(&stripe->window, stripe->offset, ROW_SIZE_BYTES + size, &stripe->row));
    stripe->row = (struct bytes){stripe->row.data + ROW_SIZE_BYTES, size};
    return FARO_OK;
}

static void pass_row(struct stripe *stripe)
{
    stripe->offset += ROW_SIZE_BYTES + stripe->row.size;
    window_trim(&stripe->window, 2 * MAX(stripe->window.least_bytes, PAGE_BYTES));
}

faro_status staged_rows_skip(struct staged_rows *staged, uint64_t rows)
{
    for (size_t i = 0; i < staged->stripe_count; i++) {
        for (uint64_t row = 0; row < rows; row++) {
            TRY(load_row(&stripes_of(staged)[i]));
            pass_row(&stripes_of(staged)[i]);
        }
    }
    return FARO_OK;
}

faro_status staged_rows_read(struct staged_rows *staged, struct row_output *output)
{
    struct stripe *stripes = stripes_of(staged);
    for (output->next_row_bytes = 0; output->rows; output->rows--) {
        size_t size = ROW_SIZE_BYTES + output->suffix.size;
        for (size_t i = 0; i < staged->stripe_count; i++) {
            TRY(load_row(&stripes[i]));
            if ((size += stripes[i].row.size) > staged->row_limit_bytes)
                return refuse_long_row(staged->row_limit_bytes);
        }
        if (size > (size_t)(output->end - output->at)) {
            output->next_row_bytes = size;
            break;
        }
        store_be32(output->at, size - ROW_SIZE_BYTES);
        output->at += ROW_SIZE_BYTES;
        for (size_t i = 0; i < staged->stripe_count; i++) {
            output->at = mempcpy(output->at, stripes[i].row.data, stripes[i].row.size);
            pass_row(&stripes[i]);
        }
        output->at = mempcpy(output->at, output->suffix.data, output->suffix.size);
    }
    return FARO_OK;
}
