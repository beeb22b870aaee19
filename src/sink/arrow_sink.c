/*
 * In its turn, a writer copies its rows to a buffer. One that is full is sealed, and is converted
 * after the turn, while the others go on to fill the next. Batches go out in the order of sealing.
 */
#include "sink/arrow_sink.h"

#include <stdlib.h>

#include "format/arrow/rows_export.h"
#include "format/row.h"

/* Of the rows in a batch. Larger batches cost their consumer less, but do not fit the cache. */
#define BUFFER_BYTES_MAX (4 * MIB)
#define BUFFER_BYTES_MIN (64 * KIB)

struct row_buffer {
    struct region rows;
    size_t size;
    size_t whole_bytes; /* the rows up to here are known to be whole */
    uint64_t ticket;
    struct arrow_exporter exporter;
    struct row_buffer *next_idle, *next;
};

struct arrow_sink {
    struct sink sink;
    const struct arrow_fields *fields;
    struct team *team;
    size_t buffer_bytes;
    struct turn delivery;
    bool has_warned; /* guarded by `delivery` */

    /* For the writer that has the turn. */
    struct row_buffer *filling, *all;
    uint64_t sealed_count;

    pthread_mutex_t mutex; /* guards the rest */
    struct row_buffer *sealed, *idle;
};

static faro_status hand_over(struct arrow_sink *arrow, const struct row_buffer *buffer,
                             struct ArrowArray *batch, size_t bytes)
{
    struct job *job = arrow->sink.job;
    const struct arrow_field *disordered = buffer->exporter.disordered;
    if (disordered && !arrow->has_warned)
        job_warn(job,
                 "column %s is an ordered dictionary, but its first batch did not have all its "
                 "values, or had over 1 MiB of them; the others are put last, in no order",
                 row_schema_path(arrow->fields->schema, disordered->node).text);
    arrow->has_warned |= disordered != NULL;
    job->stats.records_out += batch->length;
    job->stats.bytes_out += bytes;
    team_lend(arrow->team, &batch);
    return job_check(job);
}

static faro_status deliver(struct arrow_sink *arrow, struct worker *worker,
                           struct row_buffer *buffer)
{
    /* Other workers need the blocks being read ahead, and must not wait for the caller too. */
    if (worker->finish_reading_ahead)
        TRY(worker->finish_reading_ahead(worker->slice));
    for (struct bytes rest = {buffer->rows.data, buffer->size}; rest.size;) {
        struct ArrowArray batch;
        size_t before = rest.size;
        TRY(arrow_rows_export(&buffer->exporter, &rest, &batch));
        faro_status status =
            before == buffer->size ? turn_wait(&arrow->delivery, worker, buffer->ticket) : FARO_OK;
        status = status ?: hand_over(arrow, buffer, &batch, before - rest.size);
        ARROW_RELEASE(&batch); /* unless it was taken */
        TRY(status);
    }
    turn_pass(&arrow->delivery, buffer->ticket + 1);
    region_shrink(&buffer->rows, 2 * arrow->buffer_bytes);
    buffer->size = buffer->whole_bytes = 0;
    pthread_mutex_lock(&arrow->mutex);
    buffer->next_idle = arrow->idle;
    arrow->idle = buffer;
    pthread_mutex_unlock(&arrow->mutex);
    return FARO_OK;
}

/* Puts `buffer`, which may be NULL, in the place of the sealed one, and delivers that. */
static faro_status replace_sealed(struct arrow_sink *arrow, struct worker *worker,
                                  struct row_buffer *buffer)
{
    pthread_mutex_lock(&arrow->mutex);
    struct row_buffer *earlier = arrow->sealed;
    arrow->sealed = buffer;
    pthread_mutex_unlock(&arrow->mutex);
    return earlier ? deliver(arrow, worker, earlier) : FARO_OK;
}

static faro_status after_turn(struct sink *sink, struct worker *worker)
{
    return replace_sealed((struct arrow_sink *)sink, worker, NULL);
}

static faro_status seal(struct arrow_sink *arrow, struct worker *worker)
{
    struct row_buffer *full = arrow->filling;
    bool is_oversize = full->size > 2 * arrow->buffer_bytes;
    arrow->filling = NULL;
    full->ticket = arrow->sealed_count++;
    TRY(replace_sealed(arrow, worker, full));
    /* The budget has room for only one oversize row, so it is delivered at once. */
    return is_oversize ? replace_sealed(arrow, worker, NULL) : FARO_OK;
}

