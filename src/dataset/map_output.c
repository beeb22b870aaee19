#include "dataset/map_output.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "codec/checksum.h"
#include "codec/encoder.h"
#include "io/file.h"
#include "io/stream.h"
#include "sort/gather.h"
#include "sort/partition_sort.h"

/* The checksums of one file, on their way to their place in the checksum file. */
struct checksum_list {
    struct map_output *output;
    uint64_t offset;
    size_t filled;
    uint8_t words[4 * KIB];
};

struct map_output {
    struct job *job;
    struct map_output_options options;
    struct stream data, index;
    struct checksum_list data_checksums, index_checksums;

    /* With a codec, the open segment collects in `plain`, and is compressed piece by piece. */
    struct encoder *encoder;
    struct region plain, packed;
    size_t piece_bytes, plain_filled;

    uint64_t origin;        /* of the data in its file */
    uint32_t partition;     /* whose segment is open */
    uint64_t segment_start; /* in the file */
    uint64_t *lengths;      /* in place of an index */

    struct dataset_builder *builder;
    struct dataset_part part;
    char stem[32];
    int fds[MAP_FILES]; /* of a dataset's map */
    char paths[MAP_FILES][MESSAGE_BYTES / 2];
};

static faro_status write_to_checksum_file(struct map_output *output, const void *data, size_t size,
                                          uint64_t offset)
{
    return file_write(output->fds[MAP_CHECKSUMS], output->paths[MAP_CHECKSUMS], data, size, offset);
}

static faro_status flush_checksums(struct checksum_list *list)
{
    TRY(write_to_checksum_file(list->output, list->words, list->filled, list->offset));
    list->offset += list->filled;
    list->filled = 0;
    return FARO_OK;
}

/* Stream buffers hold whole blocks, so no block spans two calls. */
static faro_status add_checksums(void *context, struct bytes bytes)
{
    struct checksum_list *list = context;
    if (!list->output->builder)
        return FARO_OK;
    for (size_t at = 0; at < bytes.size; at += MAP_BLOCK_BYTES) {
        size_t size = MIN(MAP_BLOCK_BYTES, bytes.size - at);
        store_be64(list->words + list->filled, checksum_xxh3(bytes.data + at, size));
        list->filled += MAP_WORD_BYTES;
        if (list->filled == sizeof list->words)
            TRY(flush_checksums(list));
    }
    return FARO_OK;
}

static size_t whole_blocks(size_t wish, size_t most)
{
    return CLAMP(wish, MAP_BLOCK_BYTES, most) / MAP_BLOCK_BYTES * MAP_BLOCK_BYTES;
}

static faro_status open_buffers(struct map_output *output, struct io_queue *queue)
{
    struct budget *budget = output->job->budget;
    enum codec codec = segment_codec(output->options.codec);
    size_t memory = output->options.memory_bytes;
    memory -= MIN(memory, encoder_memory_bytes(codec, output->options.level));
    if (codec != CODEC_NONE) {
        /* The others' blocks stand alone, but zstd finds matches all over its piece. */
        size_t most = codec == CODEC_ZSTD ? ENCODER_PIECE_BYTES : 256 * KIB;
        output->piece_bytes = whole_blocks(memory / 4, most);
        TRY(encoder_open_segment(codec, output->options.level, budget, &output->encoder));
        TRY(region_reserve(&output->plain, budget, output->piece_bytes));
        TRY(region_reserve(&output->packed, budget, encoder_bound(codec, output->piece_bytes)));
        memory /= 2;
    }
    size_t share = memory / STREAM_BUFFERS;
    size_t index_bytes =
        whole_blocks(MIN(share / 8, map_index_bytes(output->options.partitions)), 64 * KIB);
    /* Direct writes gain from size; buffered ones, from being copied while still in the cache. */
    size_t data_bytes =
        whole_blocks(share - MIN(share, index_bytes), output->options.direct ? MIB : 256 * KIB);
    TRY(stream_open(&output->index, queue, budget, index_bytes));
    return stream_open(&output->data, queue, budget, data_bytes);
}

faro_status map_output_open(struct worker *worker, const struct map_output_options *options,
                            struct map_output **opened)
{
    struct map_output *output = calloc(1, sizeof *output);
    if (!output)
        return fail_memory();
    output->job = worker->job;
    output->options = *options;
    for (unsigned file = 0; file < MAP_FILES; file++)
        output->fds[file] = -1;
    faro_status status = open_buffers(output, worker->queue);
    if (status != FARO_OK) {
        map_output_close(output);
        return status;
    }
    output->data.observe = output->index.observe = add_checksums;
    output->data.context = &output->data_checksums;
    output->index.context = &output->index_checksums;
    output->data_checksums.output = output->index_checksums.output = output;
    *opened = output;
    return FARO_OK;
}

/* Some file systems report a failed write only now. */
static faro_status close_files(struct map_output *output, faro_status status)
{
    for (unsigned file = 0; file < MAP_FILES; file++) {
        if (output->fds[file] >= 0 && close(output->fds[file]) != 0 && status == FARO_OK)
            status = fail_errno("cannot write %s", output->paths[file]);
        output->fds[file] = -1;
    }
    return status;
}

void map_output_close(struct map_output *output)
{
    if (!output)
        return;
    stream_close(&output->data);
    stream_close(&output->index);
    close_files(output, FARO_E_CANCELLED);
    encoder_close(output->encoder);
    region_free(&output->plain);
    region_free(&output->packed);
    free(output);
}

static void begin_data(struct map_output *output, int fd, const char *name, uint64_t offset,
                       bool direct)
{
    output->origin = output->segment_start = offset;
    output->partition = 0;
    stream_begin(&output->data, fd, name, offset, direct);
}

