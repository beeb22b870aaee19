/*
 * In its turn, a writer copies its rows to a buffer. One that is full is sealed, and the writer
 * encodes it after its turn, while the others go on to fill the next. Buffers are written in the
 * order in which they were sealed.
 *
 * So where a row group ends depends on its size and the rows, and not on how they were handed in.
 */
#include "sink/parquet_sink.h"

#include <stdlib.h>

#include "sink/files_sink.h"
#include "sink/parquet_buffer.h"

struct parquet_sink {
    struct sink sink;
    struct parquet_settings settings;
    struct parquet_files files; /* for the worker whose buffer is the next to be written */
    struct group_buffer *buffers;
    /* For the writer that has the turn. The one that was added to last comes first. */
    struct group_buffer *filling[OPEN_FILES_MAX];

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    /* The other buffers, in a ring: from `written` on, the sealed ones and then the idle ones. */
    struct group_buffer **queue;
    uint64_t written, claimed, sealed;
    struct failure failure;
};

static struct group_buffer **queued(const struct parquet_sink *parquet, uint64_t number)
{
    return &parquet->queue[number % parquet->settings.encoder_count];
}

/* With the mutex held. */
static faro_status await_change(struct parquet_sink *parquet, struct worker *worker)
{
    return failure_raise(&parquet->failure)
               ?: worker_wait(worker, &parquet->changed, &parquet->mutex);
}

/* Encodes and writes the next sealed buffer. The mutex is held only before and after. */
static faro_status write_next_buffer(struct parquet_sink *parquet, struct worker *worker)
{
    uint64_t number = parquet->claimed++;
    struct group_buffer *buffer = *queued(parquet, number);
    pthread_mutex_unlock(&parquet->mutex);
    /* Other workers need the blocks being read ahead, and must not wait for the encoding. */
    faro_status status =
        worker->finish_reading_ahead ? worker->finish_reading_ahead(worker->slice) : FARO_OK;
    status = status ?: group_buffer_encode(buffer);

    pthread_mutex_lock(&parquet->mutex);
    while (!status && parquet->written != number)
        status = await_change(parquet, worker);
    pthread_mutex_unlock(&parquet->mutex);
    status = status ?: group_buffer_write(buffer, &parquet->files, worker);

    pthread_mutex_lock(&parquet->mutex);
    parquet->written += failure_keep(&parquet->failure, status) == FARO_OK;
    pthread_cond_broadcast(&parquet->changed);
    return status;
}

/* Works or waits until no more than `most` sealed buffers have yet to be written. */
static faro_status await_writes(struct parquet_sink *parquet, struct worker *worker, uint64_t most)
{
    faro_status status = FARO_OK;
    pthread_mutex_lock(&parquet->mutex);
    while (!status && parquet->sealed - parquet->written > most)
        status = (parquet->claimed < parquet->sealed ? write_next_buffer : await_change)(parquet,
                                                                                         worker);
    pthread_mutex_unlock(&parquet->mutex);
    return status;
}

static faro_status after_turn(struct sink *sink, struct worker *worker)
{
    struct parquet_sink *parquet = (struct parquet_sink *)sink;
    faro_status status = FARO_OK;
    pthread_mutex_lock(&parquet->mutex);
    while (!status && parquet->claimed < parquet->sealed)
        status = write_next_buffer(parquet, worker);
    pthread_mutex_unlock(&parquet->mutex);
    return status;
}

/* Exchanges *buffer for an idle one, which goes on with `file`. */
static faro_status seal(struct parquet_sink *parquet, struct worker *worker,
                        struct group_buffer **buffer, uint32_t file)
{
    unsigned count = parquet->settings.encoder_count;
    struct group_buffer *full = *buffer;
    bool is_oversize = group_buffer_is_oversize(full);
    TRY(await_writes(parquet, worker, is_oversize ? 0 : count - 1));
    for (unsigned i = 0; is_oversize && i < count; i++)
        group_buffer_free(parquet->queue[i]);

    struct group_buffer *next = *queued(parquet, parquet->sealed);
    struct bytes rest = group_buffer_rest(full);
    group_buffer_clear(next);
    group_buffer_begin_group(next, file);
    TRY(group_buffer_add(next, &rest));

    pthread_mutex_lock(&parquet->mutex);
    *queued(parquet, parquet->sealed++) = full;
    pthread_mutex_unlock(&parquet->mutex);
    *buffer = next;
    if (is_oversize) {
        TRY(await_writes(parquet, worker, 0));
        group_buffer_free(full);
    }
    return FARO_OK;
}

