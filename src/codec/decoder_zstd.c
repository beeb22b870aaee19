/*
 * zstd. Each frame's header is read here first, so that its window is checked against the limit
 * and charged to the budget before the library allocates it.
 */
#define ZSTD_STATIC_LINKING_ONLY /* ZSTD_getFrameHeader() */
#include <zstd.h>
#include <zstd_errors.h>

#include "codec/decoder_method.h"

/* The library's tables. Beside them it holds the window and up to three blocks. */
#define CONTEXT_BYTES (128 * KIB)

struct zstd_decoder {
    struct decoder base;
    ZSTD_DCtx *context;
    uint8_t header[ZSTD_FRAMEHEADERSIZE_MAX];
    size_t header_size;
    bool in_frame;
};

static faro_status zstd_open(struct decoder *decoder)
{
    struct zstd_decoder *zstd = (struct zstd_decoder *)decoder;
    TRY(decoder_charge(decoder, CONTEXT_BYTES));
    zstd->context = ZSTD_createDCtx();
    if (!zstd->context)
        return fail_memory();
    ZSTD_DCtx_setParameter(zstd->context, ZSTD_d_windowLogMax, ZSTD_WINDOWLOG_MAX);
    return FARO_OK;
}

static void zstd_close(struct decoder *decoder)
{
    ZSTD_freeDCtx(((struct zstd_decoder *)decoder)->context);
}

static faro_status decompress_some(struct zstd_decoder *zstd, struct bytes *input,
                                   struct room *room)
{
    ZSTD_inBuffer in = {input->data, input->size, 0};
    ZSTD_outBuffer out = {room->data, room->size, 0};
    size_t result = ZSTD_decompressStream(zstd->context, &out, &in);
    take_front(input, in.pos);
    room_advance(room, out.pos);

    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return fail_memory();
    if (ZSTD_isError(result))
        return decoder_refuse_damage(&zstd->base, ZSTD_getErrorName(result));
    zstd->base.at_end = result == 0;
    zstd->in_frame = result != 0;
    return FARO_OK;
}

static faro_status charge_frame(struct decoder *decoder, const ZSTD_frameHeader *frame)
{
    if (frame->frameType == ZSTD_skippableFrame)
        return FARO_OK;
    if (frame->dictID)
        return fail(FARO_E_INPUT, "the zstd stream needs a dictionary; decompress it into a pipe");
    /* An unknown content size is the largest number. */
    uint64_t window_bytes = MIN(frame->windowSize, frame->frameContentSize);
    return decoder_charge_window(decoder, window_bytes,
                                 CONTEXT_BYTES + (size_t)3 * frame->blockSizeMax);
}

/* Takes input until it has a whole header, or there is no more. */
static faro_status begin_frame(struct zstd_decoder *zstd, struct bytes *input, struct room *room)
{
    bool follows_frame = zstd->base.at_end;
    zstd->base.at_end = false;

    ZSTD_frameHeader frame;
    size_t wanted;
    while ((wanted = ZSTD_getFrameHeader(&frame, zstd->header, zstd->header_size))) {
        if (ZSTD_isError(wanted) && follows_frame)
            return decoder_refuse_tail(&zstd->base);
        if (ZSTD_isError(wanted))
            return decoder_refuse_format(&zstd->base);
        if (!decoder_collect(input, zstd->header, &zstd->header_size, wanted))
            return FARO_OK;
    }
    TRY(charge_frame(&zstd->base, &frame));

    struct bytes header = {zstd->header, zstd->header_size};
    zstd->header_size = 0;
    return decompress_some(zstd, &header, room);
}

static faro_status zstd_run(struct decoder *decoder, struct bytes *input, struct room *room)
{
    struct zstd_decoder *zstd = (struct zstd_decoder *)decoder;
    do {
        if (zstd->in_frame)
            TRY(decompress_some(zstd, input, room));
        else if (input->size)
            TRY(begin_frame(zstd, input, room));
    } while (decoder_goes_on(decoder, *input, *room));
    return FARO_OK;
}

const struct decoder_method zstd_method = {
    .name = "zstd",
    .state_bytes = sizeof(struct zstd_decoder),
    .open = zstd_open,
    .run = zstd_run,
    .close = zstd_close,
};