faro_status map_output_begin(struct map_output *output, struct dataset_builder *builder,
                             uint64_t expected_bytes)
{
    unsigned dir = dataset_builder_place(builder, expected_bytes);
    snprintf(output->stem, sizeof output->stem, "%" PRIu64, dataset_builder_ticket(builder));
    output->builder = builder;
    output->lengths = NULL;
    output->part = (struct dataset_part){output->stem, dir, .expected_bytes = expected_bytes};
    for (unsigned file = 0; file < MAP_FILES; file++) {
        char name[64];
        snprintf(name, sizeof name, "%s%s", output->stem, map_file_suffix(file));
        text_print(output->paths[file], sizeof output->paths[file], "%s/map-%s",
                   dataset_builder_path(builder, dir), name);
        TRY(dataset_builder_open_file(builder, dir, name, &output->fds[file]));
    }
    output->data_checksums.offset = map_checksums_at(MAP_DATA, output->options.partitions);
    output->index_checksums.offset = map_checksums_at(MAP_INDEX, output->options.partitions);
    begin_data(output, output->fds[MAP_DATA], output->paths[MAP_DATA], 0, output->options.direct);
    stream_begin(&output->index, output->fds[MAP_INDEX], output->paths[MAP_INDEX], 0, false);
    TRY(write_to_checksum_file(output, MAP_CHECKSUM_MAGIC, MAP_WORD_BYTES, 0));
    return stream_write(&output->index, &(uint64_t){0}, MAP_WORD_BYTES);
}

void map_output_begin_fd(struct map_output *output, int fd, const char *name, uint64_t offset,
                         uint64_t *lengths)
{
    output->builder = NULL;
    output->lengths = lengths;
    begin_data(output, fd, name, offset, false);
}

/* Ends the open segment at `offset`, leaves those before `next` empty, and opens that one. */
static faro_status index_until(struct map_output *output, uint32_t next, uint64_t offset)
{
    assert(next >= output->partition && next <= output->options.partitions);
    if (!output->builder) {
        for (; output->partition < next; output->segment_start = offset)
            output->lengths[output->partition++] = offset - output->segment_start;
        return FARO_OK;
    }
    while (output->partition < next) {
        size_t room;
        uint8_t *words = stream_room(&output->index, &room);
        size_t count = MIN(room / MAP_WORD_BYTES, next - output->partition);
        for (size_t i = 0; i < count; i++)
            store_be64(words + i * MAP_WORD_BYTES, offset);
        output->partition += count;
        TRY(stream_advance(&output->index, count * MAP_WORD_BYTES));
    }
    return FARO_OK;
}

static void observe(const struct map_output *output, const uint8_t *stored, size_t size)
{
    if (output->options.observe)
        output->options.observe(output->options.context, output->partition,
                                (struct bytes){stored, size});
}

static faro_status flush_plain(struct map_output *output)
{
    if (!output->plain_filled)
        return FARO_OK;
    size_t size;
    TRY(encoder_run(output->encoder, (struct bytes){output->plain.data, output->plain_filled},
                    output->packed.data, &size));
    output->plain_filled = 0;
    observe(output, output->packed.data, size);
    return stream_write(&output->data, output->packed.data, size);
}

static faro_status enter_partition(struct map_output *output, uint32_t partition)
{
    if (partition == output->partition)
        return FARO_OK;
    TRY(flush_plain(output));
    return index_until(output, partition, stream_offset(&output->data));
}

/* Where the open segment's next bytes go: straight into the stream, unless there is a codec. */
static uint8_t *room_for_values(const struct map_output *output, size_t *size)
{
    if (!output->encoder)
        return stream_room(&output->data, size);
    *size = output->piece_bytes - output->plain_filled;
    return output->plain.data + output->plain_filled;
}

static faro_status advance(struct map_output *output, const uint8_t *room, size_t size)
{
    if (!output->encoder) {
        observe(output, room, size);
        return stream_advance(&output->data, size);
    }
    output->plain_filled += size;
    return output->plain_filled == output->piece_bytes ? flush_plain(output) : FARO_OK;
}

faro_status map_output_append(struct map_output *output, const struct selection *selection)
{
    for (struct gather progress = {0}; progress.index < selection->count;) {
        TRY(enter_partition(output, entry_partition(selection->entries[progress.index])));
        for (size_t end = partition_end(selection, progress.index), size; progress.index < end;) {
            uint8_t *room = room_for_values(output, &size);
            TRY(advance(output, room, gather_values_until(selection, end, &progress, room, size)));
        }
    }
    return FARO_OK;
}

faro_status map_output_write(struct map_output *output, uint32_t partition, struct bytes piece)
{
    TRY(enter_partition(output, partition));
    for (size_t at = 0, size; at < piece.size; at += size) {
        uint8_t *room = room_for_values(output, &size);
        size = MIN(size, piece.size - at);
        memcpy(room, piece.data + at, size);
        TRY(advance(output, room, size));
    }
    return FARO_OK;
}

faro_status map_output_end(struct map_output *output, struct position position, uint64_t records)
{
    TRY(enter_partition(output, output->options.partitions));
    uint64_t bytes = stream_offset(&output->data) - output->origin;
    TRY(stream_end(&output->data));
    output->job->stats.bytes_out += bytes;
    if (!output->builder)
        return FARO_OK;

    TRY(stream_end(&output->index));
    TRY(flush_checksums(&output->index_checksums));
    TRY(flush_checksums(&output->data_checksums));
    TRY(close_files(output, FARO_OK));
    output->part.position = position;
    output->part.bytes = bytes;
    output->part.records = records;
    return dataset_builder_add(output->builder, &output->part);
}