static faro_status start_buffer(struct arrow_sink *arrow)
{
    pthread_mutex_lock(&arrow->mutex);
    if ((arrow->filling = arrow->idle))
        arrow->idle = arrow->idle->next_idle;
    pthread_mutex_unlock(&arrow->mutex);
    if (arrow->filling)
        return FARO_OK;
    if (!(arrow->filling = malloc(sizeof *arrow->filling)))
        return fail_memory();
    *arrow->filling =
        (struct row_buffer){.exporter = {arrow->fields, .padding_limit_bytes = arrow->buffer_bytes},
                            .next = arrow->all};
    arrow->all = arrow->filling;
    return FARO_OK;
}

/* Where the row ends that makes the buffer full. Its size may not be there yet. */
static size_t find_end(struct row_buffer *buffer, size_t full_bytes)
{
    while (buffer->whole_bytes + ROW_SIZE_BYTES <= buffer->size) {
        size_t end = buffer->whole_bytes + ROW_SIZE_BYTES +
                     load_be32(buffer->rows.data + buffer->whole_bytes);
        if (end >= full_bytes || end > buffer->size)
            return end;
        buffer->whole_bytes = end;
    }
    return buffer->whole_bytes + ROW_SIZE_BYTES;
}

/* Only an append that is much too long has to be searched for the end of a row. */
static faro_status add(struct arrow_sink *arrow, struct worker *worker, struct bytes rest,
                       bool ends_row)
{
    size_t full_bytes = arrow->buffer_bytes;
    while (rest.size) {
        if (!arrow->filling)
            TRY(start_buffer(arrow));
        struct row_buffer *buffer = arrow->filling;
        bool is_whole = ends_row && buffer->size + rest.size <= 2 * full_bytes;
        size_t end = is_whole                    ? buffer->size + rest.size
                     : buffer->size < full_bytes ? full_bytes
                                                 : find_end(buffer, full_bytes);
        struct bytes part = take_front(&rest, end - buffer->size);
        TRY(region_reserve(&buffer->rows, arrow->sink.job->budget, MAX(end, 2 * full_bytes)));
        memcpy(buffer->rows.data + buffer->size, part.data, part.size);
        buffer->size += part.size;
        if (buffer->size >= full_bytes &&
            (is_whole || find_end(buffer, full_bytes) == buffer->size))
            TRY(seal(arrow, worker));
    }
    return FARO_OK;
}

static faro_status take(struct sink *sink, struct worker *worker, const struct append *appends,
                        size_t count)
{
    for (const struct append *append = appends; count--; append++)
        TRY(add((struct arrow_sink *)sink, worker, (struct bytes){append->data, append->size},
                append->ends_record));
    return job_check(sink->job);
}

static faro_status finish(struct worker *worker, void *context)
{
    struct arrow_sink *arrow = context;
    if (arrow->filling)
        TRY(seal(arrow, worker));
    return replace_sealed(arrow, worker, NULL);
}

static faro_status commit(struct sink *sink)
{
    return workers_run(sink->job, 1, finish, sink);
}

static void close_arrow(struct sink *sink)
{
    for (struct row_buffer *buffer = ((struct arrow_sink *)sink)->all, *next; buffer;
         buffer = next) {
        next = buffer->next;
        region_free(&buffer->rows);
        arrow_exporter_free(&buffer->exporter);
        free(buffer);
    }
}

faro_status arrow_sink_open(struct job *job, struct sink_options *options,
                            const struct arrow_fields *fields, struct team *team,
                            struct sink **sink)
{
    static const struct sink_methods methods = {
        .take = take, .after_turn = after_turn, .commit = commit, .close = close_arrow};
    TRY(sink_create(job, options, &methods, sizeof(struct arrow_sink), sink));
    struct arrow_sink *arrow = (struct arrow_sink *)*sink;
    arrow->sink.target = *sink; /* so that writers call take() */
    arrow->sink.is_stream = true;
    arrow->fields = fields;
    arrow->team = team;
    /* Each worker may have a buffer, which takes twice its size, and as much again for a batch. */
    size_t shares = 4 * ((size_t)job->workers + 1);
    arrow->buffer_bytes = CLAMP(job->work_bytes / 6 / shares, BUFFER_BYTES_MIN, BUFFER_BYTES_MAX);
    job->work_bytes -= MIN(shares * arrow->buffer_bytes, job->work_bytes / 4);
    return FARO_OK;
}

faro_status arrow_sink_next(struct team *team, struct ArrowArray *batch)
{
    const void *item;
    batch->release = NULL;
    TRY(team_borrow(team, &item));
    if (item) {
        struct ArrowArray *lent = *(struct ArrowArray *const *)item;
        *batch = *lent;
        lent->release = NULL;
    }
    return FARO_OK;
}
