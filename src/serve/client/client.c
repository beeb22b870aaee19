#include "serve/client/client.h"

#include <stdlib.h>

#include "serve/client/read_ahead.h"

#define MANIFEST_PIECE_BYTES (256 * KIB)
#define MANIFEST_TRIES 3
/* Read-ahead takes a quarter of the reader's memory at most, and beyond this only for many maps. */
#define AHEAD_BYTES (32 * MIB)
#define AHEAD_BYTES_PER_MAP (128 * KIB)
#define AHEAD_BYTES_MIN MIB

struct client {
    struct client_channel *channel;
    struct dataset *dataset;
    struct read_ahead_files files;
};

struct manifest_stream {
    struct client_channel *channel;
    uint64_t offset;
    struct failure failure;
};

/* NOLINTNEXTLINE(readability-non-const-parameter): the channel writes through it. */
static ssize_t read_manifest(void *context, char *data, size_t size)
{
    struct manifest_stream *stream = context;
    struct range_request request = {
        .member = MANIFEST_MEMBER, .offset = stream->offset, .size = size, .data = (uint8_t *)data};
    channel_submit(stream->channel, &request);
    if (failure_keep(&stream->failure, channel_wait(stream->channel, &request)) != FARO_OK)
        return -1;
    stream->offset += request.size;
    return request.size;
}

static faro_status open_dataset(struct client *client, struct job *job,
                                const struct client_target *target, struct region buffer)
{
    struct manifest_stream stream = {.channel = client->channel};
    FILE *file = fopencookie(&stream, "r", (cookie_io_functions_t){.read = read_manifest});
    if (!file)
        return fail_memory();
    setvbuf(file, (char *)buffer.data, _IOFBF, MANIFEST_PIECE_BYTES);
    faro_status status = dataset_open_remote(job->engine, target->address, target->path, file,
                                             &client->files.operations, &client->dataset);
    fclose(file);
    return failure_raise(&stream.failure) ?: status;
}

/* A manifest that seems damaged may have changed in transit, or been replaced between pieces. */
static faro_status start(struct client *client, struct job *job, const struct client_target *target)
{
    TRY(channel_open(target, &job->stats, &client->channel));
    struct region buffer = {0};
    TRY(region_reserve(&buffer, job->budget, MANIFEST_PIECE_BYTES));
    faro_status status = FARO_E_CORRUPT;
    for (unsigned tries = 0; tries < MANIFEST_TRIES && status && !channel_failed(client->channel);
         tries++)
        status = open_dataset(client, job, target, buffer);
    region_free(&buffer);
    if (status == FARO_OK)
        channel_bind(client->channel, client->dataset);
    return status;
}

faro_status client_open(struct job *job, const struct client_target *target, struct client **opened)
{
    struct client *client = calloc(1, sizeof *client);
    if (!client)
        return fail_memory();
    client->files.operations = read_ahead_operations;
    faro_status status = start(client, job, target);
    if (status == FARO_OK)
        *opened = client;
    else
        client_close(client);
    return status;
}

void client_close(struct client *client)
{
    if (!client)
        return;
    channel_close(client->channel);
    for (unsigned file = 0; file < MAP_FILES; file++)
        read_ahead_close(&client->files.kinds[file]);
    dataset_close(client->dataset);
    free(client);
}

const struct dataset *client_dataset(const struct client *client)
{
    return client->dataset;
}

/*
 * Each file gets an equal share, unless segments are so long that fewer, larger windows are faster.
 * A window that moves to another file loses what it read ahead, so it is an eighth of a segment.
 */
static size_t data_window_bytes(const struct dataset *dataset, size_t memory_bytes,
                                uint32_t members)
{
    size_t share = memory_bytes / members;
    if (dataset->manifest.schema.sorting != SORTING_NONE && dataset->maps > 1)
        return share;
    uint64_t segment_bytes = dataset->manifest.bytes / dataset->maps / dataset->partitions;
    return MAX(share, MIN(segment_bytes, memory_bytes) / 8);
}

faro_status client_prepare(struct client *client, struct reader_options *reading)
{
    const struct dataset *dataset = client->dataset;
    faro_range range = reading->range;
    TRY(dataset_check_range(dataset, range));
    bool has_maps = dataset->manifest.schema.layout == LAYOUT_MAPS;
    uint32_t begin = has_maps ? range.map_begin
                              : manifest_first_member(&dataset->manifest, range.partition_begin);
    uint32_t end =
        has_maps ? range.map_end : manifest_first_member(&dataset->manifest, range.partition_end);
    if (begin == end)
        return FARO_OK;

    size_t wanted = has_maps ? MAX(AHEAD_BYTES, (end - begin) * AHEAD_BYTES_PER_MAP) : AHEAD_BYTES;
    size_t memory = MIN(wanted, reading->memory_bytes / 4);
    reading->memory_bytes -= memory;
    memory = MAX(memory, AHEAD_BYTES_MIN);
    for (unsigned file = 0; file < MAP_FILES; file++) {
        struct read_ahead *ahead = &client->files.kinds[file];
        *ahead = (struct read_ahead){.channel = client->channel,
                                     .dataset = dataset,
                                     .file = file,
                                     .member_begin = begin,
                                     .member_end = end};
        size_t share = file == MAP_DATA ? memory / 4 * 3 : memory / 8;
        size_t window = file == MAP_DATA ? data_window_bytes(dataset, share, end - begin) : 0;
        TRY(read_ahead_open(ahead, share, window));
    }
    /* Plain files have no index from which the reader would give hints. */
    for (uint32_t member = begin; !has_maps && member < end; member++)
        read_ahead_operations.expect(&client->files.operations, member, MAP_DATA, 0,
                                     manifest_member(&dataset->manifest, member)->bytes);
    return FARO_OK;
}