/* Makes the first buffer the file's: the one that has it already, or else the longest unused. */
static faro_status switch_to_file(struct parquet_sink *parquet, struct worker *worker,
                                  uint32_t file)
{
    struct group_buffer **filling = parquet->filling;
    unsigned count = parquet->settings.open_file_count, at = 0;
    while (at < count - 1 && !group_buffer_fills(filling[at], file))
        at++;
    struct group_buffer *buffer = filling[at];
    memmove(filling + 1, filling, at * sizeof(struct group_buffer *));
    *filling = buffer;
    if (group_buffer_fills(buffer, file))
        return FARO_OK;
    /*
     * Files share a buffer only if one is filled at a time. Otherwise a file's later rows could go
     * to another buffer, which might be written first.
     */
    if (buffer->group_count && (count > 1 || !group_buffer_can_share(buffer)))
        return seal(parquet, worker, filling, file);
    group_buffer_begin_group(buffer, file);
    return FARO_OK;
}

static faro_status take(struct sink *sink, struct worker *worker, const struct append *appends,
                        size_t count)
{
    struct parquet_sink *parquet = (struct parquet_sink *)sink;
    for (const struct append *append = appends; count--; append++) {
        TRY(switch_to_file(parquet, worker, append->file));
        for (struct bytes rest = {append->data, append->size}; rest.size;) {
            TRY(group_buffer_add(*parquet->filling, &rest));
            if (group_buffer_is_full(*parquet->filling))
                TRY(seal(parquet, worker, parquet->filling, append->file));
        }
    }
    return FARO_OK;
}

static unsigned buffer_count(const struct parquet_settings *settings)
{
    return settings->open_file_count + settings->encoder_count;
}

static void free_buffers(struct parquet_sink *parquet)
{
    for (unsigned i = 0; parquet->buffers && i < buffer_count(&parquet->settings); i++)
        group_buffer_free(&parquet->buffers[i]);
}

static faro_status finish(struct worker *worker, void *context)
{
    struct parquet_sink *parquet = context;
    const struct sink *target = parquet->sink.target;
    for (unsigned i = 0; i < parquet->settings.open_file_count; i++)
        TRY(seal(parquet, worker, &parquet->filling[i], 0));
    TRY(await_writes(parquet, worker, 0));
    free_buffers(parquet);
    uint32_t count = target->builder ? files_sink_file_count(target) : 1;
    for (uint32_t file = 0; file < count; file++)
        TRY(parquet_files_end(&parquet->files, worker, file));
    return FARO_OK;
}

static faro_status commit(struct sink *sink)
{
    return workers_run(sink->job, 1, finish, sink) ?: sink_commit(sink->target);
}

static void close_parquet(struct sink *sink)
{
    struct parquet_sink *parquet = (struct parquet_sink *)sink;
    free_buffers(parquet);
    free(parquet->buffers);
    free(parquet->queue);
    parquet_files_free(&parquet->files);
    write_plan_close(&parquet->settings.plan);
    sink_close(sink->target);
}

static faro_status make_buffers(struct parquet_sink *parquet)
{
    const struct parquet_settings *settings = &parquet->settings;
    struct group_buffer *buffer = calloc(buffer_count(settings), sizeof *buffer);
    parquet->buffers = buffer;
    parquet->queue = calloc(settings->encoder_count, sizeof(struct group_buffer *));
    if (!buffer || !parquet->queue)
        return fail_memory();
    for (unsigned i = 0; i < buffer_count(settings); i++)
        group_buffer_init(&buffer[i], settings, parquet->sink.job);
    for (unsigned i = 0; i < settings->open_file_count; i++)
        parquet->filling[i] = buffer++;
    for (unsigned i = 0; i < settings->encoder_count; i++)
        parquet->queue[i] = buffer++;
    return FARO_OK;
}

faro_status parquet_sink_open(struct sink **sink)
{
    static const struct sink_methods methods = {
        .take = take, .after_turn = after_turn, .commit = commit, .close = close_parquet};
    struct sink *target = *sink, *created;
    TRY(sink_create(target->job, target->options, &methods, sizeof(struct parquet_sink), &created));
    struct parquet_sink *parquet = (struct parquet_sink *)(*sink = created);
    created->target = target;
    created->is_stream = true;
    created->extends_input = target->extends_input;
    parquet->files.plan = &parquet->settings.plan;
    append_writer_init(&parquet->files.out, target, NULL, 1, DIRECT_WRITE_BYTES);
    TRY(parquet_settings_choose(target->job, target->options, &parquet->settings));
    return make_buffers(parquet);
}
