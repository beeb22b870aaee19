/* bzip2. libbz2 takes one stream, so it is started again for each that follows. */
#include <bzlib.h>
#include <limits.h>

#include "codec/decoder_method.h"

/* From bzip2's manual: four bytes for each byte of the largest block, and the tables. */
#define BLOCK_BYTES ((size_t)4 * 900000)
#define CONTEXT_BYTES (100 * KIB)

struct bzip2_decoder {
    struct decoder base;
    bz_stream stream; /* has a `state` only within a stream */
    bool seen_stream;
};

static void bzip2_close(struct decoder *decoder)
{
    BZ2_bzDecompressEnd(&((struct bzip2_decoder *)decoder)->stream);
}

static faro_status decompress_some(struct bzip2_decoder *bzip2, struct bytes *input,
                                   struct room *room)
{
    bz_stream *stream = &bzip2->stream;
    if (!stream->state && BZ2_bzDecompressInit(stream, 0, false) != BZ_OK)
        return fail_memory();
    stream->next_in = (char *)input->data;
    stream->avail_in = MIN(input->size, UINT_MAX);
    stream->next_out = (char *)room->data;
    stream->avail_out = MIN(room->size, UINT_MAX);
    int result = BZ2_bzDecompress(stream);
    take_front(input, (uint8_t *)stream->next_in - input->data);
    room_advance(room, (uint8_t *)stream->next_out - room->data);
    bzip2->base.at_end = result == BZ_STREAM_END;

    switch (result) {
    case BZ_OK:
        return FARO_OK;
    case BZ_STREAM_END:
        bzip2->seen_stream = true;
        BZ2_bzDecompressEnd(stream);
        return FARO_OK;
    case BZ_MEM_ERROR:
        return fail_memory();
    case BZ_DATA_ERROR_MAGIC:
        return bzip2->seen_stream ? decoder_refuse_tail(&bzip2->base)
                                  : decoder_refuse_format(&bzip2->base);
    default:
        return decoder_refuse_damage(&bzip2->base, "invalid data");
    }
}

static faro_status bzip2_run(struct decoder *decoder, struct bytes *input, struct room *room)
{
    TRY(decoder_charge_window(decoder, BLOCK_BYTES, CONTEXT_BYTES));
    do {
        if (input->size || !decoder->at_end)
            TRY(decompress_some((struct bzip2_decoder *)decoder, input, room));
    } while (input->size && room->size);
    return FARO_OK;
}

const struct decoder_method bzip2_method = {
    .name = "bzip2",
    .state_bytes = sizeof(struct bzip2_decoder),
    .run = bzip2_run,
    .close = bzip2_close,
};
