#include "dataset/segments.h"

#include <inttypes.h>

faro_status segments_open(struct segments *segments, const struct dataset *dataset,
                          faro_range range, const struct member_options *options)
{
    *segments = (struct segments){
        .range = range,
        .partition = range.map_begin < range.map_end ? range.partition_begin : range.partition_end,
        .map = range.map_begin,
    };
    TRY(dataset_check_range(dataset, range));
    struct member_options half = *options;
    half.memory_bytes /= 2;
    TRY(member_files_open(&segments->files, dataset, range, &half));
    segments->member = manifest_first_member(&dataset->manifest, segments->partition);
    segments->member_end = manifest_first_member(&dataset->manifest, range.partition_end);
    if (dataset->manifest.schema.layout != LAYOUT_MAPS ||
        segments->partition == range.partition_end)
        return FARO_OK;

    size_t maps = range.map_end - range.map_begin;
    size_t affordable = MAX(half.memory_bytes / maps / sizeof(uint64_t), 16);
    segments->window_capacity = MIN(affordable, range.partition_end - range.partition_begin);
    return region_reserve(&segments->offsets, &dataset->engine->budget,
                          maps * (segments->window_capacity + 1) * sizeof(uint64_t));
}

void segments_close(struct segments *segments)
{
    member_files_close(&segments->files);
    region_free(&segments->offsets);
}

static uint64_t *window_of(const struct segments *segments, uint32_t map)
{
    size_t row = map - segments->range.map_begin;
    return (uint64_t *)segments->offsets.data + row * (segments->window_capacity + 1);
}

static faro_status load_window(struct segments *segments)
{
    const faro_range *range = &segments->range;
    uint32_t count = MIN(segments->window_capacity, range->partition_end - segments->partition);
    for (uint32_t map = range->map_begin; map < range->map_end; map++)
        member_files_expect_index(&segments->files, map, segments->partition, count + 1);
    for (uint32_t map = range->map_begin; map < range->map_end; map++) {
        uint64_t *offsets = window_of(segments, map);
        TRY(member_files_index(&segments->files, map, segments->partition, count + 1, offsets));
        member_files_expect(&segments->files, map, offsets[0], offsets[count]);
    }
    segments->window_begin = segments->partition;
    segments->window_end = segments->partition + count;
    return FARO_OK;
}

static faro_status find_in_maps(struct segments *segments, struct stored_range *segment)
{
    const faro_range *range = &segments->range;
    for (; segments->partition < range->partition_end; segments->partition++) {
        if (segments->partition >= segments->window_end)
            TRY(load_window(segments));
        while (segments->map < range->map_end) {
            uint32_t map = segments->map++;
            const uint64_t *window = window_of(segments, map);
            const uint64_t *at = window + (segments->partition - segments->window_begin);
            if (at[0] == at[1])
                continue;
            *segment = (struct stored_range){segments->partition, map, map, at[0], at[1] - at[0]};
            member_files_expect(&segments->files, map, at[0],
                                window[segments->window_end - segments->window_begin]);
            return FARO_OK;
        }
        segments->map = range->map_begin;
    }
    return FARO_OK;
}

/* A compressed file's header can only be dropped after decoding. */
static void find_in_files(struct segments *segments, struct stored_range *segment)
{
    const struct manifest *manifest = &segments->files.dataset->manifest;
    while (!segment->size && segments->member < segments->member_end) {
        uint32_t index = segments->member++;
        const struct member *member = manifest_member(manifest, index);
        bool plain = segments_codec(segments, index) == CODEC_NONE;
        uint64_t start = plain ? MIN(manifest->schema.header.size, member->bytes) : 0;
        if (plain || member->records)
            *segment =
                (struct stored_range){member->partition, 0, index, start, member->bytes - start};
    }
}

faro_status segments_peek(struct segments *segments, struct stored_range *segment)
{
    if (segments->files.dataset->manifest.schema.layout != LAYOUT_MAPS)
        find_in_files(segments, &segments->peeked);
    else if (!segments->peeked.size)
        TRY(find_in_maps(segments, &segments->peeked));
    *segment = segments->peeked;
    return FARO_OK;
}

