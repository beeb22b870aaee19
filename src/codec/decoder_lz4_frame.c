/* lz4 as the lz4 tool frames it. */
#define LZ4F_STATIC_LINKING_ONLY /* the error codes */
#include <lz4frame.h>

#include "codec/decoder_method.h"

/* The library holds a block of up to 4 MiB both stored and plain, and the history before it. */
#define BLOCKS_BYTES (8 * MIB)
#define CONTEXT_BYTES (132 * KIB)

struct lz4_frame_decoder {
    struct decoder base;
    LZ4F_dctx *context;
    bool seen_frame;
};

static faro_status lz4_frame_open(struct decoder *decoder)
{
    LZ4F_dctx **context = &((struct lz4_frame_decoder *)decoder)->context;
    return LZ4F_isError(LZ4F_createDecompressionContext(context, LZ4F_VERSION)) ? fail_memory()
                                                                                : FARO_OK;
}

static void lz4_frame_close(struct decoder *decoder)
{
    LZ4F_freeDecompressionContext(((struct lz4_frame_decoder *)decoder)->context);
}

/* An error is its code, negated. Not every liblz4 exports LZ4F_getErrorCode(). */
static faro_status refuse(const struct lz4_frame_decoder *lz4, size_t error)
{
    if (-error == LZ4F_ERROR_allocation_failed)
        return fail_memory();
    if (-error != LZ4F_ERROR_frameType_unknown)
        return decoder_refuse_damage(&lz4->base, LZ4F_getErrorName(error));
    return lz4->seen_frame ? decoder_refuse_tail(&lz4->base) : decoder_refuse_format(&lz4->base);
}

static faro_status lz4_frame_run(struct decoder *decoder, struct bytes *input, struct room *room)
{
    struct lz4_frame_decoder *lz4 = (struct lz4_frame_decoder *)decoder;
    if (!input->size && decoder->at_end)
        return FARO_OK;
    TRY(decoder_charge_window(decoder, BLOCKS_BYTES, CONTEXT_BYTES));
    do {
        size_t used = input->size, produced = room->size;
        size_t wanted =
            LZ4F_decompress(lz4->context, room->data, &produced, input->data, &used, NULL);
        if (LZ4F_isError(wanted))
            return refuse(lz4, wanted);
        take_front(input, used);
        room_advance(room, produced);
        decoder->at_end = wanted == 0;
        lz4->seen_frame |= decoder->at_end;
    } while (input->size && room->size);
    return FARO_OK;
}

const struct decoder_method lz4_frame_method = {
    .name = "lz4",
    .state_bytes = sizeof(struct lz4_frame_decoder),
    .open = lz4_frame_open,
    .run = lz4_frame_run,
    .close = lz4_frame_close,
};
