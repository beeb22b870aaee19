/* What decoder.c asks of each codec. */
#ifndef CODEC_DECODER_METHOD_H
#define CODEC_DECODER_METHOD_H

#include "base/memory.h"

/* The first member of each codec's own state, which starts as zeroes. */
struct decoder {
    const struct decoder_method *method;
    struct budget *budget;
    size_t charged_bytes;
    size_t window_limit_bytes;
    uint64_t window_bytes; /* the latest that the stream has asked for */
    bool begun;            /* the stream has at least one byte */
    bool at_end;           /* the stream may validly end here; each codec updates this */
    bool is_closed;        /* padding has begun, so no frame may follow */
    bool stops_between_frames;
};

/* The part of the caller's buffer that is still free. */
struct room {
    uint8_t *data;
    size_t size;
};

struct decoder_method {
    const char *name;
    size_t state_bytes;
    faro_status (*open)(struct decoder *decoder); /* optional */
    /* Returns when `room` is full, or when `input` is empty and nothing is held back. */
    faro_status (*run)(struct decoder *decoder, struct bytes *input, struct room *room);
    faro_status (*finish)(struct decoder *decoder); /* optional: further checks at the end */
    void (*close)(struct decoder *decoder);
};

extern const struct decoder_method gzip_method, zstd_method, lz4_method, xz_method, bzip2_method,
    lz4_frame_method;

/* Raises what the decoder holds of the budget to `bytes`. */
faro_status decoder_charge(struct decoder *decoder, size_t bytes);
/* The same for a window and `context_bytes` beside it, unless the window is beyond the limit. */
faro_status decoder_charge_window(struct decoder *decoder, uint64_t window_bytes,
                                  size_t context_bytes);
/* Moves input to `buffer` until it holds `wanted` bytes. False if the input ran out first. */
bool decoder_collect(struct bytes *input, uint8_t *buffer, size_t *held, size_t wanted);

faro_status decoder_refuse_format(const struct decoder *decoder);
faro_status decoder_refuse_cut(const struct decoder *decoder);
/* For bytes after the last frame. */
faro_status decoder_refuse_tail(const struct decoder *decoder);
faro_status decoder_refuse_damage(const struct decoder *decoder, const char *cause);
faro_status decoder_refuse_window(const struct decoder *decoder, uint64_t window_bytes);

/* Whether a codec with frames should take another step. */
static inline bool decoder_goes_on(const struct decoder *decoder, struct bytes input,
                                   struct room room)
{
    return input.size && room.size && !(decoder->stops_between_frames && decoder->at_end);
}

static inline void room_advance(struct room *room, size_t size)
{
    room->data += size;
    room->size -= size;
}

#endif