faro_status segments_next(struct segments *segments, struct stored_range *segment)
{
    TRY(segments_peek(segments, segment));
    segments->peeked.size = 0;
    return FARO_OK;
}

faro_status segments_next_joined(struct segments *segments, struct stored_range *span)
{
    TRY(segments_next(segments, span));
    /* Listing a segment starts its read-ahead, so the listing must stay near the reads. */
    while (span->size && span->size < segments->files.ahead_bytes) {
        struct stored_range next;
        TRY(segments_peek(segments, &next));
        if (!next.size || next.member != span->member)
            break;
        span->size += next.size;
        segments->peeked.size = 0;
    }
    return FARO_OK;
}

enum codec segments_codec(const struct segments *segments, uint32_t member)
{
    const struct manifest *manifest = &segments->files.dataset->manifest;
    if (manifest->schema.layout == LAYOUT_MAPS)
        return segment_codec(manifest->schema.codec);
    enum codec codec = codec_of_name(manifest_member_name(manifest, member), NULL);
    return needs_codec_by_suffix(codec) && !manifest->schema.codec_by_suffix ? CODEC_NONE : codec;
}

faro_status segment_stream_start(struct segment_stream *stream, const struct segments *segments,
                                 struct stored_range span)
{
    struct faro_engine *engine = segments->files.dataset->engine;
    const struct schema *schema = &segments->files.dataset->manifest.schema;
    enum codec codec = segments_codec(segments, span.member);
    if (codec != stream->codec)
        segment_stream_close(stream);
    *stream = (struct segment_stream){span, .codec = codec, .decoder = stream->decoder};
    if (codec == CODEC_NONE)
        return FARO_OK;
    stream->header_bytes = schema->layout == LAYOUT_MAPS ? 0 : schema->header.size;
    if (stream->decoder)
        return FARO_OK;
    return decoder_open(codec, &engine->budget, engine->window_limit_bytes, &stream->decoder);
}

void segment_stream_close(struct segment_stream *stream)
{
    decoder_close(stream->decoder);
    stream->decoder = NULL;
}

static faro_status decode(struct segment_stream *stream, struct bytes *input, uint8_t *data,
                          size_t size, size_t *done)
{
    bool last = input->size == stream->rest.size;
    if (stream->header_bytes)
        size = MIN(size, stream->header_bytes);
    TRY(decoder_run(stream->decoder, input, data, size, done));
    stream->ended = last && *done < size;
    if (stream->header_bytes) {
        stream->header_bytes -= *done;
        *done = 0;
    }
    return stream->ended ? decoder_finish(stream->decoder) : FARO_OK;
}

/* Input that is left over is fetched again, so that streams can share one buffer. */
static faro_status read_some(struct segment_stream *stream, struct member_files *files,
                             uint8_t *data, size_t size, size_t *done)
{
    struct stored_range *rest = &stream->rest;
    struct bytes input = {files->buffer.data, 0};
    size_t wanted = stream->decoder ? MAX(size / 4, 4 * KIB) : size;
    if (rest->size)
        TRY(member_files_fetch(files, rest->member, rest->offset, MIN(rest->size, wanted), &input));
    size_t used = input.size;
    if (stream->decoder) {
        faro_status status = decode(stream, &input, data, size, done);
        /* faro wrote this stream, so advice about other programs' streams would mislead. */
        if (status == FARO_E_INPUT)
            status = fail(FARO_E_CORRUPT, "the compressed data is damaged");
        if (status != FARO_OK)
            return fail_at(status, "%s: near byte %" PRIu64, member_files_name(files, rest->member),
                           rest->offset);
        used -= input.size;
    } else {
        memcpy(data, input.data, *done = used);
        stream->ended = used == rest->size;
    }
    rest->offset += used;
    rest->size -= used;
    return FARO_OK;
}

faro_status segment_stream_read(struct segment_stream *stream, struct segments *segments,
                                uint8_t *data, size_t size, size_t *done)
{
    for (*done = 0; *done < size && !stream->ended;) {
        size_t more;
        TRY(read_some(stream, &segments->files, data + *done, size - *done, &more));
        *done += more;
    }
    return FARO_OK;
}
