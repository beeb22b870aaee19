#include "serve/client.h"

#include <stdlib.h>

#include "serve/client_cache.h"

#define MANIFEST_PIECE_BYTES (256 * KIB)
#define MANIFEST_TRIES 3
/* Read-ahead takes a quarter of the reader's memory at most, and beyond this only for many maps. */
#define AHEAD_BYTES (32 * MIB)
#define AHEAD_BYTES_PER_MAP (128 * KIB)
#define AHEAD_BYTES_MIN MIB

struct client {
    struct remote_files files; /* first, so that it leads back to the client */
    struct link *link;
    struct dataset *dataset;
    struct client_cache caches[MAP_FILES];
};

static faro_status get(struct remote_files *files, uint32_t member, enum map_file file,
                       uint64_t offset, struct remote_block *block)
{
    return client_cache_get(&((struct client *)files)->caches[file], member, offset, block);
}

static void expect(struct remote_files *files, uint32_t member, enum map_file file, uint64_t offset,
                   uint64_t end)
{
    client_cache_expect(&((struct client *)files)->caches[file], member, offset, end);
}

static void forget(struct remote_files *files, uint32_t member)
{
    for (unsigned file = 0; file < MAP_FILES; file++)
        client_cache_forget(&((struct client *)files)->caches[file], member);
}

struct manifest_stream {
    struct link *link;
    uint64_t offset;
    struct failure failure;
};

/* NOLINTNEXTLINE(readability-non-const-parameter): the link writes through it. */
static ssize_t read_manifest(void *context, char *data, size_t size)
{
    struct manifest_stream *stream = context;
    struct link_request request = {
        .member = LINK_MANIFEST, .offset = stream->offset, .size = size, .data = (uint8_t *)data};
    link_submit(stream->link, &request);
    if (failure_keep(&stream->failure, link_wait(stream->link, &request)) != FARO_OK)
        return -1;
    stream->offset += request.size;
    return request.size;
}

static faro_status open_dataset(struct client *client, struct faro_engine *engine,
                                const struct client_target *target, struct region buffer)
{
    struct manifest_stream stream = {.link = client->link};
    FILE *file = fopencookie(&stream, "r", (cookie_io_functions_t){.read = read_manifest});
    if (!file)
        return fail_memory();
    setvbuf(file, (char *)buffer.data, _IOFBF, MANIFEST_PIECE_BYTES);
    faro_status status = dataset_open_remote(engine, target->address, target->path, file,
                                             &client->files, &client->dataset);
    fclose(file);
    return failure_raise(&stream.failure) ?: status;
}

/* A manifest that seems damaged may have been harmed on the way, or replaced between two pieces. */
static faro_status start(struct client *client, struct faro_engine *engine,
                         const struct client_target *target)
{
    TRY(link_open(target, &engine->stats, &client->link));
    struct region buffer = {0};
    TRY(region_reserve(&buffer, &engine->budget, MANIFEST_PIECE_BYTES));
    faro_status status = FARO_E_CORRUPT;
    for (unsigned tries = 0; tries < MANIFEST_TRIES && status && !link_failed(client->link);
         tries++)
        status = open_dataset(client, engine, target, buffer);
    region_free(&buffer);
    if (status == FARO_OK)
        link_bind(client->link, client->dataset);
    return status;
}

faro_status client_open(struct faro_engine *engine, const struct client_target *target,
                        struct client **opened)
{
    struct client *client = calloc(1, sizeof *client);
    if (!client)
        return fail_memory();
    client->files = (struct remote_files){get, expect, forget};
    faro_status status = start(client, engine, target);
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
    link_close(client->link);
    for (unsigned file = 0; file < MAP_FILES; file++)
        client_cache_close(&client->caches[file]);
    dataset_close(client->dataset);
    free(client);
}

const struct dataset *client_dataset(const struct client *client)
{
    return client->dataset;
}

/*
 * Each file's share, unless segments are so long that it pays to have fewer and longer lanes. A
 * shared lane is given up with what it holds beyond its segment, so it stays a small part of one.
 */
static size_t data_lane_bytes(const struct dataset *dataset, size_t memory_bytes, uint32_t members)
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
    struct read_range range = reading->range;
    TRY(dataset_check_range(dataset, range));
    bool has_maps = dataset->manifest.schema.layout == LAYOUT_MAPS;
    uint32_t begin = has_maps ? range.map_begin : range.partition_begin;
    uint32_t end = has_maps ? range.map_end : range.partition_end;
    if (begin == end)
        return FARO_OK;

    size_t wanted = has_maps ? MAX(AHEAD_BYTES, (end - begin) * AHEAD_BYTES_PER_MAP) : AHEAD_BYTES;
    size_t memory = MIN(wanted, reading->memory_bytes / 4);
    reading->memory_bytes -= memory;
    memory = MAX(memory, AHEAD_BYTES_MIN);
    for (unsigned file = 0; file < MAP_FILES; file++) {
        struct client_cache *cache = &client->caches[file];
        *cache = (struct client_cache){.link = client->link,
                                       .dataset = dataset,
                                       .file = file,
                                       .member_begin = begin,
                                       .member_end = end};
        size_t share = file == MAP_DATA ? memory / 4 * 3 : memory / 8;
        size_t lane = file == MAP_DATA ? data_lane_bytes(dataset, share, end - begin) : 0;
        TRY(client_cache_open(cache, share, lane));
    }
    /* Plain files have no index from which the reader would give hints. */
    for (uint32_t member = begin; !has_maps && member < end; member++)
        client_cache_expect(&client->caches[MAP_DATA], member, 0,
                            manifest_member(&dataset->manifest, member)->bytes);
    return FARO_OK;
}
