/* xz. liblzma stops when a block needs more memory than it may use; we then raise its limit. */
#include <lzma.h>

#include "codec/decoder_method.h"

struct xz_decoder {
    struct decoder base;
    lzma_stream stream;
};

static faro_status xz_open(struct decoder *decoder)
{
    lzma_stream *stream = &((struct xz_decoder *)decoder)->stream;
    /* With 1 byte allowed, the first block stops too. */
    return lzma_stream_decoder(stream, 1, LZMA_CONCATENATED) == LZMA_OK ? FARO_OK : fail_memory();
}

static void xz_close(struct decoder *decoder)
{
    lzma_end(&((struct xz_decoder *)decoder)->stream);
}

static faro_status handle_result(struct xz_decoder *xz, lzma_ret result)
{
    switch (result) {
    case LZMA_OK:
    case LZMA_BUF_ERROR: /* there was nothing to do */
        return FARO_OK;
    case LZMA_MEMLIMIT_ERROR:
        TRY(decoder_charge_window(&xz->base, lzma_memusage(&xz->stream), 0));
        lzma_memlimit_set(&xz->stream, lzma_memusage(&xz->stream));
        return FARO_OK;
    case LZMA_MEM_ERROR:
        return fail_memory();
    case LZMA_FORMAT_ERROR:
        return decoder_refuse_format(&xz->base);
    case LZMA_OPTIONS_ERROR:
        return fail(FARO_E_INPUT, "the xz stream needs a newer liblzma; decompress it into a pipe");
    default:
        return decoder_refuse_damage(&xz->base, "invalid data");
    }
}

static faro_status xz_run(struct decoder *decoder, struct bytes *input, struct room *room)
{
    struct xz_decoder *xz = (struct xz_decoder *)decoder;
    lzma_stream *stream = &xz->stream;
    lzma_ret result;
    do {
        stream->next_in = input->data;
        stream->avail_in = input->size;
        stream->next_out = room->data;
        stream->avail_out = room->size;
        result = lzma_code(stream, LZMA_RUN);
        take_front(input, input->size - stream->avail_in);
        room_advance(room, room->size - stream->avail_out);
        TRY(handle_result(xz, result));
    } while (result == LZMA_MEMLIMIT_ERROR);
    decoder->at_end = true; /* only xz_finish() can tell */
    return FARO_OK;
}

static faro_status xz_finish(struct decoder *decoder)
{
    if (lzma_code(&((struct xz_decoder *)decoder)->stream, LZMA_FINISH) != LZMA_STREAM_END)
        return decoder_refuse_cut(decoder);
    return xz_open(decoder);
}

const struct decoder_method xz_method = {
    .name = "xz",
    .state_bytes = sizeof(struct xz_decoder),
    .open = xz_open,
    .run = xz_run,
    .finish = xz_finish,
    .close = xz_close,
};
